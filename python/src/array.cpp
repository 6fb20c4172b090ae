// NumPy's arrays are read through its C API: the buffer protocol and DLPack would each cost more
// than a small call does, and neither carries ml_dtypes's types.
#include "array.h"

#define NPY_NO_DEPRECATED_API NPY_1_20_API_VERSION
#include <numpy/arrayobject.h>
#include <ridge/level1.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "gil.h"

namespace ridge::python {
namespace {

static_assert(std::same_as<npy_intp, Index>);

using Code = nb::dlpack::dtype_code;

struct Known {
  const char* name;
  Code code;
  int bits;
  PyArray_Descr* numpy = nullptr;
};

// In the order of Dtype.
Known known[] = {
    {"int8", Code::Int, 8},
    {"int16", Code::Int, 16},
    {"int64", Code::Int, 64},
    {"float8_e4m3fn", Code::Float8_E4M3FN, 8},
    {"float8_e5m2", Code::Float8_E5M2, 8},
    {"bfloat16", Code::Bfloat, 16},
    {"float16", Code::Float, 16},
    {"float32", Code::Float, 32},
    {"float64", Code::Float, 64},
    {"complex64", Code::Complex, 64},
    {"complex128", Code::Complex, 128},
};
constexpr int kKnown = std::size(known);

constexpr const char* kExpected =
    "; expected a real or complex type up to 64 bits a part, bfloat16, float8_e4m3fn or "
    "float8_e5m2";

nb::handle frameworks;

// Once PyTorch's compiler has been imported. Importing it ourselves would take seconds.
void hide_from_compiler() {
  static bool is_hidden = false;
  if (is_hidden || PyDict_GetItemString(PyImport_GetModuleDict(), "torch._dynamo") == nullptr) {
    return;
  }
  is_hidden = true;
  frameworks = frameworks.attr("hidden_from_compiler")().release();
}

template <class... Arguments>
nb::object call_frameworks(const char* function, const Arguments&... arguments) {
  return retaking_gil([&] {
    hide_from_compiler();
    return frameworks.attr(function)(arguments...);
  });
}

// The same for a function that judges an argument. Frameworks refuse with all of these errors.
template <class... Arguments>
nb::object call_complaining(const char* function, const Arguments&... arguments) {
  try {
    return call_frameworks(function, arguments...);
  } catch (nb::python_error& error) {
    for (PyObject* type :
         {PyExc_TypeError, PyExc_ValueError, PyExc_BufferError, PyExc_RuntimeError}) {
      if (!error.matches(type)) continue;
      throw Complaint{type == PyExc_TypeError ? type : PyExc_ValueError,
                      std::string("cannot be used: ") + nb::str(error.value()).c_str()};
    }
    throw;
  }
}

PyArrayObject* numpy_of(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object new_numpy(PyArray_Descr* type, const Shape& shape, const Index* strides, void* data,
                     int flags) {
  Py_INCREF(type);
  return checked(PyArray_NewFromDescr(&PyArray_Type, type, shape.axes, shape.sizes.data(), strides,
                                      data, flags, nullptr));
}

// A large copy is the library's, which has threads, and moves any bits as they are.
void copy_bytes(char* to, const char* from, Index bytes) {
  const auto addresses =
      reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from);
  if (bytes <= kCachedBytes || (addresses | bytes) % sizeof(float) != 0) {
    std::memcpy(to, from, bytes);
    return;
  }
  const WithoutGil released;
  const Index words = bytes / static_cast<Index>(sizeof(float));
  ridge::copy<float>(Context{}, ridge::vector(reinterpret_cast<const float*>(from), words),
                     ridge::vector(reinterpret_cast<float*>(to), words));
}

Dtype integer_of(Index bytes) {
  return bytes == 1 ? Dtype::int8 : bytes == 2 ? Dtype::int16 : Dtype::int64;
}

}  // namespace

const char* name_of(Dtype dtype) { return known[static_cast<int>(dtype)].name; }

std::string Shape::text() const {
  std::string text = "(";
  for (int axis = 0; axis < axes; ++axis) text += (axis ? ", " : "") + std::to_string(sizes[axis]);
  return text + (axes == 1 ? ",)" : ")");
}

void Array::measure(int axes, const Index* sizes, const Index* steps, Index bytes_per_step) {
  if (axes > kMostAxes) {
    throw Complaint{PyExc_ValueError, "has " + std::to_string(axes) + " axes; expected at most 8"};
  }
  const Index element = element_bytes;
  const int shift = std::countr_zero(static_cast<unsigned>(element));
  Index elements = 1, below = 0, above = element, all_steps = 0;
  for (int axis = 0; axis < axes; ++axis) {
    const Index size = sizes[axis], bytes = size > 1 ? steps[axis] * bytes_per_step : 0;
    shape.sizes[axis] = size;
    strides.sizes[axis] = bytes >> shift;
    elements *= size;
    all_steps |= bytes;
    below += std::min<Index>(bytes, 0) * (size - 1);
    above += std::max<Index>(bytes, 0) * (size - 1);
  }
  shape.axes = strides.axes = axes;
  count = elements;
  is_native &= (all_steps & (element - 1)) == 0;
  begin_ = reinterpret_cast<std::uintptr_t>(data) + below;
  end_ = reinterpret_cast<std::uintptr_t>(data) + above;
}

void Array::describe_numpy() {
  PyArrayObject* array = numpy_of(object);
  const int type = PyArray_TYPE(array);
  int index = type == NPY_FLOAT ? static_cast<int>(Dtype::float32) : kKnown - 1;
  while (index >= 0 && known[index].numpy->type_num != type) --index;
  if (index < 0 && !PyTypeNum_ISINTEGER(type) && !PyTypeNum_ISBOOL(type)) {
    throw Complaint{PyExc_TypeError, "has dtype " + dtype_text() + kExpected};
  }
  data = PyArray_BYTES(array);
  element_bytes = static_cast<int>(PyArray_ITEMSIZE(array));
  dtype = index < 0 ? integer_of(element_bytes) : static_cast<Dtype>(index);
  device = kCpu;
  is_native = PyArray_ISBEHAVED_RO(array);
  is_writable = PyArray_ISWRITEABLE(array);
  measure(PyArray_NDIM(array), PyArray_DIMS(array), PyArray_STRIDES(array), 1);
}

void Array::describe_capsule(nb::handle capsule) {
  lease_ = std::make_unique<Lease>(nb::cast<Lease>(capsule, false));
  const auto code = static_cast<Code>(lease_->dtype().code);
  int index = kKnown - 1;
  while (index >= 0 && (known[index].code != code || known[index].bits != lease_->dtype().bits)) {
    --index;
  }
  if (index < 0 && code != Code::Int && code != Code::UInt && code != Code::Bool) {
    throw Complaint{PyExc_TypeError, "has dtype " + dtype_text() + kExpected};
  }
  const int where = lease_->device_type();
  if (where == nb::device::cpu::value || where == nb::device::cuda_host::value) {
    device = kCpu;
  } else if (where == nb::device::cuda::value || where == nb::device::cuda_managed::value) {
    device = lease_->device_id();
  } else {
    throw Complaint{PyExc_ValueError, "is on a device that is neither the CPU nor a CUDA GPU"};
  }
  data = static_cast<char*>(const_cast<void*>(lease_->data()));
  element_bytes = static_cast<int>(lease_->itemsize());
  dtype = index < 0 ? integer_of(element_bytes) : static_cast<Dtype>(index);
  is_writable = true;  // Neither framework has read-only arrays.
  is_native = reinterpret_cast<std::uintptr_t>(data) % (element_bytes >> is_complex(dtype)) == 0;
  measure(static_cast<int>(lease_->ndim()), lease_->shape_ptr(), lease_->stride_ptr(),
          element_bytes);
  if (data == nullptr && count > 0) throw Complaint{PyExc_ValueError, "has no memory"};
}

void Array::borrow(nb::handle source, bool is_output) {
  object = nb::borrow(source);
  if (PyArray_CheckExact(source.ptr())) return describe_numpy();
  const nb::object lent = call_complaining("lend", source, is_output);
  object = lent[0];
  PyArray_Check(object.ptr()) ? describe_numpy() : describe_capsule(lent[1]);
}

void Array::allocate(const Array* like, const Shape& sizes, Dtype type, bool by_columns) {
  if (like == nullptr) {
    object = new_numpy(known[static_cast<int>(type)].numpy, sizes, nullptr, nullptr, by_columns);
    return describe_numpy();
  }
  nb::list list;
  for (int axis = 0; axis < sizes.axes; ++axis) list.append(sizes[axis]);
  const nb::object lent = call_frameworks("empty", like->object, list, name_of(type), by_columns);
  object = lent[0];
  describe_capsule(lent[1]);
}

// Of an array on a GPU, only the addresses may be used.
nb::object Array::as_numpy() const {
  if (is_numpy()) return object;
  PyArray_Descr* type = known[static_cast<int>(dtype)].numpy;
  if (is_integer(dtype)) {
    constexpr int kSigned[] = {NPY_INT8, NPY_INT16, NPY_INT32, NPY_INT64};
    constexpr int kUnsigned[] = {NPY_UINT8, NPY_UINT16, NPY_UINT32, NPY_UINT64};
    const bool is_signed = static_cast<Code>(lease_->dtype().code) == Code::Int;
    const int width = std::countr_zero(static_cast<unsigned>(element_bytes));
    type = PyArray_DescrFromType((is_signed ? kSigned : kUnsigned)[width]);
    Py_DECREF(type);  // NumPy's own types are never freed.
  }
  Shape bytes = strides;
  for (int axis = 0; axis < bytes.axes; ++axis) bytes.sizes[axis] *= element_bytes;
  return new_numpy(type, shape, bytes.sizes.data(), data, NPY_ARRAY_WRITEABLE);
}

void Array::assign(const Array& from) {
  if (count == 0) return;
  if (device != kCpu) {
    call_frameworks("assign", object, from.object);
  } else if (dtype == from.dtype && is_native && from.is_native && shape == from.shape &&
             strides == from.strides && is_dense()) {
    copy_bytes(data, from.data, count * element_bytes);
  } else {
    const nb::object to = as_numpy(), values = from.as_numpy();
    if (retaking_gil([&] { return PyArray_CopyInto(numpy_of(to), numpy_of(values)); }) != 0) {
      throw nb::python_error();
    }
  }
}

void Array::assign_zero() {
  if (count == 0) return;
  if (device != kCpu) {
    call_frameworks("assign", object, 0);
  } else {
    const nb::object to = as_numpy(), zero = nb::float_(0.0);
    if (retaking_gil([&] { return PyArray_FillWithScalar(numpy_of(to), zero.ptr()); }) != 0) {
      throw nb::python_error();
    }
  }
}

void Array::clamp(Dtype type) {
  if (count == 0) return;
  const bool is_single = type == Dtype::float32 || type == Dtype::complex64;
  call_frameworks(
      "clamp", device == kCpu ? as_numpy() : object,
      is_single ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max());
}

bool Array::overlaps(const Array& other) const {
  if (count == 0 || other.count == 0 || begin_ >= other.end_ || other.begin_ >= end_) return false;
  // Two blocks of one matrix interleave without sharing anything.
  return nb::cast<bool>(call_frameworks("may_share_memory", as_numpy(), other.as_numpy()));
}

bool Array::coincides(const Array& other) const {
  return data == other.data && dtype == other.dtype && is_native == other.is_native &&
         shape == other.shape && strides == other.strides && end_ == other.end_;
}

// In an array made by slicing and transposing, each stride clears all that the shorter ones reach.
bool Array::repeats_elements() const {
  // NumPy's strides need not be whole elements, so they are taken in bytes.
  const Index* steps = is_numpy() ? PyArray_STRIDES(numpy_of(object)) : strides.sizes.data();
  const Index element = is_numpy() ? element_bytes : 1;
  bool repeats = false;
  for (int axis = 0; axis < shape.axes; ++axis) {
    const Index stride = std::abs(steps[axis]);
    Index reach = element;
    for (int other = 0; other < shape.axes; ++other) {
      const Index step = std::abs(steps[other]);
      if (other != axis && step <= stride) reach += step * (shape[other] - 1);
    }
    repeats |= shape[axis] > 1 && stride < reach;
  }
  return repeats && count > 0;
}

std::string Array::dtype_text() const {
  const nb::object type = object.attr("dtype");
  return nb::steal<nb::str>(checked(PyObject_Str(type.ptr())).release()).c_str();
}

void* Array::stream() const { return PyLong_AsVoidPtr(call_frameworks("stream", object).ptr()); }

bool Array::is_capturing() const { return nb::cast<bool>(call_frameworks("is_capturing", object)); }

void Array::keep_for_graph() const { call_frameworks("keep_for_graph", object); }

nb::object Array::release() {
  if (!is_numpy() || shape.axes > 0) return std::move(object);
  return checked(PyArray_Return(numpy_of(object.release())));
}

void expect_plain(nb::handle value) {
  if (!PyArray_CheckExact(value.ptr())) call_complaining("expect_plain", value);
}

bool is_plain_float(nb::handle number) {
  return PyFloat_CheckExact(number.ptr()) || Py_IS_TYPE(number.ptr(), &PyDoubleArrType_Type);
}

bool is_complex_number(nb::handle number) {
  PyObject* const value = number.ptr();
  if (PyComplex_CheckExact(value)) return true;
  if (PyArray_CheckAnyScalarExact(value) && !PyArray_IsScalar(value, Timedelta) &&
      !PyArray_IsScalar(value, Datetime)) {
    return PyArray_IsScalar(value, ComplexFloating);
  }
  return nb::cast<bool>(call_complaining("is_complex_factor", number));
}

Dtype dtype_from(nb::handle dtype) {
  const nb::str name(call_frameworks("name_of", dtype));
  for (int index = static_cast<int>(Dtype::e4m3); index < kKnown; ++index) {
    if (std::strcmp(name.c_str(), known[index].name) == 0) return static_cast<Dtype>(index);
  }
  throw Complaint{PyExc_TypeError, std::string("is ") + name.c_str() + kExpected};
}

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
  frameworks = nb::module_::import_("ridgeblas._frameworks").release();
  nb::module_::import_("ml_dtypes");  // It teaches NumPy the names of its types.
  for (Known& type : known) {
    if (PyArray_DescrConverter(nb::str(type.name).ptr(), &type.numpy) == 0) {
      throw nb::python_error();
    }
  }
}

}  // namespace ridge::python
