include(FetchContent)

# Uses the system's package `name` if there is one, and otherwise fetches `tag` of `repository`.
macro(ridgeblas_dependency name repository tag)
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ON SYSTEM FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(${name})
endmacro()
