/* The types that aclblas and aclblasLt share. Valid as C and as C++. */
#ifndef RIDGEBLAS_CANN_OPS_BLAS_COMMON_H
#define RIDGEBLAS_CANN_OPS_BLAS_COMMON_H

/* NOLINTBEGIN(performance-enum-size): the interface fixes them at four bytes. */
typedef enum aclblasStatus {
  ACLBLAS_STATUS_SUCCESS = 0,
  ACLBLAS_STATUS_NOT_INITIALIZED = 1,
  ACLBLAS_STATUS_ALLOC_FAILED = 2,
  ACLBLAS_STATUS_INVALID_VALUE = 3,
  ACLBLAS_STATUS_MAPPING_ERROR = 4,
  ACLBLAS_STATUS_EXECUTION_FAILED = 5,
  ACLBLAS_STATUS_INTERNAL_ERROR = 6,
  ACLBLAS_STATUS_NOT_SUPPORTED = 7,
  ACLBLAS_STATUS_ARCH_MISMATCH = 8,
  ACLBLAS_STATUS_HANDLE_IS_NULLPTR = 9,
  ACLBLAS_STATUS_INVALID_ENUM = 10,
  ACLBLAS_STATUS_UNKNOWN = 11
} aclblasStatus_t;

typedef enum aclblasFillMode { ACLBLAS_UPPER = 121, ACLBLAS_LOWER = 122 } aclblasFillMode_t;

typedef enum aclblasDiagType { ACLBLAS_NON_UNIT = 131, ACLBLAS_UNIT = 132 } aclblasDiagType_t;

typedef enum aclblasSideMode {
  ACLBLAS_SIDE_LEFT = 141,
  ACLBLAS_SIDE_RIGHT = 142
} aclblasSideMode_t;

#ifndef ACLBLAS_OPERATION_DECLARED
#define ACLBLAS_OPERATION_DECLARED
typedef enum aclblasOperation {
  ACLBLAS_OP_N = 111,
  ACLBLAS_OP_T = 112,
  ACLBLAS_OP_C = 113
} aclblasOperation_t;
#endif

typedef enum aclblasComputeType {
  ACLBLAS_COMPUTE_16F = 0,
  ACLBLAS_COMPUTE_16F_PEDANTIC = 1,
  ACLBLAS_COMPUTE_32F = 2,
  ACLBLAS_COMPUTE_32F_PEDANTIC = 3,
  ACLBLAS_COMPUTE_32F_FAST_16F = 4,
  ACLBLAS_COMPUTE_32F_FAST_16BF = 5,
  ACLBLAS_COMPUTE_32F_FAST_TF32 = 6,
  ACLBLAS_COMPUTE_64F = 7,
  ACLBLAS_COMPUTE_64F_PEDANTIC = 8,
  ACLBLAS_COMPUTE_32I = 9,
  ACLBLAS_COMPUTE_32I_PEDANTIC = 10
} aclblasComputeType_t;

typedef enum aclblasGemmAlgo {
  ACLBLAS_GEMM_DEFAULT = 0,
  ACLBLAS_GEMM_ALGO0 = 1,
  ACLBLAS_GEMM_ALGO1 = 2,
  ACLBLAS_GEMM_ALGO2 = 3,
  ACLBLAS_GEMM_ALGO3 = 4,
  ACLBLAS_GEMM_ALGO4 = 5,
  ACLBLAS_GEMM_ALGO5 = 6,
  ACLBLAS_GEMM_ALGO6 = 7,
  ACLBLAS_GEMM_ALGO7 = 8
} aclblasGemmAlgo_t;

typedef enum aclblasLapackInfo {
  ACLBLAS_LAPACK_INFO_OK = 0,
  ACLBLAS_LAPACK_INFO_ARG_1 = -1,
  ACLBLAS_LAPACK_INFO_ARG_2 = -2,
  ACLBLAS_LAPACK_INFO_ARG_3 = -3,
  ACLBLAS_LAPACK_INFO_ARG_4 = -4,
  ACLBLAS_LAPACK_INFO_ARG_5 = -5,
  ACLBLAS_LAPACK_INFO_ARG_6 = -6,
  ACLBLAS_LAPACK_INFO_ARG_7 = -7,
  ACLBLAS_LAPACK_INFO_ARG_8 = -8
} aclblasLapackInfo_t;
/* NOLINTEND(performance-enum-size) */

#ifndef __cplusplus /* Programs use the tags as type names too. */
typedef aclblasStatus_t aclblasStatus;
typedef aclblasFillMode_t aclblasFillMode;
typedef aclblasDiagType_t aclblasDiagType;
typedef aclblasSideMode_t aclblasSideMode;
typedef aclblasOperation_t aclblasOperation;
typedef aclblasComputeType_t aclblasComputeType;
typedef aclblasGemmAlgo_t aclblasGemmAlgo;
typedef aclblasLapackInfo_t aclblasLapackInfo;
#endif

typedef aclblasStatus_t aclblasLtStatus;

typedef struct aclblasComplex {
  float real;
  float imag;
} aclblasComplex;

typedef struct aclblasDoubleComplex {
  double real;
  double imag;
} aclblasDoubleComplex;

#endif
