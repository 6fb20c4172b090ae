// One description of NumPy's, PyTorch's and CuPy's arrays, and the few things done to them outside
// the library: making, copying and comparing them.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <ridge/views.h>

#include <array>
#include <memory>
#include <span>
#include <string>

namespace ridge::python {

namespace nb = nanobind;

/// Integers are told apart only by the floating type that NumPy would promote them to.
enum class Dtype : std::uint8_t {
  int8,
  int16,
  int64,
  e4m3,
  e5m2,
  bfloat16,
  float16,
  float32,
  float64,
  complex64,
  complex128,
};

constexpr bool is_integer(Dtype dtype) { return dtype <= Dtype::int64; }
constexpr bool is_narrow(Dtype dtype) { return !is_integer(dtype) && dtype < Dtype::float32; }
constexpr bool is_complex(Dtype dtype) { return dtype >= Dtype::complex64; }
const char* name_of(Dtype dtype);

inline constexpr int kMostAxes = 8;
inline constexpr int kCpu = -1;
/// What one core can be expected to hold in its own cache.
inline constexpr Index kCachedBytes = 512 << 10;

struct Shape {
  Shape() = default;
  Shape(std::initializer_list<Index> sizes) {
    for (const Index size : sizes) append(size);
  }

  void append(Index size) { sizes[axes++] = size; }
  /// Negative axes count from the end.
  Index operator[](int axis) const { return sizes[axis < 0 ? axis + axes : axis]; }
  bool operator==(const Shape& other) const {
    bool same = axes == other.axes;
    for (int axis = 0; same && axis < axes; ++axis) same = sizes[axis] == other.sizes[axis];
    return same;
  }
  std::string text() const;

  int axes = 0;
  std::array<Index, kMostAxes> sizes;
};

/// The matrix with these steps between rows and between columns, if the library can address it.
struct Steps {
  Index rows, cols, down, across;

  bool is_by_rows() const {
    return rows == 0 || cols == 0 || ((cols == 1 || across == 1) && (rows == 1 || down >= cols));
  }
  bool is_by_columns() const {
    return rows == 0 || cols == 0 || ((rows == 1 || down == 1) && (cols == 1 || across >= rows));
  }
  bool is_addressable() const { return is_by_rows() || is_by_columns(); }
  template <class T>
  Matrix<T> view(void* data) const {
    const bool is_empty = rows == 0 || cols == 0;
    return is_by_rows()
               ? row_major(static_cast<T*>(data), rows, cols, rows == 1 || is_empty ? cols : down)
               : col_major(static_cast<T*>(data), rows, cols, cols == 1 ? rows : across);
  }
};

/// Wrong use of an array. The message lacks the names of the operation and of the argument.
struct Complaint {
  PyObject* type;
  std::string text;
};

class Array {
 public:
  /// An input may be anything that numpy.asarray takes; an output must lend its memory.
  void borrow(nb::handle source, bool is_output);
  /// Uninitialised, and of the same kind and on the same device as `like`; NumPy's if that is null.
  void allocate(const Array* like, const Shape& sizes, Dtype type, bool by_columns);

  /// Both convert and broadcast as NumPy does.
  void assign(const Array& from);
  void assign_zero();
  /// To the finite range of `type`, which has 32 or 64 bits a part.
  void clamp(Dtype type);

  bool overlaps(const Array& other) const;
  bool coincides(const Array& other) const;
  bool repeats_elements() const;
  /// Whether the elements follow `data` with no gaps, in whatever order.
  bool is_dense() const {
    return reinterpret_cast<std::uintptr_t>(data) == begin_ &&
           static_cast<Index>(end_ - begin_) == count * element_bytes;
  }
  bool is_numpy() const { return lease_ == nullptr; }
  std::string dtype_text() const;
  /// The stream on which the array's framework would queue its next operation.
  void* stream() const;
  /// Whether that stream's work goes into a graph.
  bool is_capturing() const;
  /// Keeps a temporary array's memory for the replays of a graph.
  void keep_for_graph() const;
  /// The object, or a NumPy scalar in place of a NumPy array with no axes.
  nb::object release();

  /// Of a dense array on the CPU.
  template <class T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data), static_cast<std::size_t>(count)};
  }
  /// Of the last two axes.
  Steps steps() const { return {shape[-2], shape[-1], strides[-2], strides[-1]}; }
  template <class T>
  Matrix<T> matrix() const {
    return steps().view<T>(data);
  }
  template <class T>
  Vector<T> vector() const {
    const Index size = shape[0], stride = size > 1 ? strides[0] : 1;
    return ridge::vector(reinterpret_cast<T*>(data) + (stride < 0 ? (size - 1) * stride : 0), size,
                         stride);
  }

  nb::object object;
  char* data;
  Shape shape;
  Shape strides;  ///< In elements, and 0 along an axis of one element.
  Index count;
  int element_bytes;
  int device;
  Dtype dtype;
  bool is_native;  ///< Aligned, in this machine's byte order, and with strides of whole elements.
  bool is_writable;

 private:
  void describe_numpy();
  void describe_capsule(nb::handle capsule);
  void measure(int axes, const Index* sizes, const Index* steps, Index bytes_per_step);
  nb::object as_numpy() const;

  using Lease = nb::ndarray<nb::ro>;

  std::unique_ptr<Lease> lease_;  // Apart, so that NumPy's arrays do not pay for making one.
  std::uintptr_t begin_, end_;
};

/// Complains of whatever means more than its numbers: a mask, units, a derivative or a trace.
void expect_plain(nb::handle value);

/// Python's float or NumPy's float64, but no subclass.
bool is_plain_float(nb::handle number);

/// By its type, not its value. Complains as expect_plain does.
bool is_complex_number(nb::handle number);

/// A floating type, given as NumPy's or PyTorch's dtype or by its name.
Dtype dtype_from(nb::handle dtype);

void import_numpy();

}  // namespace ridge::python
