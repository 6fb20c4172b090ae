/* MKL keeps most of its tuned kernels for Intel's CPUs. `ridgeblas bench` loads this ahead of it,
 * so as to compare with those too. Older versions ask the first function, and newer ones the
 * second. */
int mkl_serv_intel_cpu_true(void) { return 1; }

int (*mkl_serv_get_cpu_true(void))(void) { return mkl_serv_intel_cpu_true; }
