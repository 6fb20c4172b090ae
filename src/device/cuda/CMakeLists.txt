# The CUDA back end. A .cu file launches kernels; a .cpp file is for the host alone. The tests build
# all of them but runtime.cpp a second time, on the emulator.

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cu ${PROJECT_SOURCE_DIR}/src/device/simt/*.cu)
set(host ${CMAKE_CURRENT_SOURCE_DIR}/backend.cpp ${PROJECT_SOURCE_DIR}/src/device/simt/queue.cpp)
set_property(GLOBAL PROPERTY RIDGEBLAS_CUDA_SOURCES ${kernels} ${host})

add_library(ridgeblas_cuda_options INTERFACE)
target_include_directories(ridgeblas_cuda_options INTERFACE .)
target_link_libraries(ridgeblas_cuda_options INTERFACE ridgeblas_device_options)

if(NOT RIDGEBLAS_CUDA)
  return()
endif()

# Links the CUDA runtime statically, so that the driver is all that a machine needs.
add_library(ridgeblas_nvcc INTERFACE)
target_link_libraries(ridgeblas_nvcc INTERFACE ridgeblas_cuda_options CUDA::cudart_static
                      ${CMAKE_DL_LIBS})
target_link_options(ridgeblas_nvcc INTERFACE LINKER:--exclude-libs,ALL)
# One pass of the front end serves every architecture. There is no -Xptxas, as those options are
# stored with the PTX and bind the driver's compiler on every later GPU.
set(nvcc --generate-code=arch=compute_80$<COMMA>code=[${RIDGEBLAS_CUDA_CODE}] --fmad=false
         --expt-relaxed-constexpr -Xfatbin=-compress-all)
target_compile_options(ridgeblas_nvcc INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc}>")

add_library(ridgeblas_cuda SHARED runtime.cpp ${host} ${kernels})
target_link_libraries(ridgeblas_cuda PRIVATE ridgeblas_nvcc)
target_link_options(ridgeblas_cuda PRIVATE LINKER:--no-undefined LINKER:-z,nodelete
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/exports.map)
set_target_properties(ridgeblas_cuda PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/exports.map)
install(TARGETS ridgeblas_cuda LIBRARY DESTINATION lib)
