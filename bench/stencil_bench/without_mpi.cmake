# GridTools looks for MPI, which gtfn does not use. Some releases of CMake then fail on Open MPI's flags.
set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)
