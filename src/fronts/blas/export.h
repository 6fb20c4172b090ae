// What differs between the two libraries: the width of integers, and the names of each routine.
#pragma once

#include <ridgeblas/cblas.h>

namespace ridge::abi {
using Int = CBLAS_INT;
}

#define RIDGE_EXPORT extern "C" __attribute__((visibility("default")))

// ILP64 routines also have suffixed names, which can live in one process with a 32-bit BLAS.
#ifdef RIDGEBLAS_ILP64
#define RIDGE_ALIAS(name, suffix) \
  RIDGE_EXPORT decltype(name) name##suffix __attribute__((alias(#name)));
#else
#define RIDGE_ALIAS(name, suffix)
#endif

// Each begins the definition of a routine; the arguments after its name are its parameters.
#define RIDGE_FORTRAN(Result, name, ...)    \
  RIDGE_EXPORT Result name##_(__VA_ARGS__); \
  RIDGE_ALIAS(name##_, 64_)                 \
  RIDGE_EXPORT Result name##_(__VA_ARGS__)
#define RIDGE_CBLAS(Result, name, ...)           \
  RIDGE_EXPORT Result cblas_##name(__VA_ARGS__); \
  RIDGE_ALIAS(cblas_##name, _64)                 \
  RIDGE_ALIAS(cblas_##name, 64_)                 \
  RIDGE_EXPORT Result cblas_##name(__VA_ARGS__)

// Each expands DEFINE(name, type, ...) under the letters that BLAS gives to those types.
#define RIDGE_REAL(DEFINE, name, ...)               \
  DEFINE(s##name, float __VA_OPT__(, ) __VA_ARGS__) \
  DEFINE(d##name, double __VA_OPT__(, ) __VA_ARGS__)
#define RIDGE_COMPLEX(DEFINE, name, ...)                          \
  DEFINE(c##name, std::complex<float> __VA_OPT__(, ) __VA_ARGS__) \
  DEFINE(z##name, std::complex<double> __VA_OPT__(, ) __VA_ARGS__)
#define RIDGE_ALL(DEFINE, name, ...)    \
  RIDGE_REAL(DEFINE, name, __VA_ARGS__) \
  RIDGE_COMPLEX(DEFINE, name, __VA_ARGS__)
#define RIDGE_NORMS(DEFINE, name)             \
  RIDGE_REAL(DEFINE, name, name)              \
  DEFINE(sc##name, std::complex<float>, name) \
  DEFINE(dz##name, std::complex<double>, name)
