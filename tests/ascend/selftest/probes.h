// Kernels that ask the chip what its manuals leave open.
#pragma once

namespace ridge::ascend {

/// Launches with the largest argument that the back end may use. answers[0] is 1 if its last word
/// arrived, answers[1] is the address of shared memory modulo 128, and answers[2] is 1 if the
/// compiler fused a product and a sum.
void probe_launch(void* stream, int* answers);

/// X times its transpose, where X has up to 64 `rows` of 8 terms, `pitch` apart. The product has no
/// padding, whatever its size.
void probe_cube(void* stream, float* x, long pitch, int rows, float* product);

}  // namespace ridge::ascend
