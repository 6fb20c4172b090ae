option(RIDGEBLAS_EMULATE_AVX512 "Test AVX-512's widths and tile shapes without its instructions" OFF)

add_library(ridgeblas SHARED
  ops/check.cpp ops/context.cpp ops/elementwise.cpp ops/level1.cpp ops/level2.cpp ops/level3.cpp
  ops/rotation.cpp
  ops/batched.cpp ops/level1_half.cpp cpu/batch.cpp
  ops/matmul.cpp ops/mixed_check.cpp cpu/convert.cpp cpu/epilogue.cpp cpu/matmul.cpp cpu/stream.cpp
  cpu/widen.cpp
  cpu/affinity.cpp cpu/blocks.cpp cpu/method.cpp cpu/elementwise.cpp cpu/gemm.cpp cpu/isa.cpp cpu/level2.cpp cpu/settings.cpp
  cpu/shortcuts.cpp
  cpu/team.cpp cpu/thin.cpp cpu/thread_count.cpp cpu/triangular.cpp cpu/update.cpp cpu/workspace.cpp)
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

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(isas avx512 avx2 baseline)
  target_precompile_headers(ridgeblas_internal INTERFACE <immintrin.h>)
  # Skylake does not cache the decoding of a loop whose jump touches a 32-byte boundary.
  target_compile_options(ridgeblas_internal INTERFACE
    $<$<CXX_COMPILER_ID:GNU>:-Wa$<COMMA>>-mbranches-within-32B-boundaries)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(isas neon)
else()
  message(FATAL_ERROR "ridgeblas runs on x86-64 and AArch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
set(kernels tile dots sweep band elements small rank pack panel map reduce add factor shallow)
list(APPEND kernels curve pairs recode stream)
list(TRANSFORM kernels REPLACE ".+" "cpu/kernels/\\0.cpp")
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
set(never_divide sweep tile dots panel small rank pack map reduce add shallow recode stream pairs)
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
configure_file(ridgeblas.pc.in ridgeblas.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ridgeblas.pc DESTINATION lib/pkgconfig)

add_subdirectory(abi)
add_subdirectory(loader)
add_subdirectory(profile)
