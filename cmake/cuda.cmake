include(CheckLanguage)
if(NOT DEFINED RIDGEBLAS_CUDA AND NOT CMAKE_CROSSCOMPILING)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(nvcc_found ON)
endif()
option(RIDGEBLAS_CUDA "Build the CUDA back end (default: if nvcc is found)" ${nvcc_found})
set(RIDGEBLAS_CUDA_CODE "sm_80,sm_90,compute_80" CACHE STRING
    "What nvcc makes of the compute_80 source: machine code (sm_) and PTX (compute_)")

if(RIDGEBLAS_CUDA)
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  set(CMAKE_CUDA_ARCHITECTURES OFF)  # RIDGEBLAS_CUDA_CODE chooses them.
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows it only from 3.25.2.
  # Not in a user's build, which another nvcc should not fail.
  if(RIDGEBLAS_TESTS)
    list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER ${PROJECT_SOURCE_DIR}/scripts/refuse-spills)
  endif()
endif()
