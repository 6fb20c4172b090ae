# Finds CANN, whose set_env.sh sets ASCEND_HOME_PATH. Its compiler is called directly: its own CMake
# package supports only two build types, and adds libraries to every target of a directory.

# Off even where CANN is: that may be for another chip, and an error here would stop the whole build.
option(RIDGEBLAS_ASCEND "Build the Ascend 950 back end, with CANN" OFF)
if(NOT RIDGEBLAS_ASCEND)
  return()
endif()
if(NOT CMAKE_CROSSCOMPILING AND EXISTS "$ENV{ASCEND_HOME_PATH}")
  set(cann $ENV{ASCEND_HOME_PATH})
  find_program(RIDGEBLAS_BISHENG bisheng HINTS ${cann}/bin)
  find_path(RIDGEBLAS_CANN_INCLUDE acl/acl.h PATHS ${cann}/include NO_DEFAULT_PATH)
  find_library(RIDGEBLAS_CANN_RUNTIME ascendcl PATHS ${cann}/lib64 NO_DEFAULT_PATH)
endif()
if(NOT (RIDGEBLAS_BISHENG AND RIDGEBLAS_CANN_INCLUDE AND RIDGEBLAS_CANN_RUNTIME))
  message(FATAL_ERROR "RIDGEBLAS_ASCEND needs CANN 9.1 or later: source its set_env.sh")
endif()

# The defaults fuse a * b + c and flush subnormal numbers, and either would change the bits.
set(RIDGEBLAS_SIMT_FLAGS "-ffp-contract=off;--cce-ftz=false;--cce-prec-div=true;--cce-prec-sqrt=true"
    CACHE STRING "bisheng's options for the vector cores' arithmetic")

add_library(ridgeblas_cann INTERFACE)
target_include_directories(ridgeblas_cann SYSTEM INTERFACE ${RIDGEBLAS_CANN_INCLUDE})
target_link_libraries(ridgeblas_cann INTERFACE ${RIDGEBLAS_CANN_RUNTIME})

# Makes lib/libNAME.so from the two kinds of device code, and an object library of HOST code.
function(ridgeblas_bisheng_library name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" HOST "SIMT;CUBE")
  set(root ${PROJECT_SOURCE_DIR})
  file(GLOB_RECURSE headers ${root}/src/device/*.h ${root}/src/job/*.h ${root}/include/ridge/*.h)
  set(objects)
  foreach(source IN LISTS given_SIMT given_CUBE)
    cmake_path(GET source STEM stem)
    set(form)
    if(source IN_LIST given_SIMT)
      set(form --enable-simt ${RIDGEBLAS_SIMT_FLAGS})
    endif()
    add_custom_command(OUTPUT ${stem}.o DEPENDS ${source} ${headers} VERBATIM
      COMMAND ${RIDGEBLAS_BISHENG} -c -fPIC -O3 -std=c++20 --npu-arch=dav-3510 ${form}
              -I${root}/src/device/ascend -I${root}/src -I${root}/include -x asc ${source} -o ${stem}.o)
    list(APPEND objects ${stem}.o)
  endforeach()
  if(given_HOST)
    list(APPEND objects $<TARGET_OBJECTS:${given_HOST}>)
  endif()
  set(library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib${name}.so)
  add_custom_command(OUTPUT ${library} DEPENDS ${objects} ${given_HOST} VERBATIM COMMAND_EXPAND_LISTS
    COMMAND ${RIDGEBLAS_BISHENG} -shared ${objects} -lstdc++ -ldl -o ${library}
            -Wl,-soname,lib${name}.so,-z,nodelete,-Bsymbolic,--version-script=${root}/src/exports.map)
  add_custom_target(${name} DEPENDS ${library})
endfunction()
