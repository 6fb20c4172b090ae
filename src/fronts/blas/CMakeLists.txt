# The drop-in libraries. They stay in lib/ridgeblas/, where ldconfig cannot make them the system's.

# The objects of a front, from these sources.
function(ridgeblas_add_front target cflags)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PRIVATE ridgeblas)
  # There are no loops here to optimise, and hundreds of routines: -O1 halves the time to compile.
  target_compile_options(${target} PRIVATE ${cflags} -fno-plt -fno-math-errno
                         $<$<NOT:$<CONFIG:Debug>>:-O1 -foptimize-sibling-calls>)
  target_compile_options(${target} PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-freorder-blocks-algorithm=stc;-fstore-merging;-falign-functions=32;--param=sra-max-scalarization-size-Ospeed=512>")
endfunction()

# The library ridgeblas_NAME, from these objects.
function(ridgeblas_add_drop_in name)
  set(target ridgeblas_${name})
  set(exports ${PROJECT_SOURCE_DIR}/src/fronts/blas/exports.map)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE ridgeblas ${CMAKE_DL_LIBS})
  # No -Bsymbolic: a program's own xerbla_ must win over ours.
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ridgeblas INSTALL_RPATH "$ORIGIN/.."
    BUILD_WITH_INSTALL_RPATH ON LINK_DEPENDS ${exports})
  install(TARGETS ${target} LIBRARY DESTINATION lib/ridgeblas)
endfunction()

# Gives a complete drop-in the system library's name, and the ways to link to it. `routine` is one of
# its own, and `beneath` names the drop-in that it needs, if any.
function(ridgeblas_offer_drop_in name routine beneath description cflags)
  set(target ridgeblas_${name})
  set(directory ${PROJECT_BINARY_DIR}/lib/ridgeblas)
  target_link_options(${target} PRIVATE LINKER:-soname,lib${name}.so.3)
  # The real file keeps our name, because tools such as threadpoolctl go by it.
  foreach(link lib${name}.so lib${name}.so.3)
    add_custom_command(TARGET ${target} POST_BUILD BYPRODUCTS ${directory}/${link}
      COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:${target}> ${directory}/${link})
    install(FILES ${directory}/${link} DESTINATION lib/ridgeblas)
  endforeach()

  # What programs link: a linker script, which puts anchor.c's object ahead of the library.
  add_library(${target}_anchor OBJECT ${PROJECT_SOURCE_DIR}/src/fronts/blas/anchor.c)
  target_compile_definitions(${target}_anchor PRIVATE RIDGE_ROUTINE=${routine})
  set(anchor ${directory}/${target}_anchor.o)
  add_dependencies(${target} ${target}_anchor)
  add_custom_command(TARGET ${target} POST_BUILD BYPRODUCTS ${anchor}
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:${target}_anchor> ${anchor})
  set(script libridgeblas-${name}.so)
  list(TRANSFORM beneath REPLACE ".+" " libridgeblas-\\0.so")
  file(CONFIGURE OUTPUT ${directory}/${script} CONTENT "INPUT(${target}_anchor.o lib${target}.so${beneath})\n")
  install(FILES ${anchor} ${directory}/${script} DESTINATION lib/ridgeblas)
  ridgeblas_pkg_config(ridgeblas-${name} ridgeblas-${name} lib/ridgeblas include/ridgeblas
                       "${description}" ${cflags})

  # ridgeblas::NAME links that script. The folder is named so that CMake gives it a run path.
  add_library(${target}_script INTERFACE)
  add_library(ridgeblas::${name} ALIAS ${target}_script)
  add_dependencies(${target}_script ${target})
  set_target_properties(${target}_script PROPERTIES EXPORT_NAME ${name})
  target_compile_options(${target}_script INTERFACE ${cflags})
  target_include_directories(${target}_script INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/ridgeblas> $<INSTALL_INTERFACE:include/ridgeblas>)
  target_link_directories(${target}_script INTERFACE $<BUILD_INTERFACE:${directory}> $<INSTALL_INTERFACE:lib/ridgeblas>)
  target_link_libraries(${target}_script INTERFACE -lridgeblas-${name})
  install(TARGETS ${target}_script EXPORT ridgeblas)
endfunction()

function(ridgeblas_add_blas name bits cflags routine)
  ridgeblas_add_front(ridgeblas_${name}_objects "${cflags}" fortran.cpp cblas.cpp)
  ridgeblas_add_front(ridgeblas_${name}_errors "${cflags}" errors.cpp)
  ridgeblas_add_drop_in(${name} $<TARGET_OBJECTS:ridgeblas_${name}_objects>
                        $<TARGET_OBJECTS:ridgeblas_${name}_errors> $<TARGET_OBJECTS:ridgeblas_abi_common>)
  target_include_directories(ridgeblas_${name} INTERFACE ${PROJECT_SOURCE_DIR}/include/ridgeblas)
  target_compile_options(ridgeblas_${name} INTERFACE ${cflags})
  ridgeblas_offer_drop_in(${name} ${routine} "" "ridgeblas as a BLAS and CBLAS with ${bits}-bit integers" "${cflags}")
endfunction()

# What does not depend on the width of integers is compiled once.
ridgeblas_add_front(ridgeblas_abi_common "" matcopy.cpp)
ridgeblas_add_blas(blas 32 "" cblas_dgemm)
ridgeblas_add_blas(blas64 64 -DRIDGEBLAS_ILP64 cblas_dgemm_64)
install(FILES ${PROJECT_SOURCE_DIR}/include/ridgeblas/cblas.h DESTINATION include/ridgeblas)
