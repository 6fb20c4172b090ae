// The batches of LAPACK's routines.
#include <ridge/batched.h>

#include "fronts/aclblas/call.h"

using namespace ridge;
using namespace ridge::acl;

namespace {

constexpr int kLargestInverse = 32;
constexpr int kMostRightHandSides = 256;

// Keeps in a host `info`, if there is one, minus the number of the argument under inspection.
class Blame {
 public:
  explicit Blame(int* info) : info_(info) {}

  template <class Check>
  auto operator()(int argument, const Check& check) const {
    if (info_ != nullptr) *info_ = -argument;
    return check();
  }
  void clear() const {
    if (info_ != nullptr) *info_ = 0;
  }

 private:
  int* info_;
};

}  // namespace

Status aclblasSgetrfBatched(aclblasHandle_t handle, int n, float* const Aarray[], int lda,
                            int* PivotArray, int* infoArray, int batchSize) {
  return call(handle, [&](const Stream& on) {
    const bool is_idle = is_empty(ARG(n), ARG(batchSize));
    const auto a = matrix_shape<float>(n, n, ARG(lda));
    if (is_idle) return;
    if (PivotArray != nullptr) non_null(ARG(infoArray));
    getrf(on.checked(), batch_at(ARG(Aarray), batchSize, a), PivotArray, infoArray,
          AtZeroPivot::stop);
  });
}

Status aclblasSgetriBatched(aclblasHandle_t handle, int n, const float* const Aarray[], int lda,
                            const int* PivotArray, float* const Carray[], int ldc, int* infoArray,
                            int batchSize) {
  return call(handle, [&](const Stream& on) {
    const bool is_idle = is_empty(ARG(n), ARG(batchSize));
    const auto a = matrix_shape<const float>(n, n, ARG(lda));
    const auto c = matrix_shape<float>(n, n, ARG(ldc));
    if (is_idle) return;
    getri(on.checked(), batch_at(ARG(Aarray), batchSize, a), PivotArray,
          batch_at(ARG(Carray), batchSize, c), non_null(ARG(infoArray)));
  });
}

Status aclblasSmatinvBatched(aclblasHandle_t handle, int n, const float* const A[], int lda,
                             float* const Ainv[], int lda_inv, int* info, int batchSize) {
  return call(handle, [&](const Stream& on) {
    const bool is_idle = is_empty(ARG(n), ARG(batchSize));
    require(n <= kLargestInverse, ARG(n), "at most 32");
    const auto a = matrix_shape<const float>(n, n, ARG(lda));
    const auto inverse = matrix_shape<float>(n, n, ARG(lda_inv));
    if (is_idle) return;
    invert(on.checked(), batch_at(ARG(A), batchSize, a), batch_at(ARG(Ainv), batchSize, inverse),
           non_null(ARG(info)));
  });
}

Status aclblasSgetrsBatched(aclblasHandle_t handle, aclblasOperation_t trans, int n, int nrhs,
                            const float* const Aarray[], int lda, const int* devIpiv,
                            float* const Barray[], int ldb, int* info, int batchCount) {
  return call(handle, [&](const Stream& on) {
    const Blame blame(info);
    const bool is_idle = n == 0 || nrhs == 0 || batchCount == 0;
    const bool flips = blame(2, [&] { return transposes(ARG(trans), kInvalidEnum); });
    blame(3, [&] { at_least(ARG(n), 0); });
    blame(4, [&] { require(nrhs >= 0 && nrhs <= kMostRightHandSides, ARG(nrhs), "0 to 256"); });
    if (!is_idle) blame(5, [&] { non_null(ARG(Aarray)); });
    const auto a = blame(6, [&] { return matrix_shape<const float>(n, n, ARG(lda)); });
    if (!is_idle) blame(8, [&] { non_null(ARG(Barray)); });
    const auto b = blame(9, [&] { return matrix_shape<float>(n, nrhs, ARG(ldb)); });
    blame(11, [&] { at_least(ARG(batchCount), 0); });
    blame.clear();
    if (is_idle) return;
    getrs(on.checked(), batch(Aarray, batchCount, a), devIpiv, batch(Barray, batchCount, b),
          flips ? System::transposed : System::plain);
  });
}

Status aclblasSgeqrfBatched(aclblasHandle_t handle, int m, int n, float* const Aarray[], int lda,
                            float* const TauArray[], int* info, int batchSize) {
  return call(handle, [&](const Stream& on) {
    const Blame blame(non_null(ARG(info)));
    const bool is_idle = m == 0 || n == 0 || batchSize == 0;
    blame(1, [&] { at_least(ARG(m), 0); });
    blame(2, [&] { at_least(ARG(n), 0); });
    const auto a = blame(4, [&] { return matrix_shape<float>(m, n, ARG(lda)); });
    blame(6, [&] { at_least(ARG(batchSize), 0); });
    if (batchSize > 0) blame(3, [&] { non_null(ARG(Aarray)); });
    if (!is_idle) blame(5, [&] { non_null(ARG(TauArray)); });
    blame.clear();
    if (is_idle) return;
    geqrf(on.checked(), batch(Aarray, batchSize, a),
          batch(TauArray, batchSize, vector<float>(nullptr, std::min(m, n))));
  });
}

Status aclblasSgelsBatched(aclblasHandle_t handle, aclblasOperation_t trans, int m, int n, int nrhs,
                           float* const Aarray[], int lda, float* const Carray[], int ldc,
                           int* devInfo, int batchSize) {
  return call(handle, [&](const Stream& on) {
    require_n_or_t(ARG(trans));
    const bool is_idle = is_empty(ARG(m), ARG(n), ARG(nrhs), ARG(batchSize));
    const auto stored = matrix_shape<float>(m, n, ARG(lda));
    const auto a =
        batch_at(ARG(Aarray), batchSize, trans == ACLBLAS_OP_N ? stored : transposed(stored));
    const auto c =
        batch_at(ARG(Carray), batchSize, matrix_shape<float>(std::max(m, n), nrhs, ARG(ldc)));
    non_null(ARG(devInfo));
    if (!is_idle) gels(on.checked(), a, c, devInfo);
  });
}
