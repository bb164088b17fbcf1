# The entry for CMake users. Cargo does the building, through ./x, which finds or installs LLVM.
#
#     cmake -B build && cmake --build build && cmake --build build --target check && cmake --install build
cmake_minimum_required(VERSION 3.20)
project(stencil-mlir VERSION 0.1.0 DESCRIPTION "A compiler for weather and climate stencils" LANGUAGES C)

include(GNUInstallDirs)

option(STENCIL_NETCDF "Read and write NetCDF files" ON)
set(STENCIL_LLVM_PREFIX "" CACHE PATH "The prefix of LLVM and MLIR 22; found if empty")

set(cargo_dir "${PROJECT_BINARY_DIR}/cargo")
set(x "${CMAKE_COMMAND}" -E env "CARGO_TARGET_DIR=${cargo_dir}")
if(STENCIL_LLVM_PREFIX)
  list(APPEND x "MLIR_SYS_220_PREFIX=${STENCIL_LLVM_PREFIX}")
endif()
list(APPEND x "${PROJECT_SOURCE_DIR}/x")

if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(cargo_flags "")
  set(tool_dir "${cargo_dir}/debug")
else()
  set(cargo_flags --release)
  set(tool_dir "${cargo_dir}/release")
endif()
if(NOT STENCIL_NETCDF)
  list(APPEND cargo_flags --no-default-features)
endif()
set(tools "${tool_dir}/stencil-opt" "${tool_dir}/stencil-run")

add_custom_target(tools ALL
  COMMAND ${x} cargo build --package stencil-mlir --bins ${cargo_flags}
  BYPRODUCTS ${tools}
  USES_TERMINAL VERBATIM)
add_custom_target(check COMMAND ${x} test USES_TERMINAL VERBATIM)

install(PROGRAMS ${tools} TYPE BIN)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)
install(DIRECTORY examples DESTINATION "${CMAKE_INSTALL_DATADIR}/${PROJECT_NAME}")
