/* A program for `ridgeblas run` to watch. It ends with _exit, so nothing of ours runs at its end.
 */
#include <cblas.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static double a[1 << 16], b[1 << 16], c[1 << 16];

/* More kinds of call than the record has room for: 9 x 9 x 9 sizes, with 9 pairs of flags. */
static void call_many_shapes(void) {
  const int sizes[] = {1, 2, 3, 5, 9, 17, 33, 65, 129};
  for (int i = 0; i < 9 * 9 * 9 * 9; ++i) {
    const int m = sizes[i % 9], n = sizes[i / 9 % 9], k = sizes[i / 81 % 9];
    const double one[2] = {1, 0};
    cblas_zgemm(CblasColMajor, CblasNoTrans + i / 729 % 3, CblasNoTrans + i / 2187, m, n, k, one, a,
                129, b, 129, one, c, 129);
  }
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "many") == 0) {
    call_many_shapes();
    return 0;
  }
  const pid_t child = fork();
  for (int m = 33; m <= 64; ++m) {
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, m, 5, 7, 1, a, 64, b, 64, 0, c, 64);
  }
  if (child != 0) wait(NULL);
  _exit(0);
}
