# The drop-in libraries. They stay in lib/ridgeblas/, where ldconfig cannot make them the system's.

# What does not depend on the width of integers is compiled once.
add_library(ridgeblas_abi_common OBJECT matcopy.cpp)

function(ridgeblas_add_blas name bits cflags routine)
  set(target ridgeblas_${name})
  set(directory ${PROJECT_BINARY_DIR}/lib/ridgeblas)
  add_library(${target} SHARED fortran.cpp cblas.cpp errors.cpp
              $<TARGET_OBJECTS:ridgeblas_abi_common>)
  target_include_directories(${target} INTERFACE ${PROJECT_SOURCE_DIR}/include/ridgeblas)
  target_compile_options(${target} PUBLIC ${cflags})
  # No -Bsymbolic: a program's own xerbla_ must win over ours.
  target_link_options(${target} PRIVATE LINKER:-soname,lib${name}.so.3
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES
    NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY ${directory} INSTALL_RPATH "$ORIGIN/.."
    BUILD_WITH_INSTALL_RPATH ON LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  install(TARGETS ${target} LIBRARY DESTINATION lib/ridgeblas)

  # The real file keeps our name, because tools such as threadpoolctl go by it.
  foreach(link lib${name}.so lib${name}.so.3)
    add_custom_command(TARGET ${target} POST_BUILD BYPRODUCTS ${directory}/${link}
      COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:${target}> ${directory}/${link})
    install(FILES ${directory}/${link} DESTINATION lib/ridgeblas)
  endforeach()

  # What programs link: a linker script, which puts anchor.c's object ahead of the library.
  add_library(${target}_anchor OBJECT anchor.c)
  target_compile_definitions(${target}_anchor PRIVATE RIDGE_ROUTINE=${routine})
  set(anchor ${directory}/${target}_anchor.o)
  add_dependencies(${target} ${target}_anchor)
  add_custom_command(TARGET ${target} POST_BUILD BYPRODUCTS ${anchor}
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:${target}_anchor> ${anchor})
  file(CONFIGURE OUTPUT ${directory}/libridgeblas-${name}.so
       CONTENT "INPUT(${target}_anchor.o lib${target}.so)\n")
  install(FILES ${anchor} ${directory}/libridgeblas-${name}.so DESTINATION lib/ridgeblas)

  ridgeblas_pkg_config(ridgeblas-${name} ridgeblas-${name} lib/ridgeblas include/ridgeblas
                       "ridgeblas as a BLAS and CBLAS with ${bits}-bit integers" ${cflags})
endfunction()

ridgeblas_add_blas(blas 32 "" cblas_dgemm)
ridgeblas_add_blas(blas64 64 -DRIDGEBLAS_ILP64 cblas_dgemm_64)
install(FILES ${PROJECT_SOURCE_DIR}/include/ridgeblas/cblas.h DESTINATION include/ridgeblas)

foreach(target ridgeblas_abi_common ridgeblas_blas ridgeblas_blas64)
  target_link_libraries(${target} PRIVATE ridgeblas ${CMAKE_DL_LIBS})
  # There are no loops here to optimise, and hundreds of routines: -O1 halves the time to compile.
  target_compile_options(${target} PRIVATE -fno-plt -fno-math-errno
                         $<$<NOT:$<CONFIG:Debug>>:-O1 -foptimize-sibling-calls>)
  target_compile_options(${target} PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-freorder-blocks-algorithm=stc;-fstore-merging;-falign-functions=32;--param=sra-max-scalarization-size-Ospeed=512>")
endforeach()
