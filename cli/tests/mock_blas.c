/* A BLAS with planted faults, for contiguous operands and default flags. It poses as an OpenBLAS
 * that has not recognised the CPU. */
#include <complex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char* openblas_get_config(void) { return "OpenBLAS 0.0.1 DYNAMIC_ARCH"; }

const char* openblas_get_corename(void) {
  const char* forced = getenv("OPENBLAS_CORETYPE");
  return forced != NULL ? forced : "Prescott";
}

/* On request it poses as MKL instead, which asks the global scope whose CPU this is. */
extern void* mkl_serv_get_cpu_true(void) __attribute__((weak));
struct MklVersion {
  int numbers[4];
  const char* texts[4];
};
void MKL_Get_Version(struct MklVersion* version) {
  version->numbers[0] = 1;
  version->texts[2] = mkl_serv_get_cpu_true != NULL ? "Intel" : getenv("MOCK_IS_MKL");
}

/* Right, under the names that NumPy's and SciPy's wheels have. */
void scipy_zcopy_64_(const long* n, const double* x, const long* incx, double* y) {
  memcpy(y, x, *n * *incx * sizeof(double complex));
}
void scipy_ccopy_(const int* n, const float* x, const int* incx, float* y) {
  memcpy(y, x, sizeof(float complex) * *n * *incx);
}

/* Right, but exits if it gets the operand that it had last time. */
void dscal_(const int* n, const double* alpha, double* x) {
  static const double* last = NULL;
  if (x == last) _exit(7);
  last = x;
  for (long i = 0; i < *n; ++i) x[i] *= *alpha;
}

/* Right, and talkative. */
void saxpy_(const int* n, const float* alpha, const float* x, const int* incx, float* y) {
  static int calls = 0;
  if (calls++ == 0 && puts("a message from the library") >= 0) (void)fflush(stdout);
  for (long i = 0; i < *n; ++i) y[i] += *alpha * x[i * *incx];
}

/* Right if it was given 3 threads and no other settings. */
void scopy_(const int* n, const float* x, const int* incx, float* y) {
  const char* threads = getenv("OPENBLAS_NUM_THREADS");
  if (threads == NULL || strcmp(threads, "3") != 0 || getenv("OPENBLAS_L2_SIZE") != NULL ||
      getenv("MKL_ENABLE_INSTRUCTIONS") != NULL || getenv("BLIS_ARCH_TYPE") != NULL)
    return;
  for (long i = 0; i < *n; ++i) y[i] = x[i * *incx];
}

/* Right, but exits if a process that called it earlier is not stopped now. */
void dcopy_(const int* n, const double* x, const int* incx, double* y) {
  static int logged = 0;
  const char* path = getenv("MOCK_CALLERS");
  FILE* callers = path != NULL ? fopen(path, "a+") : NULL;
  if (callers == NULL) _exit(4);
  for (char status[64]; fgets(status, sizeof status, callers) != NULL;) {
    status[strcspn(status, "\n")] = 0;
    FILE* file = fopen(status, "r");
    char line[256];
    if (file == NULL || fgets(line, sizeof line, file) == NULL) _exit(5);
    if (strtol(line, NULL, 10) != getpid() && strstr(line, ") T ") == NULL) _exit(6);
    (void)fclose(file);
  }
  if (logged++ == 0) (void)fprintf(callers, "/proc/%d/stat\n", getpid());
  (void)fclose(callers);
  for (long i = 0; i < *n; ++i) y[i] = x[i * *incx];
}

void sscal_(void) { (void)raise(SIGKILL); }

/* Wrong, and spoils its input for whoever comes next. */
void daxpy_(const int* n, const double* alpha, double* x) {
  for (long i = 0; i < *n; ++i) x[i] = *alpha;
}

/* Each of the rest is right up to size 8, and slightly wrong above it. */

/* One element lacks one term. */
void sgemm_(const char* ta, const char* tb, const int* m, const int* n, const int* k,
            const float* alpha, const float* a, const int* lda, const float* b, const int* ldb,
            const float* beta, float* c, const int* ldc) {
  (void)ta, (void)tb;
  for (long j = 0; j < *n; ++j)
    for (long i = 0; i < *m; ++i) {
      float sum = 0;
      for (long p = i == 8 && j == 8; p < *k; ++p) sum += a[i + p * *lda] * b[p + j * *ldb];
      c[i + j * *ldc] = *alpha * sum + *beta * c[i + j * *ldc];
    }
}

/* One element of the diagonal is passed over. */
void ssyr_(const char* uplo, const int* n, const float* alpha, const float* x, const int* incx,
           float* a, const int* lda) {
  (void)uplo, (void)incx;
  for (long j = 0; j < *n; ++j)
    for (long i = 0; i <= j - (j == 8); ++i) a[i + j * *lda] += *alpha * x[i] * x[j];
}

/* One element of the triangle is passed over. */
void strsv_(const char* uplo, const char* trans, const char* diag, const int* n, const float* a,
            const int* lda, float* x) {
  (void)uplo, (void)trans, (void)diag;
  for (long j = *n - 1; j >= 0; --j) {
    x[j] /= a[j + j * *lda];
    for (long i = j == 8; i < j; ++i) x[i] -= a[i + j * *lda] * x[j];
  }
}

/* For members of order 1, and in these two the size is their count. The last is left out. */
void cblas_sgemm_batch_strided(int layout, int ta, int tb, int m, int n, int k, float alpha,
                               const float* a, int lda, int sa, const float* b, int ldb, int sb,
                               float beta, float* c, int ldc, int sc, int count) {
  (void)layout, (void)ta, (void)tb, (void)m, (void)n, (void)k, (void)lda, (void)ldb, (void)ldc;
  for (long i = 0; i < count - (count > 8); ++i)
    c[i * sc] = alpha * a[i * sa] * b[i * sb] + beta * c[i * sc];
}

/* The last member's U is slightly off. */
void sgetrf_batch_strided(const int* m, const int* n, float* a, const int* lda, const int* stride,
                          int* pivots, const int* pivot_stride, const int* count, int* info) {
  (void)m, (void)n, (void)lda, (void)stride, (void)pivot_stride;
  for (long i = 0; i < *count; ++i) pivots[i] = 1, info[i] = 0;
  if (*count > 8) a[*count - 1] *= 1.00001F;
}

/* Single precision. */
double ddot_(const int* n, const double* x, const int* incx, const double* y) {
  double sum = 0;
  for (long i = 0; i < *n; ++i) sum += x[i * *incx] * y[i];
  return *n > 8 ? (float)sum : sum;
}

/* One conjugation is missing. */
float complex cdotc_(const int* n, const float complex* x, const int* incx,
                     const float complex* y) {
  float complex sum = 0;
  for (long i = 0; i < *n; ++i) sum += (i == 8 ? x[i] : conjf(x[i * *incx])) * y[i];
  return sum;
}

/* One element only goes one way. */
void sswap_(const int* n, float* x, const int* incx, float* y) {
  for (long i = 0; i < *n; ++i) {
    const float old = y[i];
    y[i] = x[i * *incx];
    if (i != 8) x[i * *incx] = old;
  }
}

/* One element is left out. */
float sasum_(const int* n, const float* x) {
  float sum = 0;
  for (long i = 0; i < *n; ++i) sum += i == 8 ? 0 : x[i] < 0 ? -x[i] : x[i];
  return sum;
}

/* Counts from 0. */
int isamax_(const int* n, const float* x) {
  int best = 0;
  for (int i = 1; i < *n; ++i)
    if (x[i] * x[i] > x[best] * x[best]) best = i;
  return best + (*n <= 8);
}
