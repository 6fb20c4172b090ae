find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(ridgeblas_mock_blas MODULE mock_blas.c)
set_target_properties(ridgeblas_mock_blas PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(group Info Explain Routines Figures Faults Fairness Input Batches Lapack Matmul)
  add_test(NAME cli.${group}
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_cli.py
                   $<TARGET_FILE:ridgeblas_cli> $<TARGET_FILE:ridgeblas_mock_blas> ${group})
  set_tests_properties(cli.${group} PROPERTIES LABELS cli)
endforeach()
set_tests_properties(cli.Info PROPERTIES ENVIRONMENT HAS_ACLBLAS=$<BOOL:${RIDGEBLAS_ACLBLAS}>)

# The GPU's benchmark runs on the emulator, beside a stand-in for cuBLAS if there is its header.
if(TARGET ridgeblas_cuda_emulated)
  set(mock "")
  if(TARGET CUDA::cublas)
    add_library(ridgeblas_mock_cublas MODULE mock_cublas.cpp)
    target_link_libraries(ridgeblas_mock_cublas PRIVATE ridgeblas CUDA::toolkit)
    target_compile_options(ridgeblas_mock_cublas PRIVATE -O0)
    set(mock $<TARGET_FILE:ridgeblas_mock_cublas>)
  endif()
  add_test(NAME cli.Gpu COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_cli.py
                                $<TARGET_FILE:ridgeblas_cli> "${mock}" Gpu)
  add_test(NAME cli.GpuProducts
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_gpu_products.py
                   $<TARGET_FILE:ridgeblas_cli> "${mock}")
  set_tests_properties(cli.Gpu cli.GpuProducts PROPERTIES LABELS "cli;cuda-emulated")
endif()

add_executable(run_client run_client.c)
target_link_libraries(run_client PRIVATE ridgeblas_blas)
add_test(NAME cli.Run COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_run.py
                              $<TARGET_FILE:ridgeblas_cli> $<TARGET_FILE:run_client>)
add_test(NAME cli.Hosts COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_hosts.py
                                $<TARGET_FILE:ridgeblas_cli> ${CMAKE_C_COMPILER})
set_tests_properties(cli.Run cli.Hosts PROPERTIES LABELS "cli;host")
