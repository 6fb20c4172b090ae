// Level 2, and its batches.
#include <ridge/batched.h>
#include <ridge/elementwise.h>
#include <ridge/level1.h>
#include <ridge/level2.h>

#include "fronts/aclblas/call.h"
#include "fronts/aclblas/types.h"
#include "ops/check.h"

using namespace ridge;
using namespace ridge::acl;

namespace {

// One triangle in band storage.
auto band_at(Named<const float*> data, Index order, Number width, Number ld) {
  matrix_shape<float>(at_least(width, 0) + 1, order, ld);
  return placed(data, banded(data.value, order, width.value, ld.value));
}

template <class A>
void multiply(const Stream& on, const float* alpha, const A& a, const float* x, int incx,
              const float* beta, float* y, int incy) {
  const auto by = factor(on, ARG(alpha));
  const auto from = vector_at(ARG(x), a.cols(), ARG(incx));
  const auto to = vector_at(ARG(y), a.rows(), ARG(incy));
  if constexpr (std::same_as<A, Symmetric<const float>>) {
    symv(on, by, a, from, factor(on, ARG(beta)), to);
  } else {
    gemv(on, by, a, from, factor(on, ARG(beta)), to);
  }
}

// The shapes and factors of a batched gemv, whose operands are views of floats whatever their type.
struct Gemvs {
  Gemvs(const Stream& on, aclblasOperation_t trans, int m, int n, const float* alpha, int lda,
        int incx, const float* beta, int incy)
      : on(on),
        alpha(factor(on, ARG(alpha))),
        beta(factor(on, ARG(beta))),
        stored(matrix_shape<const float>(m, n, ARG(lda))),
        a(trans == ACLBLAS_OP_N ? stored : transposed(stored)),
        x(vector_shape<const float>(a.cols(), ARG(incx))),
        y(vector_shape<float>(a.rows(), ARG(incy))) {}

  void run(aclDataType in, const Batch<Matrix<const float>>& all_a,
           const Batch<Vector<const float>>& all_x, aclDataType out,
           const Batch<Vector<float>>& all_y) const {
    if (in == ACL_FLOAT) return gemv(on.checked(), alpha, all_a, all_x, beta, all_y);
    // To matmul a vector is a row, so this is y^T = x^T A^T.
    MatrixIn right = typed(in, all_a);
    right.elements.form.transposed = !right.elements.form.transposed;
    matmul(on.checked(), typed(in, all_x), right, typed(out, all_y),
           {.alpha = alpha, .beta = beta, .c = typed(out, all_y)});
  }

  const Stream& on;
  Factor<float> alpha;
  Factor<float> beta;
  Matrix<const float> stored;
  Matrix<const float> a;
  Vector<const float> x;
  Vector<float> y;
};

Status gemv_by_pointers(aclblasHandle_t handle, aclDataType in, aclDataType out,
                        aclblasOperation_t trans, int m, int n, const float* alpha,
                        const void* Aarray, int lda, const void* xarray, int incx,
                        const float* beta, const void* yarray, int incy, int batchCount,
                        const char* function = __builtin_FUNCTION()) {
  const auto body = [&](const Stream& on) {
    for (const Number size : {ARG(m), ARG(n), ARG(batchCount)}) at_least(size, 1);
    const Gemvs all(on, trans, m, n, alpha, lda, incx, beta, incy);
    const bool is_read = !is_known_zero(all.alpha);
    const auto a = batch_at(as<void*>(ARG(Aarray)), batchCount, all.a, is_read);
    const auto x = batch_at(as<void*>(ARG(xarray)), batchCount, all.x, is_read);
    const auto y = batch_at(as<void*>(ARG(yarray)), batchCount, all.y);
    require_n_or_t(ARG(trans));
    all.run(in, a, x, out, y);
  };
  return call(handle, body, function);
}

Status gemv_by_strides(aclblasHandle_t handle, aclDataType in, aclDataType out,
                       aclblasOperation_t trans, int m, int n, const float* alpha, const void* A,
                       int lda, Index strideA, const void* x, int incx, Index stridex,
                       const float* beta, void* y, int incy, Index stridey, int batchCount,
                       const char* function = __builtin_FUNCTION()) {
  const auto body = [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n), ARG(batchCount))) return;
    transposes(ARG(trans), kInvalidEnum);
    const Gemvs all(on, trans, m, n, alpha, lda, incx, beta, incy);
    const auto spaced = [&](const auto& first, Number stride) {
      require_span(stride, batchCount, sizeof(float));
      return batch(first, batchCount, at_least(stride, 1));
    };
    all.run(in, spaced(placed(as<float>(ARG(A)), all.a), ARG(strideA)),
            spaced(vector_at(as<float>(ARG(x)), all.x.size(), ARG(incx)), ARG(stridex)), out,
            spaced(vector_at(as<float>(ARG(y)), all.y.size(), ARG(incy)), ARG(stridey)));
  };
  return call(handle, body, function);
}

// The elements of x from `begin`.
template <class T>
Vector<T> part(const Vector<T>& x, Index begin, Index size) {
  const Index lowest = x.stride() > 0 ? begin : x.size() - begin - size;
  return vector(x.data() + lowest * std::abs(x.stride()), size, x.stride());
}

// These two look at their options even before the handle.
template <class Body>
Status legacy_product(aclblasHandle_t handle, aclblasFillMode uplo, aclblasOperation trans,
                      aclblasDiagType diag, Index n, const float* x, float* y, Index incx,
                      const Body& body, const char* function = __builtin_FUNCTION()) {
  const auto checked = [&] {
    uplo_of(ARG(uplo));
    transposes(ARG(trans));
    diag_of(ARG(diag));
    const Stream& on = stream_of(handle);
    if (n > 0) body(on, vector_at(ARG(x), n, ARG(incx)), vector_at(ARG(y), n, ARG(incx)));
  };
  return guarded(checked, function);
}

}  // namespace

Status aclblasSgemv(aclblasHandle_t handle, aclblasOperation_t trans, int m, int n,
                    const float* alpha, const float* A, int lda, const float* x, int incx,
                    const float* beta, float* y, int incy) {
  return call(handle, [&](const Stream& on) {
    require_sizes(ARG(m), ARG(n));
    multiply(on, alpha, op(ARG(trans), matrix_at(ARG(A), m, n, ARG(lda))), x, incx, beta, y, incy);
  });
}

Status aclblasSgbmv(aclblasHandle_t handle, aclblasOperation_t trans, int m, int n, int kl, int ku,
                    const float* alpha, const float* A, int lda, const float* x, int incx,
                    const float* beta, float* y, int incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n))) return;
    matrix_at(ARG(A), at_least(ARG(kl), 0) + at_least(ARG(ku), 0) + 1, n, ARG(lda));
    multiply(on, alpha, op(ARG(trans), banded(A, m, n, kl, ku, lda)), x, incx, beta, y, incy);
  });
}

Status aclblasSsymv(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, const float* alpha,
                    const float* A, int lda, const float* x, int incx, const float* beta, float* y,
                    int incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    const auto a = symmetric(matrix_at(ARG(A), n, n, ARG(lda)), uplo_of(ARG(uplo)));
    multiply(on, alpha, a, x, incx, beta, y, incy);
  });
}

Status aclblasSsbmv(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, int k,
                    const float* alpha, const float* A, int lda, const float* x, int incx,
                    const float* beta, float* y, int incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    const auto a = symmetric(band_at(ARG(A), n, ARG(k), ARG(lda)), uplo_of(ARG(uplo)));
    multiply(on, alpha, a, x, incx, beta, y, incy);
  });
}

Status aclblasSspmv(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, const float* alpha,
                    const float* AP, const float* x, int incx, const float* beta, float* y,
                    int incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    const auto a = symmetric(packed_at(ARG(AP), ARG(n)), uplo_of(ARG(uplo)));
    multiply(on, alpha, a, x, incx, beta, y, incy);
  });
}

Status aclblasStrmv(aclblasHandle_t handle, aclblasFillMode_t uplo, aclblasOperation_t trans,
                    aclblasDiagType_t diag, int n, const float* A, int lda, float* x, int incx) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    trmv(on, triangle(uplo, trans, diag, matrix_at(ARG(A), n, n, ARG(lda))),
         vector_at(ARG(x), n, ARG(incx)));
  });
}

Status aclblasStbmv(aclblasHandle_t handle, aclblasFillMode_t uplo, aclblasOperation_t trans,
                    aclblasDiagType_t diag, int n, int k, const float* A, int lda, float* x,
                    int incx) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    trmv(on, triangle(uplo, trans, diag, band_at(ARG(A), n, ARG(k), ARG(lda))),
         vector_at(ARG(x), n, ARG(incx)));
  });
}

Status aclblasStpmv(aclblasHandle_t handle, aclblasFillMode_t uplo, aclblasOperation_t trans,
                    aclblasDiagType_t diag, int n, const float* AP, float* x, int incx) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    trmv(on, triangle(uplo, trans, diag, packed_at(ARG(AP), ARG(n))),
         vector_at(ARG(x), n, ARG(incx)));
  });
}

Status aclblasStrsv(aclblasHandle_t handle, aclblasFillMode_t uplo, aclblasOperation_t trans,
                    aclblasDiagType_t diag, int n, const float* A, int lda, float* x, int incx) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    trsv(on, triangle(uplo, trans, diag, matrix_at(ARG(A), n, n, ARG(lda))),
         vector_at(ARG(x), n, ARG(incx)));
  });
}

Status aclblasStbsv(aclblasHandle_t handle, aclblasFillMode_t uplo, aclblasOperation_t trans,
                    aclblasDiagType_t diag, int n, int k, const float* A, int lda, float* x,
                    int incx) {
  return call(handle, [&](const Stream& on) {
    require_sizes(ARG(n));
    trsv(on, triangle(uplo, trans, diag, band_at(ARG(A), n, ARG(k), ARG(lda))),
         vector_at(ARG(x), n, ARG(incx)));
  });
}

Status aclblasStpsv(aclblasHandle_t handle, aclblasFillMode_t uplo, aclblasOperation_t trans,
                    aclblasDiagType_t diag, int n, const float* AP, float* x, int incx) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    trsv(on, triangle(uplo, trans, diag, packed_at(ARG(AP), ARG(n))),
         vector_at(ARG(x), n, ARG(incx)));
  });
}

Status aclblasSger(aclblasHandle_t handle, int m, int n, const float* alpha, const float* x,
                   int incx, const float* y, int incy, float* A, int lda) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n))) return;
    ger(on, factor(on, ARG(alpha)), vector_at(ARG(x), m, ARG(incx)),
        vector_at(ARG(y), n, ARG(incy)), matrix_at(ARG(A), m, n, ARG(lda)));
  });
}

Status aclblasSsyr(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, const float* alpha,
                   const float* x, int incx, float* A, int lda) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    syr(on, factor(on, ARG(alpha)), vector_at(ARG(x), n, ARG(incx)),
        symmetric(matrix_at(ARG(A), n, n, ARG(lda)), uplo_of(ARG(uplo))));
  });
}

Status aclblasSsyr2(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, const float* alpha,
                    const float* x, int incx, const float* y, int incy, float* A, int lda) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    syr2(on, factor(on, ARG(alpha)), vector_at(ARG(x), n, ARG(incx)),
         vector_at(ARG(y), n, ARG(incy)),
         symmetric(matrix_at(ARG(A), n, n, ARG(lda)), uplo_of(ARG(uplo))));
  });
}

Status aclblasSspr(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, const float* alpha,
                   const float* x, int incx, float* ap) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    syr(on, factor(on, ARG(alpha)), vector_at(ARG(x), n, ARG(incx)),
        symmetric(packed_at(ARG(ap), ARG(n)), uplo_of(ARG(uplo))));
  });
}

Status aclblasSspr2(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, const float* alpha,
                    const float* x, int incx, const float* y, int incy, float* ap) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    syr2(on, factor(on, ARG(alpha)), vector_at(ARG(x), n, ARG(incx)),
         vector_at(ARG(y), n, ARG(incy)),
         symmetric(packed_at(ARG(ap), ARG(n)), uplo_of(ARG(uplo))));
  });
}

Status aclblasStpttr(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, const float* AP,
                     float* A, int lda) {
  return call(handle, kNotInitialized, [&](const Stream& on) {
    const Uplo half = uplo_of(ARG(uplo));
    if (is_empty(ARG(n))) return;
    copy(on, half, packed_at(ARG(AP), ARG(n)), matrix_at(ARG(A), n, n, ARG(lda)));
  });
}

Status aclblasStrttp(aclblasHandle_t handle, aclblasFillMode_t uplo, int n, const float* A, int lda,
                     float* AP) {
  return call(handle, kNotInitialized, [&](const Stream& on) {
    const Uplo half = uplo_of(ARG(uplo));
    if (is_empty(ARG(n))) return;
    copy(on, half, matrix_at(ARG(A), n, n, ARG(lda)), packed_at(ARG(AP), ARG(n)));
  });
}

#define RIDGE_GEMV_BATCHES(letters, In, in, Out, out)                                              \
  Status aclblas##letters##gemvBatched(                                                            \
      aclblasHandle_t handle, aclblasOperation_t trans, int m, int n, const float* alpha,          \
      const In* const Aarray[], int lda, const In* const xarray[], int incx, const float* beta,    \
      Out* const yarray[], int incy, int batchCount) {                                             \
    return gemv_by_pointers(handle, in, out, trans, m, n, alpha, Aarray, lda, xarray, incx, beta,  \
                            yarray, incy, batchCount);                                             \
  }                                                                                                \
  Status aclblas##letters##gemvStridedBatched(                                                     \
      aclblasHandle_t handle, aclblasOperation_t trans, int m, int n, const float* alpha,          \
      const In* A, int lda, int64_t strideA, const In* x, int incx, int64_t stridex,               \
      const float* beta, Out* y, int incy, int64_t stridey, int batchCount) {                      \
    return gemv_by_strides(handle, in, out, trans, m, n, alpha, A, lda, strideA, x, incx, stridex, \
                           beta, y, incy, stridey, batchCount);                                    \
  }
// NOLINTBEGIN(bugprone-multi-level-implicit-pointer-conversion): the types go on as data.
RIDGE_GEMV_BATCHES(S, float, ACL_FLOAT, float, ACL_FLOAT)
RIDGE_GEMV_BATCHES(HSH, uint16_t, ACL_FLOAT16, uint16_t, ACL_FLOAT16)
RIDGE_GEMV_BATCHES(HSS, uint16_t, ACL_FLOAT16, float, ACL_FLOAT)
RIDGE_GEMV_BATCHES(TST, uint16_t, ACL_BF16, uint16_t, ACL_BF16)
RIDGE_GEMV_BATCHES(TSS, uint16_t, ACL_BF16, float, ACL_FLOAT)
// NOLINTEND(bugprone-multi-level-implicit-pointer-conversion)

Status aclblasCgemv(aclblasHandle_t handle, aclblasOperation_t trans, int64_t m, int64_t n,
                    aclblasComplex alpha, aclblasComplex* A, int64_t lda, aclblasComplex* x,
                    int64_t incx, aclblasComplex beta, aclblasComplex* y, int64_t incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n))) return;
    const auto a = op(ARG(trans), matrix_at(as<Complex>(ARG(A)), m, n, ARG(lda)));
    gemv(on, complex_of(alpha), a, vector_at(as<Complex>(ARG(x)), a.cols(), ARG(incx)),
         complex_of(beta), vector_at(as<Complex>(ARG(y)), a.rows(), ARG(incy)));
  });
}

Status aclblasCtrmv(aclblasHandle_t handle, aclblasFillMode_t uplo, aclblasOperation_t trans,
                    aclblasDiagType_t diag, int64_t n, aclblasComplex* A, int64_t lda,
                    aclblasComplex* x, int64_t incx) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    trmv(on, triangle(uplo, trans, diag, matrix_at(as<Complex>(ARG(A)), n, n, ARG(lda))),
         vector_at(as<Complex>(ARG(x)), n, ARG(incx)));
  });
}

Status aclblasCgerc(aclblasHandle_t handle, int64_t m, int64_t n, aclblasComplex alpha,
                    aclblasComplex* x, int64_t incx, aclblasComplex* y, int64_t incy,
                    aclblasComplex* A, int64_t lda) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n))) return;
    ger(on, complex_of(alpha), vector_at(as<Complex>(ARG(x)), m, ARG(incx)),
        conjugated(vector_at(as<Complex>(ARG(y)), n, ARG(incy))),
        row_major_at(as<Complex>(ARG(A)), m, n, ARG(lda)));
  });
}

Status aclblasCgemvBatched(aclblasHandle_t handle, aclblasOperation_t trans, int64_t m, int64_t n,
                           aclblasComplex alpha, aclblasComplex* A, int64_t lda, aclblasComplex* x,
                           int64_t incx, aclblasComplex beta, aclblasComplex* y, int64_t incy,
                           int64_t batchCount) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n), ARG(batchCount))) return;
    const auto a = op(ARG(trans), row_major_at(as<Complex>(ARG(A)), m, n, ARG(lda)));
    const auto one_after_another = [&](const auto& first, Index stride) {
      require_span(ARG(batchCount), stride, sizeof(Complex));
      return batch(first, batchCount, stride);
    };
    const auto vectors = [&](Named<aclblasComplex*> data, Index size, Number inc) {
      const auto first = vector_at(as<Complex>(data), size, inc);
      return one_after_another(first, size * std::abs(inc.value));
    };
    gemv(on.checked(), complex_of(alpha), one_after_another(a, m * lda),
         vectors(ARG(x), a.cols(), ARG(incx)), complex_of(beta),
         vectors(ARG(y), a.rows(), ARG(incy)));
  });
}

Status aclblasSpmv(aclblasHandle_t handle, const float* aPacked, const float* x, const float* y,
                   float* z, float alpha, float beta, int64_t n, int64_t incx, int64_t incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    const auto a = symmetric(packed_at(ARG(aPacked), ARG(n)), Uplo::upper);
    const auto from = vector_at(ARG(x), n, ARG(incx));
    const auto added = vector_at(ARG(y), n, ARG(incy));
    const auto to = vector_at(ARG(z), n, ARG(incy));
    if (alpha != 0) detail::require_apart({"z", to}, {{"aPacked", a}, {"x", from}});
    if (beta != 0 && y != z) copy(on, added, to);
    symv(on, alpha, a, from, beta, to);
  });
}

Status aclblasStpmv_legacy(aclblasHandle_t handle, aclblasFillMode uplo, aclblasOperation trans,
                           aclblasDiagType diag, int64_t n, const float* aPacked, const float* x,
                           float* y, int64_t incx) {
  const auto body = [&](const Stream& on, const Vector<const float>& from,
                        const Vector<float>& to) {
    // A lower triangle that is packed by rows is the transpose of an upper one.
    const auto upper = triangle(ACLBLAS_UPPER, trans, diag, packed_at(ARG(aPacked), ARG(n)));
    detail::require_apart({"y", to}, {{"aPacked", upper}});
    if (x != y) copy(on, from, to);
    trmv(on, uplo == ACLBLAS_UPPER ? upper : transposed(upper), to);
  };
  return legacy_product(handle, uplo, trans, diag, n, x, y, incx, body);
}

// Each diagonal is contiguous, and so is a band matrix of its own.
Status aclblasStbmv_legacy(aclblasHandle_t handle, aclblasFillMode uplo, aclblasOperation trans,
                           aclblasDiagType diag, const float* a, int64_t lda, const float* x,
                           float* y, int64_t n, int64_t k, int64_t incx) {
  const auto body = [&](const Stream& on, const Vector<const float>& from,
                        const Vector<float>& to) {
    matrix_at(ARG(a), n, std::min(at_least(ARG(k), 0), INT64_MAX - 1) + 1, ARG(lda));
    const auto diagonal = [&](Index d) {
      return uplo == ACLBLAS_LOWER ? a + d * lda : a + (k - d) * lda + d;
    };
    const Index first = diag == ACLBLAS_UNIT ? 1 : 0;
    const Index last = std::min(k, n - 1);
    detail::require_apart({"y", to}, {{"x", from}});
    for (Index d = first; d <= last; ++d) {
      detail::require_apart({"y", to}, {{"a", vector(diagonal(d), n - d)}});
    }
    const bool is_below = (uplo == ACLBLAS_LOWER) == (trans == ACLBLAS_OP_N);
    if (diag == ACLBLAS_UNIT) copy(on, from, to);
    for (Index d = first; d <= last; ++d) {
      gemv(on, 1, banded(diagonal(d), n - d, n - d, 0, 0, 1), part(from, is_below ? 0 : d, n - d),
           d == 0 ? 0 : 1, part(to, is_below ? d : 0, n - d));
    }
  };
  return legacy_product(handle, uplo, trans, diag, n, x, y, incx, body);
}
