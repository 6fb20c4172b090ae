// The C interface. The compiler holds each definition to its declaration in cblas.h.
#include <algorithm>

#include "batch.h"
#include "export.h"
#include "level1.h"
#include "level2.h"
#include "level3.h"
#include "matcopy.h"

namespace ridge::abi {
namespace {

// CBLAS has no complex type: such numbers and arrays go by untyped address.
template <class T>
using Value = std::conditional_t<kComplex<T>, const void*, T>;
template <class T>
using Read = std::conditional_t<kComplex<T>, const void*, const T*>;
template <class T>
using Write = std::conditional_t<kComplex<T>, void*, T*>;

template <class T>
T value(Real<T> number) {
  return number;
}
template <class T>
T value(const void* address) {
  return *static_cast<const T*>(address);
}

// Fortran's letter for an option, or one that fails every check.
constexpr char either(int option, int first, char if_first, char if_second) {
  return option == first ? if_first : option == first + 1 ? if_second : '?';
}
constexpr char letter(CBLAS_LAYOUT layout) { return either(layout, CblasRowMajor, 'R', 'C'); }
constexpr char letter(CBLAS_UPLO uplo) { return either(uplo, CblasUpper, 'U', 'L'); }
constexpr char letter(CBLAS_DIAG diag) { return either(diag, CblasNonUnit, 'N', 'U'); }
constexpr char letter(CBLAS_SIDE side) { return either(side, CblasLeft, 'L', 'R'); }
constexpr char letter(CBLAS_TRANSPOSE op) {
  return op >= CblasNoTrans && op <= CblasConjNoTrans ? "NTCR"[op - CblasNoTrans] : '?';
}

}  // namespace

#define CALL(name) Call("cblas_" #name, letter(layout))

// ---- Level 1 ----

#define COPY(name, T)                                                         \
  RIDGE_CBLAS(void, name, Int n, Read<T> x, Int incx, Write<T> y, Int incy) { \
    map<Formula::copy, T>(n, x, incx, y, incy);                               \
  }
RIDGE_ALL(COPY, copy)

#define SWAP(name, T)                                                          \
  RIDGE_CBLAS(void, name, Int n, Write<T> x, Int incx, Write<T> y, Int incy) { \
    map<Formula::swap, T>(n, x, incx, y, incy);                                \
  }
RIDGE_ALL(SWAP, swap)

#define SCAL(name, T, is_real)                                                            \
  RIDGE_CBLAS(void, name, Int n, Value<RealIf<T, is_real>> alpha, Write<T> x, Int incx) { \
    scal<T>(n, value<RealIf<T, is_real>>(alpha), x, incx);                                \
  }
RIDGE_ALL(SCAL, scal, false)
SCAL(csscal, std::complex<float>, true)
SCAL(zdscal, std::complex<double>, true)

#define AXPY(name, T)                                                                         \
  RIDGE_CBLAS(void, name, Int n, Value<T> alpha, Read<T> x, Int incx, Write<T> y, Int incy) { \
    map<Formula::add, T>(n, x, incx, y, incy, value<T>(alpha));                               \
  }
RIDGE_ALL(AXPY, axpy)

#define AXPBY(name, T)                                                                           \
  RIDGE_CBLAS(void, name, Int n, Value<T> alpha, Read<T> x, Int incx, Value<T> beta, Write<T> y, \
              Int incy) {                                                                        \
    map<Formula::combine, T>(n, x, incx, y, incy, value<T>(alpha), value<T>(beta));              \
  }
RIDGE_ALL(AXPBY, axpby)

#define DOT(name, T)                                                      \
  RIDGE_CBLAS(T, name, Int n, Read<T> x, Int incx, Read<T> y, Int incy) { \
    return dot<T>(false, n, x, incx, y, incy);                            \
  }
RIDGE_REAL(DOT, dot)

#define DOT_SUB(name, T, conjugate)                                                           \
  RIDGE_CBLAS(void, name, Int n, Read<T> x, Int incx, Read<T> y, Int incy, Write<T> result) { \
    *static_cast<job::Returned<T>*>(result) = dot<T>(conjugate, n, x, incx, y, incy);         \
  }
RIDGE_COMPLEX(DOT_SUB, dotu_sub, false)
RIDGE_COMPLEX(DOT_SUB, dotc_sub, true)

RIDGE_CBLAS(double, dsdot, Int n, const float* x, Int incx, const float* y, Int incy) {
  return dsdot(n, x, incx, y, incy);
}
RIDGE_CBLAS(float, sdsdot, Int n, float first, const float* x, Int incx, const float* y, Int incy) {
  return sdsdot(n, first, x, incx, y, incy);
}

#define NORM(name, T, norm) \
  RIDGE_CBLAS(Real<T>, name, Int n, Read<T> x, Int incx) { return norm<T>(n, x, incx); }
RIDGE_NORMS(NORM, nrm2)
RIDGE_NORMS(NORM, asum)

#define CABS1(name, T) \
  RIDGE_CBLAS(T, name, const void* z) { return cabs1<T>(z); }
RIDGE_REAL(CABS1, cabs1)

#define EXTREME(name, T, largest)                                 \
  RIDGE_CBLAS(CBLAS_INDEX, i##name, Int n, Read<T> x, Int incx) { \
    return std::max<Index>(extreme<T>(largest, n, x, incx), 0);   \
  }
RIDGE_ALL(EXTREME, amax, true)
RIDGE_ALL(EXTREME, amin, false)

#define ROT(name, T)                                                                    \
  RIDGE_CBLAS(void, name, Int n, Write<T> x, Int incx, Write<T> y, Int incy, Real<T> c, \
              Real<T> s) {                                                              \
    map<Formula::rotate, T>(n, x, incx, y, incy, c, s);                                 \
  }
RIDGE_REAL(ROT, rot)
ROT(csrot, std::complex<float>)
ROT(zdrot, std::complex<double>)

#define ROTG(name, T)                                                                \
  RIDGE_CBLAS(void, name, Write<T> a, Write<T> b, Write<Real<T>> c, Write<T> s) {    \
    using Typed = std::add_pointer_t<T>;                                             \
    rotg<T>(static_cast<Typed>(a), static_cast<Typed>(b), c, static_cast<Typed>(s)); \
  }
RIDGE_ALL(ROTG, rotg)

#define ROTM(name, T)                                                                         \
  RIDGE_CBLAS(void, name, Int n, Write<T> x, Int incx, Write<T> y, Int incy, Read<T> param) { \
    rotm<T>(n, x, incx, y, incy, param);                                                      \
  }
RIDGE_REAL(ROTM, rotm)

#define ROTMG(name, T)                                                                        \
  RIDGE_CBLAS(void, name, Write<T> d1, Write<T> d2, Write<T> x, Value<T> y, Write<T> param) { \
    rotmg<T>(d1, d2, x, y, param);                                                            \
  }
RIDGE_REAL(ROTMG, rotmg)

// ---- Level 2 ----

#define GEMV(name, T)                                                                            \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op, Int m, Int n, Value<T> alpha, \
              Read<T> a, Int lda, Read<T> x, Int incx, Value<T> beta, Write<T> y, Int incy) {    \
    gemv<T>(CALL(name), letter(op), m, n, value<T>(alpha), a, lda, x, incx, value<T>(beta), y,   \
            incy);                                                                               \
  }
RIDGE_ALL(GEMV, gemv)

#define GBMV(name, T)                                                                             \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op, Int m, Int n, Int kl, Int ku,  \
              Value<T> alpha, Read<T> a, Int lda, Read<T> x, Int incx, Value<T> beta, Write<T> y, \
              Int incy) {                                                                         \
    gbmv<T>(CALL(name), letter(op), m, n, kl, ku, value<T>(alpha), a, lda, x, incx,               \
            value<T>(beta), y, incy);                                                             \
  }
RIDGE_ALL(GBMV, gbmv)

#define SYMV(name, T)                                                                             \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, Int n, Value<T> alpha, Read<T> a, \
              Int lda, Read<T> x, Int incx, Value<T> beta, Write<T> y, Int incy) {                \
    symv<T>(CALL(name), letter(uplo), n, value<T>(alpha), a, Stored::full(lda), x, incx,          \
            value<T>(beta), y, incy);                                                             \
  }
RIDGE_REAL(SYMV, symv)
RIDGE_COMPLEX(SYMV, hemv)

#define SBMV(name, T)                                                                         \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, Int n, Int k, Value<T> alpha, \
              Read<T> a, Int lda, Read<T> x, Int incx, Value<T> beta, Write<T> y, Int incy) { \
    symv<T>(CALL(name), letter(uplo), n, value<T>(alpha), a, Stored::band(k, lda), x, incx,   \
            value<T>(beta), y, incy);                                                         \
  }
RIDGE_REAL(SBMV, sbmv)
RIDGE_COMPLEX(SBMV, hbmv)

#define SPMV(name, T)                                                                             \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, Int n, Value<T> alpha, Read<T> a, \
              Read<T> x, Int incx, Value<T> beta, Write<T> y, Int incy) {                         \
    symv<T>(CALL(name), letter(uplo), n, value<T>(alpha), a, Stored::packed(), x, incx,           \
            value<T>(beta), y, incy);                                                             \
  }
RIDGE_REAL(SPMV, spmv)
RIDGE_COMPLEX(SPMV, hpmv)

#define TRMV(name, T, solves)                                                              \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op,        \
              CBLAS_DIAG diag, Int n, Read<T> a, Int lda, Write<T> x, Int incx) {          \
    triangular_vector<T, solves>(CALL(name), letter(uplo), letter(op), letter(diag), n, a, \
                                 Stored::full(lda), x, incx);                              \
  }
RIDGE_ALL(TRMV, trmv, false)
RIDGE_ALL(TRMV, trsv, true)

#define TBMV(name, T, solves)                                                              \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op,        \
              CBLAS_DIAG diag, Int n, Int k, Read<T> a, Int lda, Write<T> x, Int incx) {   \
    triangular_vector<T, solves>(CALL(name), letter(uplo), letter(op), letter(diag), n, a, \
                                 Stored::band(k, lda), x, incx);                           \
  }
RIDGE_ALL(TBMV, tbmv, false)
RIDGE_ALL(TBMV, tbsv, true)

#define TPMV(name, T, solves)                                                              \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op,        \
              CBLAS_DIAG diag, Int n, Read<T> a, Write<T> x, Int incx) {                   \
    triangular_vector<T, solves>(CALL(name), letter(uplo), letter(op), letter(diag), n, a, \
                                 Stored::packed(), x, incx);                               \
  }
RIDGE_ALL(TPMV, tpmv, false)
RIDGE_ALL(TPMV, tpsv, true)

#define GER(name, T, conjugate)                                                                   \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, Int m, Int n, Value<T> alpha, Read<T> x, Int incx, \
              Read<T> y, Int incy, Write<T> a, Int lda) {                                         \
    ger<T>(CALL(name), conjugate, m, n, value<T>(alpha), x, incx, y, incy, a, lda);               \
  }
RIDGE_REAL(GER, ger, false)
RIDGE_COMPLEX(GER, geru, false)
RIDGE_COMPLEX(GER, gerc, true)

#define SYR(name, T)                                                                         \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, Int n, Value<Real<T>> alpha, \
              Read<T> x, Int incx, Write<T> a, Int lda) {                                    \
    syr<T>(CALL(name), letter(uplo), n, alpha, x, incx, a, Stored::full(lda));               \
  }
RIDGE_REAL(SYR, syr)
RIDGE_COMPLEX(SYR, her)

#define SPR(name, T)                                                                         \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, Int n, Value<Real<T>> alpha, \
              Read<T> x, Int incx, Write<T> a) {                                             \
    syr<T>(CALL(name), letter(uplo), n, alpha, x, incx, a, Stored::packed());                \
  }
RIDGE_REAL(SPR, spr)
RIDGE_COMPLEX(SPR, hpr)

#define SYR2(name, T)                                                                              \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, Int n, Value<T> alpha, Read<T> x,  \
              Int incx, Read<T> y, Int incy, Write<T> a, Int lda) {                                \
    syr2<T>(CALL(name), letter(uplo), n, value<T>(alpha), x, incx, y, incy, a, Stored::full(lda)); \
  }
RIDGE_REAL(SYR2, syr2)
RIDGE_COMPLEX(SYR2, her2)

#define SPR2(name, T)                                                                             \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, Int n, Value<T> alpha, Read<T> x, \
              Int incx, Read<T> y, Int incy, Write<T> a) {                                        \
    syr2<T>(CALL(name), letter(uplo), n, value<T>(alpha), x, incx, y, incy, a, Stored::packed()); \
  }
RIDGE_REAL(SPR2, spr2)
RIDGE_COMPLEX(SPR2, hpr2)

// ---- Level 3 ----

#define GEMM(name, T)                                                                              \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op_a, CBLAS_TRANSPOSE op_b, Int m,  \
              Int n, Int k, Value<T> alpha, Read<T> a, Int lda, Read<T> b, Int ldb, Value<T> beta, \
              Write<T> c, Int ldc) {                                                               \
    gemm<T>(CALL(name), letter(op_a), letter(op_b), m, n, k, value<T>(alpha), a, lda, b, ldb,      \
            value<T>(beta), c, ldc);                                                               \
  }
RIDGE_ALL(GEMM, gemm)

RIDGE_CBLAS(void, sbgemm, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op_a, CBLAS_TRANSPOSE op_b, Int m,
            Int n, Int k, float alpha, const std::uint16_t* a, Int lda, const std::uint16_t* b,
            Int ldb, float beta, float* c, Int ldc) {
  gemm<float, BFloat16>(CALL(sbgemm), letter(op_a), letter(op_b), m, n, k, alpha, a, lda, b, ldb,
                        beta, c, ldc);
}

#define GEMMT(name, T)                                                                            \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op_a,             \
              CBLAS_TRANSPOSE op_b, Int n, Int k, Value<T> alpha, Read<T> a, Int lda, Read<T> b,  \
              Int ldb, Value<T> beta, Write<T> c, Int ldc) {                                      \
    gemmt<T>(CALL(name), letter(uplo), letter(op_a), letter(op_b), n, k, value<T>(alpha), a, lda, \
             b, ldb, value<T>(beta), c, ldc);                                                     \
  }
RIDGE_ALL(GEMMT, gemmtr)
RIDGE_ALL(GEMMT, gemmt)

#define SYMM(name, T, hermitian)                                                                 \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo, Int m, Int n,   \
              Value<T> alpha, Read<T> a, Int lda, Read<T> b, Int ldb, Value<T> beta, Write<T> c, \
              Int ldc) {                                                                         \
    symm<T>(CALL(name), hermitian, letter(side), letter(uplo), m, n, value<T>(alpha), a, lda, b, \
            ldb, value<T>(beta), c, ldc);                                                        \
  }
RIDGE_ALL(SYMM, symm, false)
RIDGE_COMPLEX(SYMM, hemm, true)

#define SYRK(name, T, hermitian)                                                                  \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op, Int n, Int k, \
              Value<RealIf<T, hermitian>> alpha, Read<T> a, Int lda,                              \
              Value<RealIf<T, hermitian>> beta, Write<T> c, Int ldc) {                            \
    syrk<T>(CALL(name), hermitian, letter(uplo), letter(op), n, k, value<T>(alpha), a, lda,       \
            value<T>(beta), c, ldc);                                                              \
  }
RIDGE_ALL(SYRK, syrk, false)
RIDGE_COMPLEX(SYRK, herk, true)

#define SYR2K(name, T, hermitian)                                                                 \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_UPLO uplo, CBLAS_TRANSPOSE op, Int n, Int k, \
              Value<T> alpha, Read<T> a, Int lda, Read<T> b, Int ldb,                             \
              Value<RealIf<T, hermitian>> beta, Write<T> c, Int ldc) {                            \
    syr2k<T>(CALL(name), hermitian, letter(uplo), letter(op), n, k, value<T>(alpha), a, lda, b,   \
             ldb, value<T>(beta), c, ldc);                                                        \
  }
RIDGE_ALL(SYR2K, syr2k, false)
RIDGE_COMPLEX(SYR2K, her2k, true)

#define TRMM(name, T, solves)                                                                      \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_SIDE side, CBLAS_UPLO uplo,                   \
              CBLAS_TRANSPOSE op, CBLAS_DIAG diag, Int m, Int n, Value<T> alpha, Read<T> a,        \
              Int lda, Write<T> b, Int ldb) {                                                      \
    triangular_matrix<T, solves>(CALL(name), letter(side), letter(uplo), letter(op), letter(diag), \
                                 m, n, value<T>(alpha), a, lda, b, ldb);                           \
  }
RIDGE_ALL(TRMM, trmm, false)
RIDGE_ALL(TRMM, trsm, true)

// ---- Batches ----

#define GEMM_BATCH(name, T)                                                                        \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, const CBLAS_TRANSPOSE* op_a,                        \
              const CBLAS_TRANSPOSE* op_b, const Int* m, const Int* n, const Int* k,               \
              Read<T> alpha, Read<T>* a, const Int* lda, Read<T>* b, const Int* ldb, Read<T> beta, \
              Write<T>* c, const Int* ldc, Int groups, const Int* sizes) {                         \
    const auto shapes_of = [&](Index g) {                                                          \
      return GemmShapes<T>(CALL(name), letter(op_a[g]), letter(op_b[g]), m[g], n[g], k[g],         \
                           nullptr, lda[g], nullptr, ldb[g], nullptr, ldc[g]);                     \
    };                                                                                             \
    gemm_grouped<T>(CALL(name), shapes_of, alpha, a, b, beta, c, groups, sizes);                   \
  }
RIDGE_ALL(GEMM_BATCH, gemm_batch)

#define GEMM_STRIDED(name, T)                                                                     \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op_a, CBLAS_TRANSPOSE op_b, Int m, \
              Int n, Int k, Value<T> alpha, Read<T> a, Int lda, Int stride_a, Read<T> b, Int ldb, \
              Int stride_b, Value<T> beta, Write<T> c, Int ldc, Int stride_c, Int count) {        \
    gemm_strided<T>(CALL(name),                                                                   \
                    {CALL(name), letter(op_a), letter(op_b), m, n, k, a, lda, b, ldb, c, ldc},    \
                    value<T>(alpha), value<T>(beta), stride_a, stride_b, stride_c, count);        \
  }
RIDGE_ALL(GEMM_STRIDED, gemm_batch_strided)

// ---- Copies of matrices ----

#define OMATCOPY(name, T)                                                                   \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op, Int rows, Int cols,      \
              Value<T> alpha, Read<T> a, Int lda, Write<T> b, Int ldb) {                    \
    matcopy<T>(CALL(name), false, letter(op), rows, cols, value<T>(alpha), a, lda, b, ldb); \
  }
RIDGE_ALL(OMATCOPY, omatcopy)

#define IMATCOPY(name, T)                                                                  \
  RIDGE_CBLAS(void, name, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE op, Int rows, Int cols,     \
              Value<T> alpha, Write<T> a, Int lda, Int ldb) {                              \
    matcopy<T>(CALL(name), true, letter(op), rows, cols, value<T>(alpha), a, lda, a, ldb); \
  }
RIDGE_ALL(IMATCOPY, imatcopy)

}  // namespace ridge::abi
