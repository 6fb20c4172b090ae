# The Ascend back end. The tests build the same sources a second time, on a model of the chip.

set(simt ${PROJECT_SOURCE_DIR}/src/device/simt)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(vector_kernels ${simt}/add.cu ${simt}/level2.cu ${simt}/update.cu ${here}/product.cu)
set(host ${simt}/queue.cpp ${here}/backend.cpp ${here}/runtime.cpp)
set_property(GLOBAL PROPERTY RIDGEBLAS_ASCEND_SOURCES ${vector_kernels} ${host})
set_property(GLOBAL PROPERTY RIDGEBLAS_ASCEND_CUBE ${here}/cube.cu)

if(NOT RIDGEBLAS_ASCEND)
  return()
endif()

add_library(ridgeblas_ascend_host OBJECT ${host})
target_link_libraries(ridgeblas_ascend_host PRIVATE ridgeblas_device_options ridgeblas_cann)
ridgeblas_bisheng_library(ridgeblas_ascend SIMT ${vector_kernels} CUBE ${here}/cube.cu
                          HOST ridgeblas_ascend_host)
set_target_properties(ridgeblas_ascend PROPERTIES EXCLUDE_FROM_ALL OFF)
install(PROGRAMS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libridgeblas_ascend.so DESTINATION lib)
