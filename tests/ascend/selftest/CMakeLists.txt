# What scripts/ascend runs. It has neither ridgeblas::aclblas nor that library's acl/acl.h.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
ridgeblas_bisheng_library(ascend_probes SIMT ${here}/vector_probe.cu CUBE ${here}/cube_probe.cu)
add_executable(ascend_selftest main.cpp)
add_dependencies(ascend_selftest ascend_probes ridgeblas_ascend)
target_link_libraries(ascend_selftest PRIVATE ridgeblas_sweeps
                      ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libascend_probes.so ridgeblas_cann)
# A machine with only the simulator lacks the driver that CANN's runtime refers to.
target_link_options(ascend_selftest PRIVATE LINKER:--allow-shlib-undefined)
