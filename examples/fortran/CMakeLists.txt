# A Fortran model that replaces two of ICON's routines with compiled kernels, and checks them against its own loops.
#
#     cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/diffusion
cmake_minimum_required(VERSION 3.20)
project(diffusion LANGUAGES Fortran)

option(DIFFUSION_OPENACC "Run on a GPU, through OpenACC" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_executable(diffusion main.f90 diffuse.F90 icon_loops.f90 sphere.f90)
if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  target_compile_options(diffusion PRIVATE -march=native)
endif()

if(DIFFUSION_OPENACC)
  find_package(OpenACC REQUIRED)
  separate_arguments(flags UNIX_COMMAND "${OpenACC_Fortran_FLAGS}")
  target_compile_options(diffusion PRIVATE ${flags})
  target_link_options(diffusion PRIVATE ${flags})
  set(processor gpu)
else()
  # OpenMP must be found before stencil-mlir, so that the kernels run on OpenMP's threads.
  find_package(OpenMP REQUIRED)
  target_link_libraries(diffusion PRIVATE OpenMP::OpenMP_Fortran)
  set(processor cpu)
endif()

find_package(stencil-mlir REQUIRED)
stencil_add_library(diffusion_vn ../diffusion_vn.mlir OPTIONS --target ${processor})
stencil_add_library(diffusion_w ../diffusion_w.mlir OPTIONS --target ${processor})
target_link_libraries(diffusion PRIVATE diffusion_vn diffusion_w)

enable_testing()
add_test(NAME diffusion COMMAND diffusion 2 20 1 24)
