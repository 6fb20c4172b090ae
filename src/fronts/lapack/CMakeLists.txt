# The LAPACK drop-ins: our routines, and netlib's for the rest if its PIC archive is installed.
set(sources reflections.cpp runtime.cpp spectra.cpp systems.cpp)
set(wrapped sbdsdc dbdsdc)
foreach(routine syev syevd syevr sygvd gebrd lasr gesdd gesvd gelsd geev gees laqr5)
  string(REPLACE sy he twin ${routine})
  list(APPEND wrapped s${routine} d${routine} c${twin} z${twin})
endforeach()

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
  # Ours stand in front of these, and call them as netlib_NAME. Each is renamed only in its own member.
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/netlib${suffix})
  file(MAKE_DIRECTORY ${folder})
  foreach(routine IN LISTS wrapped)
    execute_process(COMMAND ${CMAKE_AR} x ${${archive}} ${routine}.o WORKING_DIRECTORY ${folder} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym ${routine}_=netlib_${routine}_ ${routine}.o
                    WORKING_DIRECTORY ${folder} COMMAND_ERROR_IS_FATAL ANY)
    file(COPY_FILE ${folder}/${routine}.o ${folder}/netlib_${routine}.o ONLY_IF_DIFFERENT)
    target_sources(${target} PRIVATE ${folder}/netlib_${routine}.o)
    target_sources(${whole} PRIVATE ${folder}/netlib_${routine}.o)
  endforeach()
  target_sources(${target}_objects PRIVATE over_netlib.cpp)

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
