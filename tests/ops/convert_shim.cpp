// Gives scripts/check-mixed the conversions, through ctypes. Types are numbered as it lists them.
#include <ridge/matmul.h>

#include <array>

namespace {

using namespace ridge;

template <class T>
MatrixOut row_of(void* data, Index size) {
  return vector(static_cast<T*>(data), size);
}
constexpr std::array kRows = {row_of<BFloat16>,   row_of<Float16>,  row_of<Float8E4M3>,
                              row_of<Float8E5M2>, row_of<Float4x2>, row_of<Float8E8M0>};

}  // namespace

extern "C" void widen(int type, void* codes, float* values, Index size) {
  convert({}, kRows.at(type)(codes, size), vector(values, size));
}

extern "C" void narrow(int type, const float* values, void* codes, Index size) {
  if (kRows.at(type) != row_of<Float8E8M0>) {
    return convert({}, vector(values, size), kRows.at(type)(codes, size));
  }
  for (Index i = 0; i < size; ++i) static_cast<Float8E8M0*>(codes)[i] = Float8E8M0(values[i]);
}
