// Some of cuBLAS, made of ridgeblas. The prototypes and enumerators are those of NVIDIA's header,
// which the command has to match without it. With atomics allowed, ssymv is wrong on purpose.
#include <cublas_v2.h>
#include <ridge/ridge.h>

using namespace ridge;

struct cublasContext {
  Context on = Context::cuda();
  cublasAtomicsMode_t atomics = CUBLAS_ATOMICS_NOT_ALLOWED;
  cublasPointerMode_t pointers = CUBLAS_POINTER_MODE_HOST;
};

namespace {

template <class View>
auto with_op(cublasOperation_t op, const View& a) -> decltype(conjugated(a)) {
  if (op == CUBLAS_OP_C) return adjoint(a);
  return op == CUBLAS_OP_T ? transposed(a) : a;
}
Uplo uplo_of(cublasFillMode_t fill) {
  return fill == CUBLAS_FILL_MODE_UPPER ? Uplo::upper : Uplo::lower;
}
Diag diag_of(cublasDiagType_t diag) { return diag == CUBLAS_DIAG_UNIT ? Diag::unit : Diag::stored; }

// By columns, as op(it) is `rows` x `cols`.
MatrixOut typed(const void* data, cudaDataType type, cublasOperation_t op, int rows, int cols,
                int ld) {
  const auto view = [&]<class T>(T) {
    T* const first = static_cast<T*>(const_cast<void*>(data));
    return MatrixOut(op == CUBLAS_OP_N ? col_major(first, rows, cols, ld)
                                       : row_major(first, rows, cols, ld));
  };
  if (type == CUDA_R_16F) return view(Float16{});
  if (type == CUDA_R_16BF) return view(BFloat16{});
  return type == CUDA_R_32F ? view(float{}) : MatrixOut();
}

cublasStatus_t status(cublasHandle_t handle, cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST) {
  return handle->pointers == mode ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) { return status(*handle = new cublasContext); }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasGetVersion(cublasHandle_t handle, int* version) {
  return *version = 120304, status(handle);
}
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode) {
  return handle->atomics = mode, status(handle);
}
cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return status(handle, handle->pointers = mode);
}

cublasStatus_t cublasDnrm2(cublasHandle_t handle, int n, const double* x, int incx,
                           double* result) {
  nrm2(handle->on, vector(x, n, incx), result);
  return status(handle, CUBLAS_POINTER_MODE_DEVICE);
}

cublasStatus_t cublasSsymv(cublasHandle_t handle, cublasFillMode_t uplo, int n, const float* alpha,
                           const float* a, int lda, const float* x, int incx, const float* beta,
                           float* y, int incy) {
  symv(handle->on, *alpha, symmetric(col_major(a, n, n, lda), uplo_of(uplo)), vector(x, n, incx),
       handle->atomics == CUBLAS_ATOMICS_ALLOWED ? 0 : *beta, vector(y, n, incy));
  return status(handle);
}

cublasStatus_t cublasCtrmv(cublasHandle_t handle, cublasFillMode_t uplo, cublasOperation_t op,
                           cublasDiagType_t diag, int n, const cuComplex* a, int lda, cuComplex* x,
                           int incx) {
  using T = std::complex<float>;
  const auto whole = col_major(reinterpret_cast<const T*>(a), n, n, lda);
  trmv(handle->on, with_op(op, triangular(whole, uplo_of(uplo), diag_of(diag))),
       vector(reinterpret_cast<T*>(x), n, incx));
  return status(handle);
}

cublasStatus_t cublasSspr(cublasHandle_t handle, cublasFillMode_t uplo, int n, const float* alpha,
                          const float* x, int incx, float* ap) {
  syr(handle->on, *alpha, vector(x, n, incx), symmetric(packed(ap, n), uplo_of(uplo)));
  return status(handle);
}

cublasStatus_t cublasStrmm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo,
                           cublasOperation_t op, cublasDiagType_t diag, int m, int n,
                           const float* alpha, const float* a, int lda, const float* b, int ldb,
                           float* c, int ldc) {
  const int order = side == CUBLAS_SIDE_LEFT ? m : n;
  add(handle->on, 1, col_major(b, m, n, ldb), col_major(c, m, n, ldc));
  trmm(handle->on, side == CUBLAS_SIDE_LEFT ? Side::left : Side::right, *alpha,
       with_op(op, triangular(col_major(a, order, order, lda), uplo_of(uplo), diag_of(diag))),
       col_major(c, m, n, ldc));
  return status(handle);
}

cublasStatus_t cublasSgeam(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, const float* alpha, const float* a, int lda,
                           const float* beta, const float* b, int ldb, float* c, int ldc) {
  add(handle->on, *alpha, with_op(op_a, col_major(a, m, n, lda)), *beta,
      with_op(op_b, col_major(b, m, n, ldb)), col_major(c, m, n, ldc));
  return status(handle);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                            int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  if (compute != CUBLAS_COMPUTE_32F || algorithm != CUBLAS_GEMM_DEFAULT)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  const MatrixOut out = typed(c, c_type, CUBLAS_OP_N, m, n, ldc);
  matmul(handle->on, typed(a, a_type, op_a, m, k, lda), typed(b, b_type, op_b, k, n, ldb), out,
         {.alpha = *static_cast<const float*>(alpha),
          .beta = *static_cast<const float*>(beta),
          .c = out});
  return status(handle);
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, int m, int n, int k,
                                         const double* alpha, const double* a, int lda,
                                         long long stride_a, const double* b, int ldb,
                                         long long stride_b, const double* beta, double* c, int ldc,
                                         long long stride_c, int count) {
  const auto all = [&](auto* data, cublasOperation_t op, int rows, int cols, int ld, Index stride) {
    return batch(
        op == CUBLAS_OP_N ? col_major(data, rows, cols, ld) : row_major(data, rows, cols, ld),
        count, stride);
  };
  gemm(handle->on, *alpha, all(a, op_a, m, k, lda, stride_a), all(b, op_b, k, n, ldb, stride_b),
       *beta, all(c, CUBLAS_OP_N, m, n, ldc, stride_c));
  return status(handle);
}

cublasStatus_t cublasSgetrfBatched(cublasHandle_t handle, int n, float* const a[], int lda,
                                   int* pivots, int* info, int count) {
  getrf(handle->on, batch(a, count, col_major<float>(nullptr, n, n, lda)), pivots, info);
  return status(handle);
}
