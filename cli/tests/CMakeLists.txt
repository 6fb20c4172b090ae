find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(ridgeblas_mock_blas MODULE mock_blas.c)
set_target_properties(ridgeblas_mock_blas PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(group Info Routines Figures Faults Fairness Input Batches Matmul)
  add_test(NAME cli.${group}
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_cli.py
                   $<TARGET_FILE:ridgeblas_cli> $<TARGET_FILE:ridgeblas_mock_blas> ${group})
  set_tests_properties(cli.${group} PROPERTIES LABELS cli)
endforeach()
