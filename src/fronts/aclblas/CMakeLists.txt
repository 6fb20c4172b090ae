# The aclblas, aclblasLt and ACL runtime interfaces: one library on top of the C++ API.

# `ridgeblas info` reports the same choice.
add_library(ridgeblas_device_choice OBJECT choice.cpp)

add_library(ridgeblas_aclblas SHARED
  device.cpp handle.cpp lapack.cpp level1.cpp level2.cpp level3.cpp log.cpp lt_compute.cpp
  lt_descriptors.cpp runtime.cpp status.cpp
  $<TARGET_OBJECTS:ridgeblas_device_choice>)
add_library(ridgeblas::aclblas ALIAS ridgeblas_aclblas)
target_include_directories(ridgeblas_aclblas PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/ridgeblas> $<INSTALL_INTERFACE:include/ridgeblas>)
target_precompile_headers(ridgeblas_aclblas PRIVATE
  <algorithm> <array> <atomic> <complex> <map> <memory> <mutex> <span> <string> <vector>)
target_link_options(ridgeblas_aclblas PRIVATE LINKER:--no-undefined LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/../blas/exports.map)
set_target_properties(ridgeblas_aclblas PROPERTIES
  EXPORT_NAME aclblas VERSION ${PROJECT_VERSION} SOVERSION 0 INSTALL_RPATH $ORIGIN)

foreach(target ridgeblas_device_choice ridgeblas_aclblas)
  target_link_libraries(${target} PRIVATE ridgeblas)
  # Callers pass any integer as an enum, and get a status. There are no loops to optimise.
  target_compile_options(${target} PRIVATE -fno-strict-enums -fno-sanitize=enum -fno-plt
                         $<$<NOT:$<CONFIG:Debug>>:-O1>)
endforeach()

install(TARGETS ridgeblas_aclblas EXPORT ridgeblas LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ridgeblas DESTINATION include
        FILES_MATCHING PATTERN cann_*.h PATTERN acl.h)
ridgeblas_pkg_config(ridgeblas-aclblas ridgeblas_aclblas lib include/ridgeblas
                     "The aclblas, aclblasLt and ACL runtime interfaces, on a CPU or an NVIDIA GPU")
