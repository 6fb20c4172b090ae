option(RIDGEBLAS_EMULATE_AVX512 "Test AVX-512's widths and tile shapes without its instructions" OFF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ops/*.cpp cpu/*.cpp)
set(kernels ${sources})
list(FILTER kernels INCLUDE REGEX "/kernels/[^/]+$")
list(REMOVE_ITEM sources ${kernels})
add_library(ridgeblas SHARED ${sources})
add_library(ridgeblas::ridgeblas ALIAS ridgeblas)

add_library(ridgeblas_internal INTERFACE)
target_include_directories(ridgeblas_internal INTERFACE . ${PROJECT_SOURCE_DIR}/include)
# -O2: the kernels unroll what they need, and -O3 only makes them larger and slower to build.
target_compile_options(ridgeblas_internal INTERFACE
  $<$<CONFIG:Release>:-O2> -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt
  -fno-math-errno -fno-semantic-interposition -ftls-model=initial-exec -Wno-psabi)
# GCC otherwise copies small structures with wide loads, which stall on the narrow stores before.
target_compile_options(ridgeblas_internal INTERFACE "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-vectorize;\
--param=sra-max-scalarization-size-Ospeed=512>")
# Clang otherwise divides a complex number in a wider vector, whose spare lanes raise a flag.
target_compile_options(ridgeblas_internal INTERFACE $<$<CXX_COMPILER_ID:Clang>:-fno-slp-vectorize>)
# Parsing these would be half of the build.
target_precompile_headers(ridgeblas_internal INTERFACE
  <algorithm> <array> <atomic> <complex> <functional> <memory> <span> <string>)
target_compile_definitions(ridgeblas_internal INTERFACE RIDGE_VERSION="${PROJECT_VERSION}"
  $<$<BOOL:${RIDGEBLAS_EMULATE_AVX512}>:RIDGE_EMULATE_AVX512>)

if(NOT neon IN_LIST isas)
  target_precompile_headers(ridgeblas_internal INTERFACE <immintrin.h>)
  # Skylake does not cache the decoding of a loop whose jump touches a 32-byte boundary.
  target_compile_options(ridgeblas_internal INTERFACE
    $<$<CXX_COMPILER_ID:GNU>:-Wa$<COMMA>>-mbranches-within-32B-boundaries)
endif()
string(JOIN " " built ${isas})
set_source_files_properties(cpu/backend.cpp cpu/machine/isa.cpp PROPERTIES COMPILE_DEFINITIONS RIDGE_ISAS="${built}")
foreach(isa IN LISTS isas)
  add_library(ridgeblas_${isa} OBJECT ${kernels})
  string(TOUPPER ${isa} name)
  target_compile_definitions(ridgeblas_${isa} PRIVATE RIDGE_${name})
  target_link_libraries(ridgeblas_${isa} PRIVATE ridgeblas_internal)
  target_sources(ridgeblas PRIVATE $<TARGET_OBJECTS:ridgeblas_${isa}>)
endforeach()

# Clang divides ahead of the test that guards a division, unless told that flags matter. It then
# converts constants at run time, even in inner loops, so some kernels are spared: those that a test
# shows to have no division, and curve.cpp, whose divisions have no guard.
set(never_divide sweep tile mirror diagonals shallow thin dots panel strips triangle rank
                 pack map reduce add recode stream pairs packed)
list(JOIN never_divide | never_divide)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(flags_matter -ffp-exception-behavior=maytrap)
  target_compile_options(ridgeblas PRIVATE ${flags_matter})
  list(FILTER kernels EXCLUDE REGEX "/(${never_divide}|curve)[.]")
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS ${flags_matter}
                                                    SKIP_PRECOMPILE_HEADERS ON)
endif()
if(RIDGEBLAS_TESTS)
  list(TRANSFORM isas REPLACE ".+" "$<TARGET_OBJECTS:ridgeblas_\\0>" OUTPUT_VARIABLE objects)
  add_test(NAME kernels.never_divide COMMAND_EXPAND_LISTS
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/never-divide ${CMAKE_OBJDUMP}
                   "$<FILTER:${objects},INCLUDE,/(${never_divide})[.]cpp[.]o$>")
endif()

target_compile_features(ridgeblas PUBLIC cxx_std_20)
target_include_directories(ridgeblas PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:include>)
target_link_libraries(ridgeblas PRIVATE $<BUILD_INTERFACE:ridgeblas_internal> Threads::Threads)
# Workers sleep inside this library, so dlclose must leave it mapped.
target_link_options(ridgeblas PRIVATE LINKER:-z,nodelete)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ridgeblas PRIVATE LINKER:--version-script=${exports})
set_target_properties(ridgeblas PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1
                                           LINK_DEPENDS ${exports})

install(TARGETS ridgeblas EXPORT ridgeblas LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ridge DESTINATION include)
install(EXPORT ridgeblas FILE ridgeblas-config.cmake NAMESPACE ridgeblas::
        DESTINATION lib/cmake/ridgeblas)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(ridgeblas-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ridgeblas-config-version.cmake
        DESTINATION lib/cmake/ridgeblas)
function(ridgeblas_pkg_config name library libdir includedir description)  # And any flags.
  configure_file(${PROJECT_SOURCE_DIR}/src/library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()
ridgeblas_pkg_config(ridgeblas ridgeblas lib include "The C++ API of ridgeblas, for -std=c++20 or later")

add_library(ridgeblas_device_options INTERFACE)
target_include_directories(ridgeblas_device_options INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_compile_options(ridgeblas_device_options INTERFACE
  -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -Wno-psabi)
target_compile_definitions(ridgeblas_device_options INTERFACE RIDGE_VERSION="${PROJECT_VERSION}")
add_subdirectory(device/ascend)
add_subdirectory(device/cuda)
include_directories(.)
add_compile_options(-Wno-psabi -fPIC -fvisibility=hidden $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden>)
add_subdirectory(fronts/blas)
add_subdirectory(fronts/lapack)
add_subdirectory(fronts/loader)
if(RIDGEBLAS_ACLBLAS)
  add_subdirectory(fronts/aclblas)
endif()
add_subdirectory(trace)
