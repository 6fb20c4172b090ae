# The aclblas interface. functions.tsv and constants.tsv define it, and the tests in Python take
# every signature from them. Debian's NumPy and SciPy belong to /usr/bin/python3.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(aclblas_runtime_test runtime_test.cpp)
target_link_libraries(aclblas_runtime_test PRIVATE ridgeblas_aclblas ridgeblas GTest::gtest
                      ${CMAKE_DL_LIBS})
target_include_directories(aclblas_runtime_test PRIVATE .. ../../src)
target_compile_options(aclblas_runtime_test PRIVATE -O0 -fno-sanitize=enum)
target_compile_definitions(aclblas_runtime_test PRIVATE
  RIDGE_EMULATED_LIBRARY="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/emulated/libridgeblas_cuda.so")

add_executable(example_aclblas ${PROJECT_SOURCE_DIR}/examples/aclblas/core.cpp)
target_link_libraries(example_aclblas PRIVATE ridgeblas_aclblas)
add_test(NAME example.aclblas COMMAND example_aclblas)
set_tests_properties(example.aclblas PROPERTIES LABELS examples)

add_executable(aclblas_overhead EXCLUDE_FROM_ALL overhead.cpp)
target_link_libraries(aclblas_overhead PRIVATE ridgeblas_aclblas ridgeblas_blas ridgeblas)

# Only the front and its test are instrumented, so a sanitized build takes a minute.
if(RIDGEBLAS_ACLBLAS_SANITIZER)
  foreach(target ridgeblas_aclblas aclblas_runtime_test)
    target_compile_options(${target} BEFORE PRIVATE -fsanitize=${RIDGEBLAS_ACLBLAS_SANITIZER}
                           -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${RIDGEBLAS_ACLBLAS_SANITIZER})
  endforeach()
endif()

set(system /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
if(NOT EXISTS ${system}/lapack/liblapack.so.3)
  message(WARNING "No tests of aclblas: they need Debian's packages "
                  "libblas3, liblapack3, python3-scipy and pkgconf")
  return()
endif()

# Reference LAPACK has the reference's bits only on reference BLAS, whichever is the system's choice.
set(environment BUILD_DIR=${PROJECT_BINARY_DIR} SYSTEM_LIB_DIR=${system}
    LD_LIBRARY_PATH=${system}/blas:${system}/lapack CMAKE_GENERATOR=${CMAKE_GENERATOR}
    CMAKE=${CMAKE_COMMAND} C_COMPILER=${CMAKE_C_COMPILER} CXX_COMPILER=${CMAKE_CXX_COMPILER})
function(ridgeblas_aclblas_test name label variables)
  add_test(NAME aclblas.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(aclblas.${name} PROPERTIES LABELS "aclblas;${label}"
                       ENVIRONMENT "${environment};${variables}")
endfunction()

set(unittest /usr/bin/python3 -B -m unittest)
ridgeblas_aclblas_test(interface host "" ${unittest} test_interface)
ridgeblas_aclblas_test(runtime "" "" aclblas_runtime_test --gtest_brief=1)
ridgeblas_aclblas_test(functions "" "" ${unittest} test_blas test_lt)
if(TARGET ridgeblas_cuda)
  add_dependencies(aclblas_runtime_test ridgeblas_cuda)
  ridgeblas_aclblas_test(runtime.cuda cuda RIDGEBLAS_TEST_DEVICE=cuda
                         aclblas_runtime_test --gtest_brief=1 --gtest_filter=*)
  set_tests_properties(aclblas.runtime.cuda PROPERTIES SKIP_RETURN_CODE 77)
endif()
if(TARGET ridgeblas_cuda_emulated)
  add_dependencies(aclblas_runtime_test ridgeblas_cuda_emulated)
  set(emulated cuda-emulated RIDGEBLAS_TEST_DEVICE=emulated)
  ridgeblas_aclblas_test(runtime.emulated ${emulated} aclblas_runtime_test --gtest_brief=1)
  ridgeblas_aclblas_test(functions.emulated ${emulated} ${unittest} test_blas test_lt)
endif()
