// The Fortran interface, in gfortran's convention. The hidden lengths of strings are not declared,
// because C callers leave them out.
#include "fortran.h"

#include "level1.h"
#include "level2.h"
#include "level3.h"
#include "matcopy.h"

namespace ridge::abi {

RIDGE_FORTRAN(Int, lsame, Option a, Option b) {
  return a == b || (capital(a) == capital(b) && capital(a) >= 'A' && capital(a) <= 'Z');
}

// Defines a function, and the subroutine name##sub that stores its result in a last argument.
#define FUNCTION(Result, name, result, ...)                   \
  RIDGE_FORTRAN(Result, name, __VA_ARGS__) { return result; } \
  RIDGE_FORTRAN(void, name##sub, __VA_ARGS__, Write<Result> out) { *out = (result); }

// ---- Level 1 ----

#define COPY(name, T)                                                                       \
  RIDGE_FORTRAN(void, name, Integer n, Read<T> x, Integer incx, Write<T> y, Integer incy) { \
    map<Formula::copy, T>(n, x, incx, y, incy);                                             \
  }
RIDGE_ALL(COPY, copy)

#define SWAP(name, T)                                                                        \
  RIDGE_FORTRAN(void, name, Integer n, Write<T> x, Integer incx, Write<T> y, Integer incy) { \
    map<Formula::swap, T>(n, x, incx, y, incy);                                              \
  }
RIDGE_ALL(SWAP, swap)

#define SCAL(name, T, is_real)                                                      \
  RIDGE_FORTRAN(void, name, Integer n, Value<RealIf<T, is_real>> alpha, Write<T> x, \
                Integer incx) {                                                     \
    scal<T>(n, alpha, x, incx);                                                     \
  }
RIDGE_ALL(SCAL, scal, false)
SCAL(csscal, std::complex<float>, true)
SCAL(zdscal, std::complex<double>, true)

#define AXPY(name, T)                                                                       \
  RIDGE_FORTRAN(void, name, Integer n, Value<T> alpha, Read<T> x, Integer incx, Write<T> y, \
                Integer incy) {                                                             \
    map<Formula::add, T>(n, x, incx, y, incy, alpha);                                       \
  }
RIDGE_ALL(AXPY, axpy)

#define AXPBY(name, T)                                                                         \
  RIDGE_FORTRAN(void, name, Integer n, Value<T> alpha, Read<T> x, Integer incx, Value<T> beta, \
                Write<T> y, Integer incy) {                                                    \
    map<Formula::combine, T>(n, x, incx, y, incy, alpha, beta);                                \
  }
RIDGE_ALL(AXPBY, axpby)

#define DOT(name, T, conjugate)                                                                  \
  FUNCTION(job::Returned<T>, name, dot<T>(conjugate, n, x, incx, y, incy), Integer n, Read<T> x, \
           Integer incx, Read<T> y, Integer incy)
RIDGE_REAL(DOT, dot, false)
RIDGE_COMPLEX(DOT, dotu, false)
RIDGE_COMPLEX(DOT, dotc, true)
FUNCTION(double, dsdot, dsdot(n, x, incx, y, incy), Integer n, Read<float> x, Integer incx,
         Read<float> y, Integer incy)
FUNCTION(float, sdsdot, sdsdot(n, first, x, incx, y, incy), Integer n, Value<float> first,
         Read<float> x, Integer incx, Read<float> y, Integer incy)

#define NORM(name, T, norm) \
  FUNCTION(Real<T>, name, norm<T>(n, x, incx), Integer n, Read<T> x, Integer incx)
RIDGE_NORMS(NORM, nrm2)
RIDGE_NORMS(NORM, asum)

#define CABS1(name, T) FUNCTION(T, name, cabs1<T>(z), Read<T> z)
RIDGE_REAL(CABS1, cabs1)

#define EXTREME(name, T, largest)                                   \
  RIDGE_FORTRAN(Int, i##name, Integer n, Read<T> x, Integer incx) { \
    return static_cast<Int>(extreme<T>(largest, n, x, incx) + 1);   \
  }
RIDGE_ALL(EXTREME, amax, true)
RIDGE_ALL(EXTREME, amin, false)

#define AMAXSUB(name, T)                                                             \
  RIDGE_FORTRAN(void, i##name, Integer n, Read<T> x, Integer incx, Write<Int> out) { \
    *out = static_cast<Int>(extreme<T>(true, n, x, incx) + 1);                       \
  }
RIDGE_ALL(AMAXSUB, amaxsub)

#define ROT(name, T)                                                                       \
  RIDGE_FORTRAN(void, name, Integer n, Write<T> x, Integer incx, Write<T> y, Integer incy, \
                Value<Real<T>> c, Value<Real<T>> s) {                                      \
    map<Formula::rotate, T>(n, x, incx, y, incy, c, s);                                    \
  }
RIDGE_REAL(ROT, rot)
ROT(csrot, std::complex<float>)
ROT(zdrot, std::complex<double>)

#define ROTG(name, T)                                                               \
  RIDGE_FORTRAN(void, name, Write<T> a, Write<T> b, Write<Real<T>> c, Write<T> s) { \
    rotg<T>(a, b, c, s);                                                            \
  }
RIDGE_ALL(ROTG, rotg)

#define ROTM(name, T)                                                                      \
  RIDGE_FORTRAN(void, name, Integer n, Write<T> x, Integer incx, Write<T> y, Integer incy, \
                Read<T> param) {                                                           \
    rotm<T>(n, x, incx, y, incy, param);                                                   \
  }
RIDGE_REAL(ROTM, rotm)

#define ROTMG(name, T)                                                                          \
  RIDGE_FORTRAN(void, name, Write<T> d1, Write<T> d2, Write<T> x, Value<T> y, Write<T> param) { \
    rotmg<T>(d1, d2, x, y, param);                                                              \
  }
RIDGE_REAL(ROTMG, rotmg)

// ---- Level 2 ----

#define GEMV(name, T)                                                                            \
  RIDGE_FORTRAN(void, name, Option op, Integer m, Integer n, Value<T> alpha, Read<T> a,          \
                Integer lda, Read<T> x, Integer incx, Value<T> beta, Write<T> y, Integer incy) { \
    gemv<T>(Call(#name), capital(op), m, n, alpha, a, lda, x, incx, beta, y, incy);              \
  }
RIDGE_ALL(GEMV, gemv)

#define GBMV(name, T)                                                                           \
  RIDGE_FORTRAN(void, name, Option op, Integer m, Integer n, Integer kl, Integer ku,            \
                Value<T> alpha, Read<T> a, Integer lda, Read<T> x, Integer incx, Value<T> beta, \
                Write<T> y, Integer incy) {                                                     \
    gbmv<T>(Call(#name), capital(op), m, n, kl, ku, alpha, a, lda, x, incx, beta, y, incy);     \
  }
RIDGE_ALL(GBMV, gbmv)

#define SYMV(name, T)                                                                            \
  RIDGE_FORTRAN(void, name, Option uplo, Integer n, Value<T> alpha, Read<T> a, Integer lda,      \
                Read<T> x, Integer incx, Value<T> beta, Write<T> y, Integer incy) {              \
    symv<T>(Call(#name), capital(uplo), n, alpha, a, Stored::full(lda), x, incx, beta, y, incy); \
  }
RIDGE_REAL(SYMV, symv)
RIDGE_COMPLEX(SYMV, hemv)

#define SBMV(name, T)                                                                            \
  RIDGE_FORTRAN(void, name, Option uplo, Integer n, Integer k, Value<T> alpha, Read<T> a,        \
                Integer lda, Read<T> x, Integer incx, Value<T> beta, Write<T> y, Integer incy) { \
    symv<T>(Call(#name), capital(uplo), n, alpha, a, Stored::band(k, lda), x, incx, beta, y,     \
            incy);                                                                               \
  }
RIDGE_REAL(SBMV, sbmv)
RIDGE_COMPLEX(SBMV, hbmv)

#define SPMV(name, T)                                                                           \
  RIDGE_FORTRAN(void, name, Option uplo, Integer n, Value<T> alpha, Read<T> a, Read<T> x,       \
                Integer incx, Value<T> beta, Write<T> y, Integer incy) {                        \
    symv<T>(Call(#name), capital(uplo), n, alpha, a, Stored::packed(), x, incx, beta, y, incy); \
  }
RIDGE_REAL(SPMV, spmv)
RIDGE_COMPLEX(SPMV, hpmv)

#define TRMV(name, T, solves)                                                                  \
  RIDGE_FORTRAN(void, name, Option uplo, Option op, Option diag, Integer n, Read<T> a,         \
                Integer lda, Write<T> x, Integer incx) {                                       \
    triangular_vector<T, solves>(Call(#name), capital(uplo), capital(op), capital(diag), n, a, \
                                 Stored::full(lda), x, incx);                                  \
  }
RIDGE_ALL(TRMV, trmv, false)
RIDGE_ALL(TRMV, trsv, true)

#define TBMV(name, T, solves)                                                                     \
  RIDGE_FORTRAN(void, name, Option uplo, Option op, Option diag, Integer n, Integer k, Read<T> a, \
                Integer lda, Write<T> x, Integer incx) {                                          \
    triangular_vector<T, solves>(Call(#name), capital(uplo), capital(op), capital(diag), n, a,    \
                                 Stored::band(k, lda), x, incx);                                  \
  }
RIDGE_ALL(TBMV, tbmv, false)
RIDGE_ALL(TBMV, tbsv, true)

#define TPMV(name, T, solves)                                                                      \
  RIDGE_FORTRAN(void, name, Option uplo, Option op, Option diag, Integer n, Read<T> a, Write<T> x, \
                Integer incx) {                                                                    \
    triangular_vector<T, solves>(Call(#name), capital(uplo), capital(op), capital(diag), n, a,     \
                                 Stored::packed(), x, incx);                                       \
  }
RIDGE_ALL(TPMV, tpmv, false)
RIDGE_ALL(TPMV, tpsv, true)

#define GER(name, T, conjugate)                                                            \
  RIDGE_FORTRAN(void, name, Integer m, Integer n, Value<T> alpha, Read<T> x, Integer incx, \
                Read<T> y, Integer incy, Write<T> a, Integer lda) {                        \
    ger<T>(Call(#name), conjugate, m, n, alpha, x, incx, y, incy, a, lda);                 \
  }
RIDGE_REAL(GER, ger, false)
RIDGE_COMPLEX(GER, geru, false)
RIDGE_COMPLEX(GER, gerc, true)

#define SYR(name, T)                                                                               \
  RIDGE_FORTRAN(void, name, Option uplo, Integer n, Value<Real<T>> alpha, Read<T> x, Integer incx, \
                Write<T> a, Integer lda) {                                                         \
    syr<T>(Call(#name), capital(uplo), n, alpha, x, incx, a, Stored::full(lda));                   \
  }
RIDGE_REAL(SYR, syr)
RIDGE_COMPLEX(SYR, her)

#define SPR(name, T)                                                                               \
  RIDGE_FORTRAN(void, name, Option uplo, Integer n, Value<Real<T>> alpha, Read<T> x, Integer incx, \
                Write<T> a) {                                                                      \
    syr<T>(Call(#name), capital(uplo), n, alpha, x, incx, a, Stored::packed());                    \
  }
RIDGE_REAL(SPR, spr)
RIDGE_COMPLEX(SPR, hpr)

#define SYR2(name, T)                                                                        \
  RIDGE_FORTRAN(void, name, Option uplo, Integer n, Value<T> alpha, Read<T> x, Integer incx, \
                Read<T> y, Integer incy, Write<T> a, Integer lda) {                          \
    syr2<T>(Call(#name), capital(uplo), n, alpha, x, incx, y, incy, a, Stored::full(lda));   \
  }
RIDGE_REAL(SYR2, syr2)
RIDGE_COMPLEX(SYR2, her2)

#define SPR2(name, T)                                                                        \
  RIDGE_FORTRAN(void, name, Option uplo, Integer n, Value<T> alpha, Read<T> x, Integer incx, \
                Read<T> y, Integer incy, Write<T> a) {                                       \
    syr2<T>(Call(#name), capital(uplo), n, alpha, x, incx, y, incy, a, Stored::packed());    \
  }
RIDGE_REAL(SPR2, spr2)
RIDGE_COMPLEX(SPR2, hpr2)

// ---- Level 3 ----

#define GEMM(name, T)                                                                           \
  RIDGE_FORTRAN(void, name, Option op_a, Option op_b, Integer m, Integer n, Integer k,          \
                Value<T> alpha, Read<T> a, Integer lda, Read<T> b, Integer ldb, Value<T> beta,  \
                Write<T> c, Integer ldc) {                                                      \
    gemm<T>(Call(#name), capital(op_a), capital(op_b), m, n, k, alpha, a, lda, b, ldb, beta, c, \
            ldc);                                                                               \
  }
RIDGE_ALL(GEMM, gemm)

RIDGE_FORTRAN(void, sbgemm, Option op_a, Option op_b, Integer m, Integer n, Integer k,
              Value<float> alpha, Read<BFloat16> a, Integer lda, Read<BFloat16> b, Integer ldb,
              Value<float> beta, Write<float> c, Integer ldc) {
  gemm<float, BFloat16>(Call("sbgemm"), capital(op_a), capital(op_b), m, n, k, alpha, a, lda, b,
                        ldb, beta, c, ldc);
}

#define GEMMT(name, T)                                                                         \
  RIDGE_FORTRAN(void, name, Option uplo, Option op_a, Option op_b, Integer n, Integer k,       \
                Value<T> alpha, Read<T> a, Integer lda, Read<T> b, Integer ldb, Value<T> beta, \
                Write<T> c, Integer ldc) {                                                     \
    gemmt<T>(Call(#name), capital(uplo), capital(op_a), capital(op_b), n, k, alpha, a, lda, b, \
             ldb, beta, c, ldc);                                                               \
  }
RIDGE_ALL(GEMMT, gemmtr)
RIDGE_ALL(GEMMT, gemmt)

#define SYMM(name, T, hermitian)                                                               \
  RIDGE_FORTRAN(void, name, Option side, Option uplo, Integer m, Integer n, Value<T> alpha,    \
                Read<T> a, Integer lda, Read<T> b, Integer ldb, Value<T> beta, Write<T> c,     \
                Integer ldc) {                                                                 \
    symm<T>(Call(#name), hermitian, capital(side), capital(uplo), m, n, alpha, a, lda, b, ldb, \
            beta, c, ldc);                                                                     \
  }
RIDGE_ALL(SYMM, symm, false)
RIDGE_COMPLEX(SYMM, hemm, true)

#define SYRK(name, T, hermitian)                                                              \
  RIDGE_FORTRAN(void, name, Option uplo, Option op, Integer n, Integer k,                     \
                Value<RealIf<T, hermitian>> alpha, Read<T> a, Integer lda,                    \
                Value<RealIf<T, hermitian>> beta, Write<T> c, Integer ldc) {                  \
    syrk<T>(Call(#name), hermitian, capital(uplo), capital(op), n, k, alpha, a, lda, beta, c, \
            ldc);                                                                             \
  }
RIDGE_ALL(SYRK, syrk, false)
RIDGE_COMPLEX(SYRK, herk, true)

#define SYR2K(name, T, hermitian)                                                                 \
  RIDGE_FORTRAN(void, name, Option uplo, Option op, Integer n, Integer k, Value<T> alpha,         \
                Read<T> a, Integer lda, Read<T> b, Integer ldb, Value<RealIf<T, hermitian>> beta, \
                Write<T> c, Integer ldc) {                                                        \
    syr2k<T>(Call(#name), hermitian, capital(uplo), capital(op), n, k, alpha, a, lda, b, ldb,     \
             beta, c, ldc);                                                                       \
  }
RIDGE_ALL(SYR2K, syr2k, false)
RIDGE_COMPLEX(SYR2K, her2k, true)

#define TRMM(name, T, solves)                                                                 \
  RIDGE_FORTRAN(void, name, Option side, Option uplo, Option op, Option diag, Integer m,      \
                Integer n, Value<T> alpha, Read<T> a, Integer lda, Write<T> b, Integer ldb) { \
    triangular_matrix<T, solves>(Call(#name), capital(side), capital(uplo), capital(op),      \
                                 capital(diag), m, n, alpha, a, lda, b, ldb);                 \
  }
RIDGE_ALL(TRMM, trmm, false)
RIDGE_ALL(TRMM, trsm, true)

// ---- Copies of matrices ----

#define OMATCOPY(name, T)                                                                         \
  RIDGE_FORTRAN(void, name, Option layout, Option op, Integer rows, Integer cols, Value<T> alpha, \
                Read<T> a, Integer lda, Write<T> b, Integer ldb) {                                \
    matcopy<T>(Call(#name, capital(layout)), false, capital(op), rows, cols, alpha, a, lda, b,    \
               ldb);                                                                              \
  }
RIDGE_ALL(OMATCOPY, omatcopy)

#define IMATCOPY(name, T)                                                                         \
  RIDGE_FORTRAN(void, name, Option layout, Option op, Integer rows, Integer cols, Value<T> alpha, \
                Write<T> a, Integer lda, Integer ldb) {                                           \
    matcopy<T>(Call(#name, capital(layout)), true, capital(op), rows, cols, alpha, a, lda, a,     \
               ldb);                                                                              \
  }
RIDGE_ALL(IMATCOPY, imatcopy)

}  // namespace ridge::abi
