cmake_minimum_required(VERSION 3.25)
project(ridgeblas VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "A fast, reproducible and small BLAS")

option(RIDGEBLAS_ACLBLAS "Build the aclblas front, whose interface has a licence of its own" ON)
option(RIDGEBLAS_CLI "Build the ridgeblas command" ${PROJECT_IS_TOP_LEVEL})
option(RIDGEBLAS_PYTHON "Build the Python package" OFF)
option(RIDGEBLAS_TESTS "Build the tests and examples" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree is laid out like an installation, so that one relative run path serves both.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Only the fused multiply-adds that the source spells out, so that the source fixes the bits.
add_compile_options(-Wall -Wextra -ffp-contract=off)
# A project that includes us and names no build type would otherwise get unoptimised kernels.
add_compile_options($<$<CONFIG:>:-O2>)

find_program(RIDGEBLAS_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND RIDGEBLAS_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # It gives up on precompiled headers unless it is told that they are safe.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${RIDGEBLAS_CCACHE})
endif()

include(cmake/ascend.cmake)
include(cmake/cuda.cmake)
include(cmake/dependency.cmake)
include(cmake/isas.cmake)
find_package(Threads REQUIRED)

enable_testing()
add_subdirectory(src)
if(RIDGEBLAS_TESTS OR RIDGEBLAS_ASCEND)
  add_subdirectory(tests/support)
endif()
if(RIDGEBLAS_ASCEND)
  add_subdirectory(tests/ascend/selftest EXCLUDE_FROM_ALL)
endif()
if(RIDGEBLAS_TESTS)
  add_subdirectory(tests)
endif()
if(RIDGEBLAS_CLI)
  add_subdirectory(cli)
endif()
if(RIDGEBLAS_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()
