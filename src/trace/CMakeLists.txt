# What `ridgeblas run` preloads to see the calls.
add_library(ridgeblas_profile MODULE backend.cpp recorder.cpp)
target_compile_definitions(ridgeblas_profile PRIVATE RIDGE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ridgeblas_profile PRIVATE ridgeblas)
target_compile_options(ridgeblas_profile PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
# It is the first in a process to ask for libstdc++. With DT_RPATH, unlike DT_RUNPATH, the loader
# also tries the program's own path, so a conda program still gets the newer one that it needs.
target_link_options(ridgeblas_profile PRIVATE LINKER:--disable-new-dtags,--no-as-needed
                    LINKER:--version-script=${exports})
set_target_properties(ridgeblas_profile PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ridgeblas INSTALL_RPATH "$ORIGIN/.."
  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ridgeblas_profile LIBRARY DESTINATION lib/ridgeblas)
