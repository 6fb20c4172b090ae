add_library(ridgeblas_probes MODULE ../probes.cu ${PROJECT_SOURCE_DIR}/src/cuda/runtime.cpp)
target_include_directories(ridgeblas_probes PRIVATE ../..)
target_link_libraries(ridgeblas_probes PRIVATE ridgeblas_nvcc)
add_dependencies(emulator_tests ridgeblas_probes)

add_test(NAME gpu.instructions COMMAND emulator_tests --gtest_filter=Gpu.*)
set_tests_properties(gpu.instructions PROPERTIES LABELS cuda SKIP_REGULAR_EXPRESSION "\\[  SKIPPED")
