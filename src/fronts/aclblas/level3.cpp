// Level 3, its batches, and the products of matrices element by element.
#include <ridge/batched.h>
#include <ridge/elementwise.h>
#include <ridge/level3.h>

#include <utility>
#include <vector>

#include "fronts/aclblas/call.h"
#include "fronts/aclblas/types.h"
#include "ops/check.h"

using namespace ridge;
using namespace ridge::acl;

namespace {

// The shapes of op(A), op(B) and C. Narrow types are laid out as floats, and typed afterwards.
template <class T>
struct Shapes {
  Shapes(Number transa, Number transb, Index m, Index n, Index k, Number lda, Number ldb,
         Number ldc)
      : a(operand(transa, m, k, lda)),
        b(operand(transb, k, n, ldb)),
        c(matrix_shape<T>(m, n, ldc)) {}

  static Matrix<const T> operand(Number trans, Index rows, Index cols, Number ld) {
    if (transposes(trans)) std::swap(rows, cols);
    return op(trans, matrix_shape<const T>(rows, cols, ld));
  }

  template <class Pointer>
  GemmGroup<T> group(const Factor<T>& alpha, const Pointer* const* Aarray,
                     const Pointer* const* Barray, const Factor<T>& beta, Pointer* const* Carray,
                     Index count) const {
    const bool is_read = a.cols() != 0 && !is_known_zero(alpha);
    return {alpha, batch_at(ARG(Aarray), count, a, is_read),
            batch_at(ARG(Barray), count, b, is_read), beta, batch_at(ARG(Carray), count, c)};
  }

  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<T> c;
};

void require_default(aclblasGemmAlgo_t algo) {
  require(algo == ACLBLAS_GEMM_DEFAULT, ARG(algo), "ACLBLAS_GEMM_DEFAULT", kNotSupported);
}

struct Types {
  Types(aclDataType Atype, aclDataType Btype, aclDataType Ctype, aclblasComputeType_t computeType,
        bool takes_float = false)
      : a(Atype), b(Btype), c(Ctype) {
    require(is_half(a) || is_fp8(a) || (takes_float && a == ACL_FLOAT), ARG(Atype),
            takes_float ? "fp32, fp16, bf16 or FP8" : "fp16, bf16 or FP8", kNotSupported);
    require(is_fp8(a) ? is_fp8(b) : b == a, ARG(Btype), "A's type, or FP8 with FP8", kNotSupported);
    require(c == (is_fp8(a) ? ACL_FLOAT16 : a), ARG(Ctype), "A's type, or fp16 with FP8",
            kNotSupported);
    require(computeType == ACLBLAS_COMPUTE_32F ||
                (computeType == ACLBLAS_COMPUTE_16F && a == ACL_FLOAT16),
            ARG(computeType), "ACLBLAS_COMPUTE_32F, or ACLBLAS_COMPUTE_16F with fp16",
            kNotSupported);
  }

  template <class In, class Out>
  void multiply(const Stream& on, const Factor<float>& alpha, const In& left, const In& right,
                const Factor<float>& beta, const Out& out) const {
    matmul(on.checked(), typed(a, left), typed(b, right), typed(c, out),
           {.alpha = alpha, .beta = beta, .c = typed(c, out)});
  }
  void multiply(const Stream& on, const GemmGroup<float>& all) const {
    if (all.c.count() > 0) multiply(on, all.alpha, all.a, all.b, all.beta, all.c);
  }

  aclDataType a;
  aclDataType b;
  aclDataType c;
};

// With a beta of zero, a null C asks for nothing.
bool lacks_output(const Stream& on, const void* C, const float* beta) {
  if (C == nullptr && on.read(beta) == 0) return true;
  non_null(ARG(C));
  return false;
}

template <class T, class Element>
Status gemm_batched(aclblasHandle_t handle, aclblasOperation_t transa, aclblasOperation_t transb,
                    int m, int n, int k, const Element* alpha, const Element* const* Aarray,
                    int lda, const Element* const* Barray, int ldb, const Element* beta,
                    Element* const* Carray, int ldc, int batchCount,
                    const char* function = __builtin_FUNCTION()) {
  const auto body = [&](const Stream& on) {
    require_sizes(ARG(m), ARG(n), ARG(k), ARG(batchCount));
    const Shapes<T> shapes(ARG(transa), ARG(transb), m, n, k, ARG(lda), ARG(ldb), ARG(ldc));
    const auto group = shapes.group(factor(on, as<T>(ARG(alpha))), Aarray, Barray,
                                    factor(on, as<T>(ARG(beta))), Carray, batchCount);
    if (m > 0 && n > 0 && batchCount > 0) gemm<T>(on.checked(), {&group, 1});
  };
  return call(handle, body, function);
}

template <class... Pointers>
void require_arrays(Pointers... arrays) {
  (non_null(arrays), ...);
}

// As ARG, for the entry of the group in hand.
#define ITEM(array) (Named{#array "[group]", (array)[group]})

using Groups = std::vector<GemmGroup<float>>;

bool has_work(const GemmGroup<float>& group) {
  return group.c.count() != 0 && group.c.first().rows() != 0 && group.c.first().cols() != 0;
}

// Calls visit(name, batch, its first index) for each part of an array of pointers that is needed.
template <class Visit>
void for_each_part(Groups& groups, const Visit& visit) {
  Index first = 0;
  for (GemmGroup<float>& group : groups) {
    if (has_work(group) && !group.a.is_strided()) {
      visit("Aarray", group.a, first);
      visit("Barray", group.b, first);
    }
    if (has_work(group)) visit("Carray", group.c, first);
    first += group.c.count();
  }
}

// For arrays that the host can read. It comes last, as a call that fails otherwise reads none.
void require_members(Groups& groups) {
  for_each_part(groups, [](const char* name, const auto& all, Index first) {
    const Index i =
        std::find(all.pointers(), all.pointers() + all.count(), nullptr) - all.pointers();
    if (i == all.count()) return;
    fail(kInvalidValue, (name + ("[" + std::to_string(first + i) + "]")).c_str(),
         "is a null pointer");
  });
}

// Moves the groups' arrays from the host to the handle's workspace on a GPU, or if they do not fit
// to the block that is returned, whose release waits for the device.
DeviceBlock upload_arrays(const _aclblas_handle& handle, Groups& groups) {
  // The caller's arrays may be pinned, and a copy from those would read them after the call.
  std::vector<const float*> pageable;
  for_each_part(groups, [&](const char*, const auto& all, Index) {
    pageable.insert(pageable.end(), all.pointers(), all.pointers() + all.count());
  });
  if (pageable.empty()) return nullptr;
  const std::size_t bytes = pageable.size() * sizeof(float*);
  void* room = handle.workspace;
  std::size_t space = handle.workspace_bytes;
  DeviceBlock spare;
  if (std::align(alignof(float*), bytes, room, space) == nullptr ||
      !handle.bound->is_on_device(room)) {
    spare.reset(allocate(Memory::device, bytes, handle.bound->device()));
    room = spare.get();
  }
  handle.bound->copy(room, static_cast<const void*>(pageable.data()), bytes);
  auto* next = static_cast<float* const*>(room);
  for_each_part(groups, [&](const char*, auto& all, Index) {
    all = batch(std::exchange(next, next + all.count()), all.count(), all.first());
  });
  return spare;
}

}  // namespace

Status aclblasSsymm(aclblasHandle handle, aclblasSideMode_t side, aclblasFillMode_t uplo, int64_t m,
                    int64_t n, const float* alpha, const float* A, int64_t lda, const float* B,
                    int64_t ldb, const float* beta, float* C, int64_t ldc) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n))) return;
    const Side from = side_of(ARG(side), kInvalidEnum);
    const Uplo half = uplo_of(ARG(uplo), kInvalidEnum);
    for (const Number size : {ARG(m), ARG(n), ARG(lda), ARG(ldb), ARG(ldc)}) {
      require(size.value <= UINT32_MAX, size, "at most UINT32_MAX");
    }
    const Index order = from == Side::left ? m : n;
    symm(on, from, factor(on, ARG(alpha)),
         symmetric(row_major_at(ARG(A), order, order, ARG(lda)), half),
         row_major_at(ARG(B), m, n, ARG(ldb)), factor(on, ARG(beta)),
         row_major_at(ARG(C), m, n, ARG(ldc)));
  });
}

Status aclblasStrmm(aclblasHandle_t handle, aclblasSideMode_t side, aclblasFillMode_t uplo,
                    aclblasOperation_t trans, aclblasDiagType_t diag, int m, int n,
                    const float* alpha, const float* A, int lda, const float* B, int ldb, float* C,
                    int ldc) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n))) return;
    const Side from = side_of(ARG(side));
    const Index order = from == Side::left ? m : n;
    const auto by = factor(on, ARG(alpha));
    const auto a = triangle(uplo, trans, diag, row_major_at(ARG(A), order, order, ARG(lda)));
    const auto b = row_major_at(ARG(B), m, n, ARG(ldb));
    const auto c = row_major_at(ARG(C), m, n, ARG(ldc));
    if (!is_known_zero(by)) {
      detail::require_apart({"C", c}, {{"A", a}});
      if (B != C || ldb != ldc) add(on.checked(), 1, b, c);
    }
    trmm(on, from, by, a, c);
  });
}

Status aclblasStrsm(aclblasHandle_t handle, aclblasSideMode_t side, aclblasFillMode_t uplo,
                    aclblasOperation_t trans, aclblasDiagType_t diag, int m, int n,
                    const float* alpha, const float* A, int lda, float* B, int ldb) {
  return call(handle, [&](const Stream& on) {
    const Side from = side_of(ARG(side));
    uplo_of(ARG(uplo));
    transposes(ARG(trans));
    diag_of(ARG(diag));
    non_null(ARG(alpha));
    if (is_empty(ARG(m), ARG(n))) return;
    const Index order = from == Side::left ? m : n;
    const auto a = triangle(uplo, trans, diag, matrix_shape<const float>(order, order, ARG(lda)));
    const auto b = matrix_at(ARG(B), m, n, ARG(ldb));
    if (A == nullptr && on.read(alpha) == 0) return trsm(on, from, 0, a, b);
    trsm(on, from, factor(on, ARG(alpha)), placed(ARG(A), a), b);
  });
}

Status aclblasSdgmm(aclblasHandle_t handle, aclblasSideMode_t mode, int m, int n, const float* A,
                    int lda, const float* x, int incx, float* C, int ldc) {
  return call(handle, [&](const Stream& on) {
    const Index size = is_empty(ARG(m), ARG(n)) ? 0 : mode == ACLBLAS_SIDE_LEFT ? m : n;
    const Side from = side_of(ARG(mode));
    const auto diagonal = vector_at(ARG(x), size, ARG(incx));
    const auto a = matrix_at(ARG(A), m, n, ARG(lda));
    const auto c = matrix_at(ARG(C), m, n, ARG(ldc));
    if (size > 0) dgmm(on, from, diagonal, a, c);
  });
}

Status aclblasSgemmEx(aclblasHandle_t handle, aclblasOperation_t transA, aclblasOperation_t transB,
                      int m, int n, int k, const float* alpha, const float* A, int lda,
                      const float* B, int ldb, const float* beta, float* C, int ldc,
                      aclblasGemmAlgo_t algo) {
  return call(handle, [&](const Stream& on) {
    if (m == 0 || n == 0) return;
    require_sizes(ARG(m), ARG(n), ARG(k));
    const Shapes<float> shapes(ARG(transA), ARG(transB), m, n, k, ARG(lda), ARG(ldb), ARG(ldc));
    const auto by = factor(on, ARG(alpha));
    const auto kept = factor(on, ARG(beta));
    const auto a = placed(ARG(A), shapes.a);
    const auto b = placed(ARG(B), shapes.b);
    const bool is_idle = lacks_output(on, C, beta);
    require_default(algo);
    if (!is_idle) gemm(on, by, a, b, kept, placed(ARG(C), shapes.c));
  });
}

Status aclblasGemmEx(aclblasHandle_t handle, aclblasOperation_t transA, aclblasOperation_t transB,
                     int m, int n, int k, const void* alpha, const void* A, aclDataType Atype,
                     int lda, const void* B, aclDataType Btype, int ldb, const void* beta, void* C,
                     aclDataType Ctype, int ldc, aclblasComputeType_t computeType,
                     aclblasGemmAlgo_t algo) {
  return call(handle, [&](const Stream& on) {
    require_sizes(ARG(m), ARG(n), ARG(k));
    const Shapes<float> shapes(ARG(transA), ARG(transB), m, n, k, ARG(lda), ARG(ldb), ARG(ldc));
    const auto by = factor(on, as<float>(ARG(alpha)));
    const auto kept = factor(on, as<float>(ARG(beta)));
    require_default(algo);
    const Types types(Atype, Btype, Ctype, computeType, true);
    if (m == 0 || n == 0) return;
    const auto a = placed(as<float>(ARG(A)), shapes.a);
    const auto b = placed(as<float>(ARG(B)), shapes.b);
    if (lacks_output(on, C, static_cast<const float*>(beta))) return;
    const auto c = placed(as<float>(ARG(C)), shapes.c);
    Atype == ACL_FLOAT ? gemm(on, by, a, b, kept, c) : types.multiply(on, by, a, b, kept, c);
  });
}

Status aclblasSgemmBatched(aclblasHandle_t handle, aclblasOperation_t transa,
                           aclblasOperation_t transb, int m, int n, int k, const float* alpha,
                           const float* const Aarray[], int lda, const float* const Barray[],
                           int ldb, const float* beta, float* const Carray[], int ldc,
                           int batchCount) {
  return gemm_batched<float>(handle, transa, transb, m, n, k, alpha, Aarray, lda, Barray, ldb, beta,
                             Carray, ldc, batchCount);
}

Status aclblasCgemmBatched(aclblasHandle_t handle, aclblasOperation_t transa,
                           aclblasOperation_t transb, int m, int n, int k,
                           const aclblasComplex* alpha, const aclblasComplex* const Aarray[],
                           int lda, const aclblasComplex* const Barray[], int ldb,
                           const aclblasComplex* beta, aclblasComplex* const Carray[], int ldc,
                           int batchCount) {
  return gemm_batched<Complex>(handle, transa, transb, m, n, k, alpha, Aarray, lda, Barray, ldb,
                               beta, Carray, ldc, batchCount);
}

Status aclblasGemmBatchedEx(aclblasHandle_t handle, aclblasOperation_t transa,
                            aclblasOperation_t transb, int m, int n, int k, const void* alpha,
                            const void* const Aarray[], aclDataType Atype, int lda,
                            const void* const Barray[], aclDataType Btype, int ldb,
                            const void* beta, void* const Carray[], aclDataType Ctype, int ldc,
                            int batchCount, aclblasComputeType_t computeType,
                            aclblasGemmAlgo_t algo) {
  return call(handle, [&](const Stream& on) {
    require_sizes(ARG(m), ARG(n), ARG(k), ARG(batchCount));
    const Shapes<float> shapes(ARG(transa), ARG(transb), m, n, k, ARG(lda), ARG(ldb), ARG(ldc));
    const auto by = factor(on, as<float>(ARG(alpha)));
    const auto kept = factor(on, as<float>(ARG(beta)));
    require_default(algo);
    const Types types(Atype, Btype, Ctype, computeType);
    const auto group = shapes.group(by, Aarray, Barray, kept, Carray, batchCount);
    if (m > 0 && n > 0) types.multiply(on, group);
  });
}

Status aclblasSgemmGroupedBatched(aclblasHandle_t handle, int groupCount,
                                  const aclblasOperation_t* transaArray,
                                  const aclblasOperation_t* transbArray, const int* mArray,
                                  const int* nArray, const int* kArray, const float* alphaArray,
                                  const float* const* Aarray, const int* ldaArray,
                                  const float* const* Barray, const int* ldbArray,
                                  const float* betaArray, float* const* Carray, const int* ldcArray,
                                  const int* groupSizeArray) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(groupCount))) return;
    require_arrays(ARG(transaArray), ARG(transbArray), ARG(mArray), ARG(nArray), ARG(kArray),
                   ARG(alphaArray), ARG(Aarray), ARG(ldaArray), ARG(Barray), ARG(ldbArray),
                   ARG(betaArray), ARG(Carray), ARG(ldcArray), ARG(groupSizeArray));
    std::vector<std::pair<int, Shapes<float>>> shapes;
    for (int group = 0; group < groupCount; ++group) {
      require_sizes(ITEM(mArray), ITEM(nArray), ITEM(kArray));
      if (is_empty(ITEM(groupSizeArray))) continue;
      require_n_or_t(ITEM(transaArray));
      require_n_or_t(ITEM(transbArray));
      shapes.emplace_back(
          group, Shapes<float>(ITEM(transaArray), ITEM(transbArray), mArray[group], nArray[group],
                               kArray[group], ITEM(ldaArray), ITEM(ldbArray), ITEM(ldcArray)));
    }
    Groups groups;
    Index first = 0;
    for (const auto& [group, shape] : shapes) {
      groups.push_back(shape.group(alphaArray[group], Aarray + first, Barray + first,
                                   betaArray[group], Carray + first, groupSizeArray[group]));
      first += groupSizeArray[group];
    }
    require_members(groups);
    const DeviceBlock spare = on.gpu() != nullptr ? upload_arrays(*handle, groups) : nullptr;
    gemm<float>(on.checked(), groups);
  });
}

Status aclblasGemmGroupedBatchedEx(aclblasHandle_t handle, const aclblasOperation_t transaArray[],
                                   const aclblasOperation_t transbArray[], const int mArray[],
                                   const int nArray[], const int kArray[], const void* alphaArray,
                                   const void* const Aarray[], aclDataType Atype,
                                   const int ldaArray[], const void* const Barray[],
                                   aclDataType Btype, const int ldbArray[], const void* betaArray,
                                   void* const Carray[], aclDataType Ctype, const int ldcArray[],
                                   int groupCount, const int groupSize[],
                                   aclblasComputeType_t computeType) {
  return call(handle, [&](const Stream& on) {
    const Types types(Atype, Btype, Ctype, computeType);
    if (is_empty(ARG(groupCount))) return;
    require_arrays(ARG(transaArray), ARG(transbArray), ARG(mArray), ARG(nArray), ARG(kArray),
                   ARG(alphaArray), ARG(ldaArray), ARG(ldbArray), ARG(betaArray), ARG(ldcArray),
                   ARG(groupSize));
    Groups groups;
    Index first = 0;
    for (int group = 0; group < groupCount; ++group) {
      const auto factor_in = [&](const void* array) {
        if (computeType != ACLBLAS_COMPUTE_16F) return static_cast<const float*>(array)[group];
        return static_cast<float>(static_cast<const Float16*>(array)[group]);
      };
      require_sizes(ITEM(mArray), ITEM(nArray), ITEM(kArray), ITEM(groupSize));
      const Shapes<float> shapes(ITEM(transaArray), ITEM(transbArray), mArray[group], nArray[group],
                                 kArray[group], ITEM(ldaArray), ITEM(ldbArray), ITEM(ldcArray));
      groups.push_back(shapes.group(factor_in(alphaArray), Aarray + first, Barray + first,
                                    factor_in(betaArray), Carray + first, groupSize[group]));
      first += groupSize[group];
    }
    // Each group is a call of its own, so what the core would refuse in any must be found now.
    for (const GemmGroup<float>& group : groups) {
      if (!has_work(group) || group.a.is_strided()) continue;
      if (Carray == Aarray || Carray == Barray) {
        fail(kInvalidValue, "Carray", "is Aarray or Barray; expected separate memory");
      }
    }
    if (on.gpu() == nullptr) require_members(groups);
    for (const GemmGroup<float>& group : groups) types.multiply(on, group);
  });
}

Status aclblasColwiseMul(aclblasHandle_t handle, int64_t m, int64_t n, uint8_t* mat, uint8_t* vec,
                         uint8_t* result) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n))) return;
    dgmm(on, Side::left, vector(non_null(as<Complex>(ARG(vec))), m),
         row_major_at(as<Complex>(ARG(mat)), m, n, ARG(n)),
         row_major_at(as<Complex>(ARG(result)), m, n, ARG(n)));
  });
}

// One operand is the diagonal, and the other a column, which is the one that may be overwritten.
Status aclblasComplexMatDot(aclblasHandle_t handle, int64_t m, int64_t n, aclblasComplex* matx,
                            aclblasComplex* maty, aclblasComplex* result) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(m), ARG(n))) return;
    require_span(ARG(n), m, sizeof(Complex));
    Complex* diagonal = non_null(as<Complex>(ARG(matx)));
    Complex* column = non_null(as<Complex>(ARG(maty)));
    if (result == matx) std::swap(diagonal, column);
    dgmm(on, Side::left, vector(diagonal, m * n), col_major(column, m * n, 1),
         col_major(non_null(as<Complex>(ARG(result))), m * n, 1));
  });
}
