# What `ridgeblas run` preloads to take a program's calls. It has no run path, so that dlopen finds
# the same files for it as for a program with none.
add_library(ridgeblas_run MODULE convention.cpp gates.cpp preload.cpp slots.cpp takeover.cpp)
target_link_libraries(ridgeblas_run PRIVATE ${CMAKE_DL_LIBS})
# In every kind of build, our dlopen must end in a jump.
target_compile_options(ridgeblas_run PRIVATE -O2 -fno-sanitize=all)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_options(ridgeblas_run PRIVATE -mbranch-protection=none)  # The gates have none.
endif()
target_link_options(ridgeblas_run PRIVATE
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/fronts/blas/exports.map)
set_target_properties(ridgeblas_run PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ridgeblas SKIP_BUILD_RPATH ON INSTALL_RPATH "")
install(TARGETS ridgeblas_run LIBRARY DESTINATION lib/ridgeblas)
