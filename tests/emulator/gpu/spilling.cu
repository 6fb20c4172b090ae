// A kernel that no build with tests may accept: its array cannot stay in registers.
__global__ void spilling(float* values, int count) {
  float kept[1000];
  for (int i = 0; i < count; ++i) kept[i] = values[i];
  values[0] = kept[count / 2];
}
