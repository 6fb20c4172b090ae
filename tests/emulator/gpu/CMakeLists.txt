add_library(ridgeblas_probes MODULE ../probes.cu ${PROJECT_SOURCE_DIR}/src/device/cuda/runtime.cpp)
target_include_directories(ridgeblas_probes PRIVATE ../..)
target_link_libraries(ridgeblas_probes PRIVATE ridgeblas_nvcc)
add_dependencies(emulator_tests ridgeblas_probes)

add_test(NAME gpu.instructions COMMAND emulator_tests --gtest_filter=Gpu.*)
set_tests_properties(gpu.instructions PROPERTIES LABELS cuda SKIP_REGULAR_EXPRESSION "\\[  SKIPPED")

add_library(spilling_kernel OBJECT EXCLUDE_FROM_ALL spilling.cu)
target_link_libraries(spilling_kernel PRIVATE ridgeblas_nvcc)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME gpu.build COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tests/gpu/test_build.py
                                ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
set_tests_properties(gpu.build PROPERTIES LABELS host)
