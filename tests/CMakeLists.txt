# The system's GoogleTest is built for this machine, so a cross build takes the sources that Debian
# installs beside it, or else fetches them.
set(BUILD_GMOCK OFF)
set(INSTALL_GTEST OFF)
if(CMAKE_CROSSCOMPILING AND EXISTS /usr/src/googletest/CMakeLists.txt)
  set(FETCHCONTENT_SOURCE_DIR_GTEST /usr/src/googletest)
endif()
ridgeblas_dependency(GTest google/googletest release-1.12.1)

add_subdirectory(emulator)

add_executable(
  ridgeblas_tests
  ascend/backend_test.cpp
  gpu/context_test.cpp
  gpu/counters_test.cpp
  gpu/factors_test.cpp
  gpu/offsets_test.cpp
  gpu/routines_test.cpp
  ops/add_test.cpp
  ops/batch_test.cpp
  ops/division_test.cpp
  ops/equal_rows_test.cpp
  ops/errors_test.cpp
  ops/lapack_test.cpp
  ops/level1_test.cpp
  ops/linalg_test.cpp
  ops/places_test.cpp
  ops/plans_test.cpp
  ops/sweeps_test.cpp
  ops/threads_test.cpp
  ops/views_test.cpp
  support/device.cpp
  support/main.cpp
  support/stack.cpp)
target_sources(ridgeblas_tests PRIVATE ops/convert_test.cpp ops/matmul_errors_test.cpp
               ops/matmul_test.cpp ops/weights_test.cpp support/any_matrix.cpp support/matmul_trial.cpp)
target_sources(ridgeblas_tests PRIVATE gpu/matmul_test.cpp)
target_include_directories(ridgeblas_tests PRIVATE ../cli)
set_property(SOURCE ascend/backend_test.cpp support/device.cpp PROPERTY COMPILE_DEFINITIONS
  RIDGE_EMULATED_LIBRARY="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/emulated/libridgeblas_cuda.so"
  RIDGE_MODELLED_LIBRARY="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/modelled/libridgeblas_ascend.so")
add_dependencies(ridgeblas_tests ridgeblas_whole)
if(TARGET ridgeblas::lapack)
  set_source_files_properties(ops/linalg_test.cpp PROPERTIES COMPILE_DEFINITIONS RIDGE_HAS_NETLIB)
endif()
target_link_libraries(ridgeblas_tests PRIVATE ridgeblas_sweeps GTest::gtest Threads::Threads)

foreach(isa IN LISTS isas)
  add_test(NAME ops.${isa} COMMAND ridgeblas_tests --gtest_brief=1 --gtest_filter=-Gpu*:*Counters.*)
  set_tests_properties(ops.${isa} PROPERTIES ENVIRONMENT RIDGEBLAS_ISA=${isa} LABELS ops
                                             SKIP_RETURN_CODE 77)
  if(NOT isa STREQUAL baseline)
    add_test(NAME ops.${isa}.no_dots COMMAND ridgeblas_tests --gtest_brief=1
             --gtest_filter=IntegerWeights.*)
    set_tests_properties(ops.${isa}.no_dots PROPERTIES LABELS ops SKIP_RETURN_CODE 77
                         ENVIRONMENT "RIDGEBLAS_ISA=${isa};RIDGEBLAS_MACHINE=dots=off")
  endif()
endforeach()

add_executable(pool_tests ops/pool_test.cpp)
target_include_directories(pool_tests PRIVATE ../src ../include)
target_link_libraries(pool_tests PRIVATE GTest::gtest_main Threads::Threads
                      "$<FILTER:$<TARGET_OBJECTS:ridgeblas>,INCLUDE,/cpu/(machine|runtime)/>")
target_compile_options(pool_tests PRIVATE -O0 -Wno-psabi)
add_dependencies(pool_tests ridgeblas)
add_dependencies(ridgeblas_tests pool_tests)
add_test(NAME ops.pool COMMAND pool_tests --gtest_brief=1)
set_tests_properties(ops.pool PROPERTIES LABELS ops TIMEOUT 300)

# The core again, with AVX-512 BF16's instruction in software on every instruction set.
if(NOT neon IN_LIST isas)
  add_library(ridgeblas_pairs MODULE $<TARGET_OBJECTS:ridgeblas>)
  foreach(isa IN LISTS isas)
    add_library(pairs_${isa} OBJECT ../src/cpu/level3/kernels/pairs.cpp)
    string(TOUPPER ${isa} name)
    target_compile_definitions(pairs_${isa} PRIVATE RIDGE_${name} RIDGE_EMULATE_BF16)
    target_link_libraries(pairs_${isa} PRIVATE ridgeblas_internal)
    set_target_properties(pairs_${isa} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
    target_link_libraries(ridgeblas_pairs PRIVATE $<TARGET_OBJECTS:pairs_${isa}>
                          "$<FILTER:$<TARGET_OBJECTS:ridgeblas_${isa}>,EXCLUDE,/(pairs|cmake_pch)[.]>")
    add_dependencies(ridgeblas_pairs pairs_${isa})
  endforeach()
  set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pairs)
  set_target_properties(ridgeblas_pairs PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME ridgeblas
                        SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(ridgeblas_tests ridgeblas_pairs)
  add_test(NAME ops.pairs COMMAND ridgeblas_tests --gtest_brief=1
           --gtest_filter=Matmul.*:Prepacked.*-*Streams*)
  set_tests_properties(ops.pairs PROPERTIES LABELS ops ENVIRONMENT LD_LIBRARY_PATH=${folder}
                                            REQUIRED_FILES ${folder}/libridgeblas.so.1)
endif()

# The suites that take their context and memory from support/device.h run on a GPU too. The emulator
# is slow, so it gets a part of each sweep.
set(device_suites EveryRoutine.* EveryMatrixRoutine.* EverySolve.* LongAndThin.* *Argument.* Add.* ZeroStrideOutput.*
                  Scal* Search.* Nrm2.* LongSums.* Rotg.* Rotmg.*)
list(APPEND device_suites Batch* HalfVectors.*)
list(APPEND device_suites Matmul.* Convert.*)
list(JOIN device_suites : filter)
function(ridgeblas_device_test name device thin filter)
  add_test(NAME ${name} COMMAND ridgeblas_tests --gtest_brief=1 --gtest_filter=${filter})
  string(REPLACE emulated cuda-emulated label ${device})
  string(REPLACE modelled ascend-modelled label ${label})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${label}
                       ENVIRONMENT "RIDGEBLAS_TEST_DEVICE=${device};RIDGEBLAS_TEST_THIN=${thin}")
endfunction()
if(TARGET ridgeblas_cuda_emulated)
  add_dependencies(ridgeblas_tests ridgeblas_cuda_emulated)
  ridgeblas_device_test(ops.emulated emulated 10 ${filter})
  ridgeblas_device_test(gpu.emulated emulated 1 Gpu*)
  ridgeblas_device_test(counters emulated 1 *Counters.*)
  add_subdirectory(ascend)
endif()
if(TARGET ridgeblas_cuda)
  add_dependencies(ridgeblas_tests ridgeblas_cuda)
endif()
ridgeblas_device_test(ops.cuda cuda 1 ${filter})
ridgeblas_device_test(gpu.cuda cuda 1 Gpu*)

if(NOT CMAKE_CROSSCOMPILING)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME gpu.kit COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/gpu/test_kit.py)
  add_test(NAME layers COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py)
  set_tests_properties(gpu.kit layers PROPERTIES LABELS host)
endif()

# For scripts/check-mixed.
add_library(convert_shim MODULE EXCLUDE_FROM_ALL ops/convert_shim.cpp)
target_link_libraries(convert_shim PRIVATE ridgeblas)

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.cpp)
foreach(example IN LISTS examples)
  cmake_path(GET example STEM name)
  add_executable(example_${name} ${example})
  target_link_libraries(example_${name} PRIVATE ridgeblas)
  add_test(NAME example.${name} COMMAND example_${name})
  set_tests_properties(example.${name} PROPERTIES LABELS examples)
endforeach()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/abi/CMakeLists.txt)
  add_subdirectory(abi)
endif()

if(RIDGEBLAS_ACLBLAS)
  add_subdirectory(aclblas)
  add_dependencies(ridgeblas_tests ridgeblas_aclblas)
  set_property(SOURCE ascend/backend_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
               RIDGE_ACLBLAS_LIBRARY="$<TARGET_FILE:ridgeblas_aclblas>")
endif()
