/* Linked into a program, this makes it need the drop-in. Otherwise --as-needed drops that from one
 * that calls only LAPACK, which then finds the system's BLAS. */
extern void RIDGE_ROUTINE(void);
__attribute__((used, retain)) static void (*const anchor)(void) = RIDGE_ROUTINE;
