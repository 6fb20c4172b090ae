ridgeblas_dependency(CLI11 CLIUtils/CLI11 v2.4.2 libcli11-dev)
set(FMT_INSTALL OFF)
ridgeblas_dependency(fmt fmtlib/fmt 10.2.1 libfmt-dev "^libfmt[0-9]+$")
ridgeblas_dependency(nlohmann_json nlohmann/json v3.11.3 nlohmann-json3-dev)

file(GLOB sources CONFIGURE_DEPENDS main.cpp bench/*.cpp explain/*.cpp info/*.cpp run/*.cpp)
list(FILTER sources EXCLUDE REGEX "/witness.cpp$")
add_executable(ridgeblas_cli ${sources})
# Optimising the rest would only lengthen the first build. One function type stands for every BLAS
# signature, which Clang's sanitizer would report.
target_compile_options(ridgeblas_cli PRIVATE -O0 -Wno-psabi $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
# A short call's time is that of launching it, so making the views must not add to it.
set_source_files_properties(bench/batches.cpp bench/calls.cpp bench/gpu_batches.cpp bench/gpu_calls.cpp
                            bench/gpu_matmul.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(bench/check.cpp bench/lapack_problem.cpp PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(bench/roofline.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
if(RIDGEBLAS_ACLBLAS)
  target_sources(ridgeblas_cli PRIVATE $<TARGET_OBJECTS:ridgeblas_device_choice>)
  set_property(SOURCE info/info.cpp PROPERTY COMPILE_DEFINITIONS RIDGE_ACLBLAS)
endif()
set_target_properties(ridgeblas_cli PROPERTIES OUTPUT_NAME ridgeblas INSTALL_RPATH "$ORIGIN/../lib")
target_link_libraries(ridgeblas_cli PRIVATE ridgeblas CLI11::CLI11 fmt::fmt$<$<BOOL:${SKBUILD}>:-header-only>
                      nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ridgeblas_cli PRIVATE . ../src)
# Loaded at run time, as the peers are.
add_dependencies(ridgeblas_cli ridgeblas_blas ridgeblas_blas64 ridgeblas_whole ridgeblas_whole64
                 ridgeblas_profile ridgeblas_run ridgeblas_as_intel signal-witness)
add_library(ridgeblas_as_intel MODULE bench/as_intel.c)
add_executable(signal-witness run/witness.cpp)
set(private ${PROJECT_BINARY_DIR}/lib/ridgeblas)
set_target_properties(ridgeblas_as_intel signal-witness PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${private} RUNTIME_OUTPUT_DIRECTORY ${private})
install(TARGETS ridgeblas_as_intel signal-witness DESTINATION lib/ridgeblas)
install(TARGETS ridgeblas_cli RUNTIME DESTINATION bin)

if(RIDGEBLAS_TESTS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(tests)
endif()
