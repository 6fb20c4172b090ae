# The Python package. The build tree holds an importable copy in python/, on the same core.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ridgeblas)
nanobind_add_module(ridgeblas_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ridgeblas
                    src/array.cpp src/blas.cpp src/call.cpp src/contexts.cpp src/encoded.cpp
                    src/linalg.cpp src/mixed.cpp src/module.cpp)
target_link_libraries(ridgeblas_python PRIVATE ridgeblas)
# First, because Debian links its own, older NumPy's headers into Python's directory.
target_include_directories(ridgeblas_python SYSTEM BEFORE PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_compile_options(ridgeblas_python PRIVATE $<$<CONFIG:Release>:-O2> -fno-plt -Wno-psabi)
# With DT_RPATH the loader also tries the interpreter's path, so conda's newer libstdc++ is the one
# that gets loaded, as a PyTorch that is imported later needs.
target_link_options(ridgeblas_python PRIVATE LINKER:--disable-new-dtags)
# Hidden visibility alone would let instances of the standard library's templates out.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };\n")
target_link_options(ridgeblas_python PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
target_compile_definitions(ridgeblas_python PRIVATE RIDGE_VERSION="${PROJECT_VERSION}")
set_target_properties(ridgeblas_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
# As one file it compiles sooner, and small calls gain from the inlining. The linter wants them apart.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  set_target_properties(ridgeblas_python PROPERTIES UNITY_BUILD ON)
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     ridgeblas/*.py ridgeblas/*.pyi ridgeblas/py.typed)
foreach(source IN LISTS sources)
  configure_file(${source} ${source} COPYONLY)
endforeach()

# The package has the libraries and the command inside it, laid out as in an installation.
add_dependencies(ridgeblas_python ridgeblas_run)
foreach(folder bin lib)
  file(CREATE_LINK ../../${folder} ${package}/${folder} SYMBOLIC)
endforeach()
# A wheel holds no links, so libraries go in under their SONAMEs.
set(wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ridgeblas_python LIBRARY DESTINATION ridgeblas ${wheel})
install(PROGRAMS $<TARGET_FILE:ridgeblas> RENAME $<TARGET_SONAME_FILE_NAME:ridgeblas> DESTINATION ridgeblas/lib ${wheel})
if(TARGET ridgeblas_cuda)
  add_dependencies(ridgeblas_python ridgeblas_cuda)
  install(PROGRAMS $<TARGET_FILE:ridgeblas_cuda> DESTINATION ridgeblas/lib ${wheel})
endif()
set(private ridgeblas_run ridgeblas_whole ridgeblas_whole64)
if(RIDGEBLAS_CLI)
  add_dependencies(ridgeblas_python ridgeblas_cli)
  list(APPEND private ridgeblas_profile ridgeblas_as_intel signal-witness)
  install(TARGETS ridgeblas_cli DESTINATION ridgeblas/bin ${wheel})
  install(PROGRAMS $<TARGET_FILE:ridgeblas_blas> RENAME libblas.so.3 DESTINATION ridgeblas/lib/ridgeblas ${wheel})
endif()
install(TARGETS ${private} DESTINATION ridgeblas/lib/ridgeblas ${wheel})

if(RIDGEBLAS_TESTS)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  set(environment PYTHONPATH=${here} PYTHONPYCACHEPREFIX=${here}/bytecode)
  function(ridgeblas_python_test name label)
    add_test(NAME python.${name} COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider
                                         ${CMAKE_CURRENT_SOURCE_DIR}/tests/test_${name}.py)
    set_tests_properties(python.${name} PROPERTIES LABELS "${label}"
                         ENVIRONMENT "${environment};${ARGN}")
  endfunction()
  foreach(name blas mixed arrays plain package linalg weights)
    ridgeblas_python_test(${name} python)
  endforeach()
  if(RIDGEBLAS_CLI)
    ridgeblas_python_test(accelerate "python;host")
  endif()
  # Here because they need NumPy.
  set(system /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
  foreach(isa IN LISTS isas)
    add_test(NAME lapack.${isa} COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider
                                        ${PROJECT_SOURCE_DIR}/tests/lapack)
    set_tests_properties(lapack.${isa} PROPERTIES LABELS "lapack;host" SKIP_RETURN_CODE 77 ENVIRONMENT
      "${environment};BUILD_DIR=${PROJECT_BINARY_DIR};SYSTEM_LIB_DIR=${system};RIDGEBLAS_ISA=${isa};RIDGEBLAS_MACHINE=cores=8;OPENBLAS_NUM_THREADS=1")
  endforeach()
  # pytest ends with 5 if a whole file is skipped, for want of its package or of a GPU.
  ridgeblas_python_test(torch python)
  ridgeblas_python_test(torch_layers python)
  ridgeblas_python_test(cupy python)
  ridgeblas_python_test(torch_streams python)
  set_tests_properties(python.torch python.torch_layers python.cupy python.torch_streams
                       PROPERTIES SKIP_RETURN_CODE 5)
  if(TARGET ridgeblas_cuda_emulated)
    add_library(emulated_memory MODULE tests/emulated_memory.cpp)
    target_include_directories(emulated_memory PRIVATE ../include ../src ../tests)
    target_link_libraries(emulated_memory PRIVATE ridgeblas_cuda_emulated)
    set_target_properties(emulated_memory PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    ridgeblas_python_test(gpu "python;cuda-emulated"
                          RIDGEBLAS_EMULATED_MEMORY=$<TARGET_FILE:emulated_memory>)
  endif()

  # Here because the manual's examples need everything, this package included.
  if(RIDGEBLAS_CLI AND TARGET ridgeblas_cuda_emulated)
    add_test(NAME docs COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider
                               ${PROJECT_SOURCE_DIR}/tests/docs)
    set_tests_properties(docs PROPERTIES LABELS "examples;host" ENVIRONMENT
                         "${environment};BUILD_DIR=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER}")
  endif()
endif()
