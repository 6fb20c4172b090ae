# What `ridgeblas run` preloads to see the calls.
add_library(ridgeblas_profile MODULE recorder.cpp watch.cpp work.cpp)
target_include_directories(ridgeblas_profile PRIVATE ..)
target_link_libraries(ridgeblas_profile PRIVATE ridgeblas ${CMAKE_DL_LIBS})
target_compile_options(ridgeblas_profile PRIVATE -Wno-psabi -ftls-model=initial-exec
                       $<$<NOT:$<CONFIG:Debug>>:-O1 -foptimize-sibling-calls>)
# It is the first in a process to ask for libstdc++. With DT_RPATH, unlike DT_RUNPATH, the loader
# also tries the program's own path, so a conda program still gets the newer one that it needs.
target_link_options(ridgeblas_profile PRIVATE LINKER:--disable-new-dtags,--no-as-needed
                    LINKER:--version-script=${exports})
set_target_properties(ridgeblas_profile PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ridgeblas INSTALL_RPATH "$ORIGIN/.."
  BUILD_WITH_INSTALL_RPATH ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
install(TARGETS ridgeblas_profile LIBRARY DESTINATION lib/ridgeblas)
