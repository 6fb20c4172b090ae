# The LAPACK drop-ins: our routines, and netlib's for the rest if its PIC archive is installed.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)

function(ridgeblas_add_lapack suffix bits cflags)
  set(name lapack${suffix})
  set(target ridgeblas_${name})
  ridgeblas_add_front(${target}_objects "${cflags}" ${sources})
  target_compile_options(${target}_objects PRIVATE -Wno-missing-field-initializers)
  ridgeblas_add_drop_in(${name} $<TARGET_OBJECTS:${target}_objects> $<TARGET_OBJECTS:ridgeblas_blas${suffix}_errors>)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/..")

  # For `ridgeblas run`: BLAS and LAPACK together, under no system library's name. They are bound to each
  # other whatever else the process has, and only the error handlers are left to the loader.
  set(whole ridgeblas_whole${suffix})
  ridgeblas_add_drop_in(whole${suffix} $<TARGET_OBJECTS:${target}_objects> $<TARGET_OBJECTS:ridgeblas_abi_common>
                        $<TARGET_OBJECTS:ridgeblas_blas${suffix}_objects> $<TARGET_OBJECTS:ridgeblas_blas${suffix}_errors>)
  target_link_options(${whole} PRIVATE LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/handlers.list)

  string(TOUPPER RIDGEBLAS_NETLIB${suffix} archive)
  foreach(attempt installed unpacked)
    find_file(${archive} lib${name}_pic.a PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib lib64
              PATHS ${RIDGEBLAS_UNPACKED} DOC "Reference LAPACK with ${bits}-bit integers, as a PIC archive")
    if(NOT ${archive} AND attempt STREQUAL installed)
      ridgeblas_unpack(lib${name}-dev)
    endif()
  endforeach()
  if(NOT EXISTS ${${archive}})
    message(WARNING "No lib${name}_pic.a (Debian: lib${name}-dev), so there will be no lib${name}.so.3. "
                    "Our own LAPACK routines still serve C++, Python and preloading.")
    target_link_options(${target} PRIVATE LINKER:-soname,lib${target}.so)
    return()
  endif()
  # Asking for every symbol takes from the archive just the members that ours do not replace.
  execute_process(COMMAND ${CMAKE_NM} --defined-only --extern-only ${${archive}}
                  OUTPUT_VARIABLE listing ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T [A-Za-z0-9_]+" symbols "${listing}")
  list(TRANSFORM symbols REPLACE " T " "")
  set_property(GLOBAL APPEND PROPERTY RIDGEBLAS_NETLIB_SYMBOLS ${symbols})
  list(JOIN symbols "\n" symbols)
  set(wanted ${CMAKE_CURRENT_BINARY_DIR}/${name}.ld)
  file(CONFIGURE OUTPUT ${wanted} CONTENT "EXTERN(\n${symbols})\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${${archive}})
  # Debian 12's needs nothing more of Fortran's runtime than runtime.cpp has, but another's may.
  find_library(RIDGEBLAS_FORTRAN_RUNTIME libgfortran.so.5)
  foreach(each ${target} ${whole})
    target_link_libraries(${each} PRIVATE ${wanted} ${${archive}} m)
    if(RIDGEBLAS_FORTRAN_RUNTIME)
      target_link_libraries(${each} PRIVATE -Wl,--push-state,--as-needed ${RIDGEBLAS_FORTRAN_RUNTIME} -Wl,--pop-state)
    endif()
  endforeach()
  target_link_libraries(${target} PRIVATE ridgeblas_blas${suffix})
  ridgeblas_offer_drop_in(${name} dgetrf_ blas${suffix} "ridgeblas as a LAPACK with ${bits}-bit integers" "${cflags}")
endfunction()

ridgeblas_add_lapack("" 32 "")
ridgeblas_add_lapack(64 64 -DRIDGEBLAS_ILP64)
