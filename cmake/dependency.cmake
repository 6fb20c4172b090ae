include(FetchContent)

# pip is expected to bring what a package needs. So under it, these Debian packages are unpacked in the
# build directory if apt can download them, which needs no privileges.
set(RIDGEBLAS_UNPACKED ${PROJECT_BINARY_DIR}/unpacked/usr)
list(APPEND CMAKE_PREFIX_PATH ${RIDGEBLAS_UNPACKED})
function(ridgeblas_unpack)
  if(NOT SKBUILD)
    return()
  endif()
  set(folder ${PROJECT_BINARY_DIR}/unpacked)
  file(MAKE_DIRECTORY ${folder})
  execute_process(COMMAND apt-get -qq download ${ARGN} WORKING_DIRECTORY ${folder} OUTPUT_QUIET ERROR_QUIET)
  file(GLOB packages ${folder}/*.deb)
  foreach(package IN LISTS packages)
    execute_process(COMMAND dpkg-deb -x ${package} ${folder} COMMAND_ERROR_IS_FATAL ANY)
    file(REMOVE ${package})
  endforeach()
endfunction()

# Uses the system's package `name` if there is one, or else these Debian packages, and otherwise fetches
# `tag` of `repository`.
macro(ridgeblas_dependency name repository tag)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND)
    ridgeblas_unpack(${ARGN})
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ON SYSTEM FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(${name})
endmacro()
