# The model is a library of its own, as CANN is: the emulator under it has another `native` than the
# back end. Nothing here is installed.
add_library(ridgeblas_ascend_model SHARED model/cube.cpp model/runtime.cpp model/simt.cpp
            $<TARGET_OBJECTS:ridgeblas_emulator>)
target_include_directories(ridgeblas_ascend_model PUBLIC model)
target_link_libraries(ridgeblas_ascend_model PRIVATE ridgeblas_emulator)

get_property(sources GLOBAL PROPERTY RIDGEBLAS_ASCEND_SOURCES)
get_property(cube GLOBAL PROPERTY RIDGEBLAS_ASCEND_CUBE)
set(kernels ${sources} ${cube})
list(FILTER kernels INCLUDE REGEX "\\.cu$")
set(probes selftest/cube_probe.cu selftest/vector_probe.cu)
set_source_files_properties(${kernels} ${probes} PROPERTIES LANGUAGE CXX
                            COMPILE_OPTIONS $<$<BOOL:${RIDGEBLAS_HOST_FMA}>:-mfma>)
add_library(ridgeblas_ascend_objects OBJECT ${sources})
target_include_directories(ridgeblas_ascend_objects PUBLIC ${PROJECT_SOURCE_DIR}/src/device/ascend)
target_link_libraries(ridgeblas_ascend_objects PUBLIC ridgeblas_device_options ridgeblas_ascend_model
                                                      ${CMAKE_DL_LIBS})
target_compile_options(ridgeblas_ascend_objects PUBLIC -O1 -fno-math-errno)

# A twin of the library, with the same SONAME, in lib/FOLDER.
function(ridgeblas_ascend_twin folder cube)
  add_library(ridgeblas_ascend_${folder} SHARED ${ARGN} ${cube})
  target_link_libraries(ridgeblas_ascend_${folder} PRIVATE ridgeblas_ascend_objects)
  target_link_options(ridgeblas_ascend_${folder} PRIVATE LINKER:--no-undefined LINKER:-z,nodelete
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/exports.map)
  set_target_properties(ridgeblas_ascend_${folder} PROPERTIES OUTPUT_NAME ridgeblas_ascend
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/${folder})
endfunction()
ridgeblas_ascend_twin(modelled ${cube})
add_dependencies(ridgeblas_tests ridgeblas_ascend_modelled)
# scripts/mutate-ascend writes this source.
configure_file(${cube} mutant.cpp COPYONLY)
ridgeblas_ascend_twin(mutant ${CMAKE_CURRENT_BINARY_DIR}/mutant.cpp EXCLUDE_FROM_ALL)
set_target_properties(ridgeblas_ascend_mutant PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

set(sweeps EveryRoutine.* EveryMatrixRoutine.* LongAndThin.* Add.* GpuRoutine.IsExact*
           GpuRoutine.GivesTheSameBits* GpuOffsets.* GpuPackedOffsets.*)
list(JOIN sweeps : filter)
ridgeblas_device_test(ops.modelled modelled 10 ${filter})
ridgeblas_device_test(ascend.backend modelled 1 Ascend*)

add_executable(ascend_model_tests model_test.cpp)
target_link_libraries(ascend_model_tests PRIVATE ridgeblas_ascend_model GTest::gtest_main)
add_test(NAME ascend.model COMMAND ascend_model_tests --gtest_brief=1)

add_executable(ascend_selftest_modelled selftest/main.cpp ${probes})
target_include_directories(ascend_selftest_modelled PRIVATE ${PROJECT_SOURCE_DIR}/src/device/ascend)
target_link_libraries(ascend_selftest_modelled PRIVATE ridgeblas_sweeps ridgeblas_ascend_model
                      -Wl,--no-as-needed ridgeblas_ascend_modelled)
set_source_files_properties(model_test.cpp selftest/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME ascend.script COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_script.py
                                    $<TARGET_FILE:ascend_selftest_modelled>)
set_tests_properties(ascend.model ascend.script PROPERTIES LABELS ascend-modelled)
