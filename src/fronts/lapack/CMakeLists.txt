# The LAPACK drop-ins: our routines, and netlib's for the rest if its PIC archive is installed.

function(ridgeblas_add_lapack suffix bits cflags)
  set(name lapack${suffix})
  set(target ridgeblas_${name})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  ridgeblas_add_drop_in(${name} ${sources} ../blas/errors.cpp)
  # Our routines need only the core, but a LAPACK brings its BLAS.
  target_link_libraries(${target} PUBLIC ridgeblas_blas${suffix})
  target_link_options(${target} PRIVATE LINKER:--no-as-needed)
  target_compile_options(${target} PRIVATE -Wno-missing-field-initializers)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/..")

  string(TOUPPER RIDGEBLAS_NETLIB${suffix} archive)
  find_file(${archive} lib${name}_pic.a PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib lib64
            DOC "Reference LAPACK with ${bits}-bit integers, as a position-independent archive")
  if(NOT ${archive})
    message(WARNING "No lib${name}_pic.a (Debian: lib${name}-dev), so there will be no lib${name}.so.3. "
                    "Our own LAPACK routines still serve C++, Python and preloading.")
    target_link_options(${target} PRIVATE LINKER:-soname,lib${target}.so)
    return()
  endif()
  # Asking for every symbol takes from the archive just the members that ours do not replace.
  execute_process(COMMAND ${CMAKE_NM} --defined-only --extern-only ${${archive}}
                  OUTPUT_VARIABLE listing ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T [A-Za-z0-9_]+" symbols "${listing}")
  string(REGEX REPLACE ";? T " "\n" symbols "${symbols}")
  set(wanted ${CMAKE_CURRENT_BINARY_DIR}/${name}.ld)
  file(CONFIGURE OUTPUT ${wanted} CONTENT "EXTERN(${symbols})\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${${archive}})
  target_link_libraries(${target} PRIVATE ${wanted} ${${archive}} -l:libgfortran.so.5 m)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  ridgeblas_offer_drop_in(${name} dgetrf_ blas${suffix} "ridgeblas as a LAPACK with ${bits}-bit integers" "${cflags}")
endfunction()

ridgeblas_add_lapack("" 32 "")
ridgeblas_add_lapack(64 64 -DRIDGEBLAS_ILP64)
