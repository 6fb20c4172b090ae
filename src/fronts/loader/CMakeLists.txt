# What `ridgeblas run` preloads to take a program's calls. It has no run path, so that dlopen finds
# the same files for it as for a program with none.
add_library(ridgeblas_run MODULE convention.cpp gates.cpp hosts.cpp preload.cpp slots.cpp takeover.cpp watch.cpp)
add_dependencies(ridgeblas_run ridgeblas_whole ridgeblas_whole64)

get_property(netlib_names GLOBAL PROPERTY RIDGEBLAS_NETLIB_SYMBOLS)
list(FILTER netlib_names INCLUDE REGEX "^[sdcz].*_$")
list(TRANSFORM netlib_names REPLACE "_$" "")
list(REMOVE_DUPLICATES netlib_names)
list(SORT netlib_names)
list(TRANSFORM netlib_names REPLACE ".+" "\"\\0\"")
list(JOIN netlib_names ",\n" netlib_names)
configure_file(netlib_names.h.in netlib_names.h @ONLY)
set(python_file ${PROJECT_SOURCE_DIR}/python/ridgeblas/_threadpoolctl.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${python_file})
file(READ ${python_file} python_source)
configure_file(python_source.h.in python_source.h @ONLY)
target_include_directories(ridgeblas_run PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(ridgeblas_run PRIVATE RIDGE_CORE="$<TARGET_SONAME_FILE_NAME:ridgeblas>")
target_link_libraries(ridgeblas_run PRIVATE ${CMAKE_DL_LIBS})
# In every kind of build, our dlopen must end in a jump.
target_compile_options(ridgeblas_run PRIVATE -O2 -fno-sanitize=all)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_options(ridgeblas_run PRIVATE -mbranch-protection=none)  # The gates have none.
endif()
target_link_options(ridgeblas_run PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/fronts/blas/exports.map)
set_target_properties(ridgeblas_run PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ridgeblas SKIP_BUILD_RPATH ON INSTALL_RPATH "")
install(TARGETS ridgeblas_run LIBRARY DESTINATION lib/ridgeblas)
