# The drop-in libraries, judged against Debian's reference BLAS and by programs built without us.
# Tests labelled `host` fork, starve or preload, which a sanitizer's runtime does not survive.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

set(system /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
if(NOT EXISTS ${system}/blas/libblas.so.3)
  message(WARNING "No tests of the drop-in libraries: they need Debian's packages "
                  "libblas-test, libblas64-test, python3-scipy and pkgconf")
  return()
endif()

add_library(abi_calls STATIC calls.cpp invocation.cpp operand.cpp)
target_include_directories(abi_calls PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(abi_calls PUBLIC ${CMAKE_DL_LIBS})
# The programs open the libraries themselves, so that they can watch the loading.
target_compile_definitions(abi_calls PUBLIC
  LP64_LIBRARY="${PROJECT_BINARY_DIR}/lib/ridgeblas/libblas.so.3"
  ILP64_LIBRARY="${PROJECT_BINARY_DIR}/lib/ridgeblas/libblas64.so.3"
  REFERENCE_LIBRARY="${system}/blas/libblas.so.3")
target_compile_options(abi_calls PRIVATE -O1)

add_executable(abi_interface_test interface_test.cpp)
add_executable(abi_host_test host_test.cpp process.cpp sbgemm_test.cpp settings_test.cpp
               size_test.cpp)
add_executable(abi_batch_test batch_test.cpp)
foreach(target abi_interface_test abi_host_test abi_batch_test)
  target_link_libraries(${target} PRIVATE abi_calls GTest::gtest_main Threads::Threads)
  target_compile_options(${target} PRIVATE -O0)  # Their time goes into abi_calls and the library.
  set_target_properties(${target} PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(${target} ridgeblas_blas ridgeblas_blas64)
endforeach()
find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_link_libraries(abi_host_test PRIVATE OpenMP::OpenMP_CXX)
endif()

add_test(NAME abi.Interface COMMAND abi_interface_test)
add_test(NAME abi.Batch COMMAND abi_batch_test)
set_tests_properties(abi.Interface abi.Batch PROPERTIES LABELS abi)
foreach(suite Host Sbgemm Settings Size)
  add_test(NAME abi.${suite} COMMAND abi_host_test --gtest_filter=${suite}.*)
  set_tests_properties(abi.${suite} PROPERTIES LABELS "abi;host")
endforeach()
foreach(suite Symbols Netlib NetlibLapack SciPy Installation)
  # Debian's SciPy belongs to this interpreter, whichever comes first on the path.
  add_test(NAME abi.${suite} COMMAND ${CMAKE_COMMAND} -E env
    BUILD_DIR=${PROJECT_BINARY_DIR} SYSTEM_LIB_DIR=${system} CMAKE=${CMAKE_COMMAND}
    C_COMPILER=${CMAKE_C_COMPILER} /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/test_clients.py ${suite})
  set_tests_properties(abi.${suite} PROPERTIES LABELS "abi;host")
endforeach()
