find_package(Boost 1.74 QUIET COMPONENTS context)
if(NOT Boost_FOUND OR CMAKE_CROSSCOMPILING)
  message(WARNING "No tests of the CUDA back end on the emulator: they need libboost-context-dev")
  return()
endif()

add_library(ridgeblas_emulator OBJECT machine.cpp memory.cpp native.cpp runtime.cpp traffic.cpp)
target_include_directories(ridgeblas_emulator PUBLIC ..)
target_link_libraries(ridgeblas_emulator PUBLIC ridgeblas_cuda_options Boost::context
                                                Threads::Threads)
target_compile_options(ridgeblas_emulator PUBLIC -O2 -fno-math-errno -fno-semantic-interposition)

# The library's twin has the same SONAME, so the core takes it if it is loaded first. Its exports go
# through the same list, so that the tests miss whatever a GPU's users would.
set(exports ${PROJECT_SOURCE_DIR}/src/exports.map)
get_property(sources GLOBAL PROPERTY RIDGEBLAS_CUDA_SOURCES)
add_library(ridgeblas_cuda_emulated SHARED ${sources} $<TARGET_OBJECTS:ridgeblas_emulator>)
target_link_libraries(ridgeblas_cuda_emulated PRIVATE ridgeblas_emulator)
target_link_options(ridgeblas_cuda_emulated PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${exports})
set_target_properties(ridgeblas_cuda_emulated PROPERTIES OUTPUT_NAME ridgeblas_cuda
                      LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/emulated)

include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"fma\"); }" RIDGEBLAS_HOST_FMA)
list(FILTER sources INCLUDE REGEX "\\.cu$")
set_source_files_properties(${sources} emulator_test.cu probes.cu PROPERTIES LANGUAGE CXX)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS
                            $<$<BOOL:${RIDGEBLAS_HOST_FMA}>:-mfma>)

add_executable(emulator_tests emulator_test.cu probes.cu)
target_link_libraries(emulator_tests PRIVATE ridgeblas_emulator GTest::gtest_main ${CMAKE_DL_LIBS})
set_source_files_properties(emulator_test.cu PROPERTIES COMPILE_OPTIONS -O0)
add_test(NAME emulator COMMAND emulator_tests --gtest_brief=1 --gtest_filter=-Gpu.*)
set_tests_properties(emulator PROPERTIES LABELS cuda-emulated)

if(RIDGEBLAS_CUDA)
  add_subdirectory(gpu)  # A source has one language in each directory.
endif()
