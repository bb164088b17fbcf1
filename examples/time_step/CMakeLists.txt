# Builds main.F90 with the step that export.py has written:
#
#     cmake -B build -DCMAKE_PREFIX_PATH=PREFIX -DSTEP=$PWD/jw.step && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(time_step LANGUAGES C Fortran)

set(STEP "${CMAKE_CURRENT_SOURCE_DIR}/jw.step" CACHE FILEPATH "The file from export.py --step")

find_package(MPI COMPONENTS Fortran)
find_package(stencil-mlir REQUIRED)
stencil_add_library(jw "${STEP}")

add_executable(time_step halo.F90 main.F90)
target_link_libraries(time_step PRIVATE jw)
if(MPI_Fortran_HAVE_F08_MODULE)
  target_compile_definitions(time_step PRIVATE WITH_MPI)
  target_link_libraries(time_step PRIVATE MPI::MPI_Fortran)
endif()
