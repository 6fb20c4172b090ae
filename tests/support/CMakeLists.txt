# Cases, references and their checks. They need no GoogleTest, so the Ascend self-test has them too.
# Whoever links them defines what device.h declares.
add_library(ridgeblas_sweeps OBJECT EXCLUDE_FROM_ALL call.cpp cases.cpp guarded.cpp problem.cpp
            reference.cpp routines.cpp shapes.cpp stage.cpp verify.cpp)
target_include_directories(ridgeblas_sweeps PUBLIC .. ../../src)
target_link_libraries(ridgeblas_sweeps PUBLIC ridgeblas)
# Only the loops over elements repay the time that optimising them takes.
target_compile_options(ridgeblas_sweeps PUBLIC -O1 -Wno-psabi)
set_source_files_properties(problem.cpp reference.cpp stage.cpp verify.cpp
                            PROPERTIES COMPILE_OPTIONS -O2)
