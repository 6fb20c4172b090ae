// Level 1, in its three generations: typed, with the types as arguments, and with scalars by value.
#include <ridge/level1.h>
#include <ridge/level1_half.h>

#include <vector>

#include "fronts/aclblas/call.h"

using namespace ridge;
using namespace ridge::acl;

namespace {

// reduce(result) stores on the device, and reduce() returns.
template <class T, class Reduce>
void store(const Stream& on, Named<T*> result, const Reduce& reduce) {
  if (on.is_remote(non_null(result))) return reduce(result.value);
  *result.value = reduce();
}

template <class T>
void store_zero(const Stream& on, T* result) {
  if (result == nullptr) return;
  if (on.is_remote(result)) return on.fill(result, 0, sizeof(T));
  *result = T(0);
}

template <class T>
void store_dot(const Stream& on, const Vector<const T>& x, const Vector<const T>& y,
               Named<T*> result) {
  if constexpr (Scalar<T>) {
    store(on, result, [&](auto... place) { return dot(on, x, y, place...); });
  } else {
    non_null(result);
    on.write(result.value, T(dot(on, x, y)));
  }
}

template <class T>
void store_norm(const Stream& on, const Vector<T>& x, Named<float*> result) {
  store(on, result, [&](auto... place) { return nrm2(on, x, place...); });
}

// Looks at runs that double in length, so that a GPU is not asked for each element.
Index count_leading_nans(const Stream& on, const Vector<const float>& x) {
  const Index longest = 1 + (Index{1} << 16) / x.stride();
  std::vector<float> run;
  Index found = 0;
  while (found < x.size()) {
    const Index count = std::min({found + 1, x.size() - found, longest});
    run.resize((count - 1) * x.stride() + 1);
    on.copy(run.data(), x.data() + found * x.stride(), run.size() * sizeof(float));
    on.wait();
    for (Index i = 0; i < count; ++i, ++found) {
      if (!std::isnan(run[i * x.stride()])) return found;
    }
  }
  return found;
}

// The core lets a NaN in first place win, as BLAS does. Here it is passed over like any other.
void store_extreme(const Stream& on, bool largest, Number n, Named<const float*> x, Number incx,
                   Named<int*> result) {
  if (is_empty(n) || incx.value <= 0) return store_zero(on, result.value);
  const auto all = vector_at(x, n.value, incx);
  non_null(result);
  const auto search = [&](Index first) {
    const auto rest = vector(all.data() + first * all.stride(), all.size() - first, all.stride());
    return first + (largest ? iamax(on, rest) : iamin(on, rest));
  };
  Index index = search(0);
  const Index nans = index == 0 ? count_leading_nans(on, all) : 0;
  if (nans > 0 && nans < all.size()) index = search(nans);
  on.write(result.value, static_cast<int>(index + 1));
}

// Calls work(T{}) with the element type of an Ex function.
template <class Work>
void with_type(Number type, const Work& work) {
  if (type.value == ACL_FLOAT) return work(float{});
  if (type.value == ACL_FLOAT16) return work(Float16{});
  require(type.value == ACL_BF16, type, "ACL_FLOAT, ACL_FLOAT16 or ACL_BF16", kNotSupported);
  work(BFloat16{});
}

void require_types(std::initializer_list<Number> floats, Number xType = Named{"", 0},
                   std::initializer_list<Number> like_x = {}) {
  for (const Number type : floats)
    require(type.value == ACL_FLOAT, type, "ACL_FLOAT", kNotSupported);
  for (const Number type : like_x) {
    require(type.value == xType.value, type, "the same as xType", kNotSupported);
  }
}

// For the functions that look at an operand before its type.
template <class Void>
void check_untyped(Named<Void*> data, Index size, Number inc) {
  vector_at(as<char>(data), size, inc);
}

void require_one_side(const Stream& on, std::initializer_list<Named<const float*>> pointers) {
  for (const auto& pointer : pointers) non_null(pointer);
  for (const auto& [name, address] : pointers) {
    if (on.is_on_device(address) == on.is_on_device(pointers.begin()->value)) continue;
    fail(kInvalidValue, name, "is not with the first pointer; expected all on the host or device");
  }
}

// The interface fixes the arithmetic of the two rotations, step by step. The core's are more
// careful, and so differ in the last bits, for infinities and at the very thresholds of rescaling.

struct Givens {
  float r = 0;
  float z = 0;
  float c = 1;
  float s = 0;
};

Givens givens(float a, float b) {
  if (a == 0 && b == 0) return {};
  const bool a_is_larger = std::abs(a) > std::abs(b);
  const float larger = a_is_larger ? a : b;
  const float t = std::clamp(std::abs(larger), 0x1p-126F, 0x1p127F);
  const float length = t * std::sqrt((a / t) * (a / t) + (b / t) * (b / t));
  const float r = larger < 0 ? -length : length;
  const float c = a / r;
  const float s = b / r;
  return {r, a_is_larger ? s : c == 0 ? 1 : 1 / c, c, s};
}

std::array<float, 5> modified_givens(float& d1, float& d2, float& x, float y) {
  const float p1 = d1 * x;
  const float p2 = d2 * y;
  if (!(d1 < 0) && p2 == 0) return {-2, 0, 0, 0, 0};
  const bool keeps_order = std::abs(p1 * x) > std::abs(p2 * y);
  std::array<float, 5> param = keeps_order ? std::array<float, 5>{0, 0, -y / x, p2 / p1, 0}
                                           : std::array<float, 5>{1, p1 / p2, 0, 0, x / y};
  float& flag = param[0];
  const float growth = keeps_order ? 1 - param[3] * param[2] : 1 + param[1] * param[4];
  if (d1 < 0 || (keeps_order ? !(growth > 0) : p2 * y < 0)) {
    d1 = d2 = x = 0;
    return {-1, 0, 0, 0, 0};
  }
  if (!keeps_order) std::swap(d1, d2);
  d1 /= growth;
  d2 /= growth;
  x = (keeps_order ? x : y) * growth;

  const auto rescale = [&](float& d, std::initializer_list<float*> row) {
    while (d != 0 && std::isfinite(d) &&
           (std::abs(d) <= 5.96046e-8F || std::abs(d) >= 1.67772e7F)) {
      // The implied entries are written out once. Reference BLAS 3.11 does so at every step, which
      // undoes the steps before.
      if (flag == 0) {
        param[1] = param[4] = 1;
      } else if (flag == 1) {
        param[2] = -1;
        param[3] = 1;
      }
      flag = -1;
      const float step = std::abs(d) < 1 ? 1.0F / 4096 : 4096;
      d /= step * step;
      for (float* entry : row) *entry *= step;
    }
  };
  rescale(d1, {&param[1], &param[3], &x});
  rescale(d2, {&param[2], &param[4]});
  return param;
}

Status complex_dot(aclblasHandle_t handle, Index n, const void* x, Index incx, const void* y,
                   Index incy, void* result, bool conjugates,
                   const char* function = __builtin_FUNCTION()) {
  const auto body = [&](const Stream& on) {
    if (n <= 0) return store_zero(on, non_null(as<Complex>(ARG(result))));
    const auto first = vector_at(as<Complex>(ARG(x)), n, ARG(incx));
    store_dot(on, conjugates ? conjugated(first) : first,
              vector_at(as<Complex>(ARG(y)), n, ARG(incy)), as<Complex>(ARG(result)));
  };
  return call(handle, kNotInitialized, body, function);
}

}  // namespace

Status aclblasScopy(aclblasHandle_t handle, int n, const float* x, int incx, float* y, int incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    copy(on, vector_at(ARG(x), n, ARG(incx)), vector_at(ARG(y), n, ARG(incy)));
  });
}

Status aclblasSaxpy(aclblasHandle_t handle, int n, const float* alpha, float* x, int incx, float* y,
                    int incy) {
  return call(handle, [&](const Stream& on) {
    if (n <= 0) return;
    axpy(on, factor(on, ARG(alpha)), vector_at(ARG(x), n, ARG(incx)),
         vector_at(ARG(y), n, ARG(incy)));
  });
}

Status aclblasSscal(aclblasHandle_t handle, int n, const float* alpha, float* x, int incx) {
  return call(handle, [&](const Stream& on) {
    if (n <= 0) return;
    const auto by = factor(on, ARG(alpha));
    non_null(ARG(x));
    if (incx > 0) scal(on, by, vector_at(ARG(x), n, ARG(incx)));
  });
}

Status aclblasSswap(aclblasHandle_t handle, int n, float* x, int incx, float* y, int incy) {
  return call(handle, [&](const Stream& on) {
    if (n <= 0) return;
    at_least(ARG(incx), 1);
    at_least(ARG(incy), 1);
    swap(on, vector_at(ARG(x), n, ARG(incx)), vector_at(ARG(y), n, ARG(incy)));
  });
}

Status aclblasSdot(aclblasHandle_t handle, int64_t n, const float* x, int64_t incx, const float* y,
                   int64_t incy, float* result) {
  return call(handle, [&](const Stream& on) {
    if (n <= 0) return store_zero(on, result);
    store_dot(on, vector_at(ARG(x), n, ARG(incx)), vector_at(ARG(y), n, ARG(incy)), ARG(result));
  });
}

Status aclblasSasum(aclblasHandle_t handle, int n, const float* x, int incx, float* result) {
  return call(handle, kNotInitialized, [&](const Stream& on) {
    non_null(ARG(result));
    if (n <= 0 || incx <= 0) return store_zero(on, result);
    const auto all = vector_at(ARG(x), n, ARG(incx));
    store(on, ARG(result), [&](auto... place) { return asum(on, all, place...); });
  });
}

Status aclblasSnrm2(aclblasHandle_t handle, int n, const float* x, int incx, float* result) {
  return call(handle, kNotInitialized, [&](const Stream& on) {
    non_null(ARG(result));
    if (n <= 0 || incx <= 0) return store_zero(on, result);
    store_norm(on, vector_at(ARG(x), n, ARG(incx)), ARG(result));
  });
}

Status aclblasIsamax(aclblasHandle_t handle, int n, const float* x, int incx, int* result) {
  return call(handle, [&](const Stream& on) {
    store_extreme(on, true, ARG(n), ARG(x), ARG(incx), ARG(result));
  });
}

Status aclblasIsamin(aclblasHandle_t handle, int n, const float* x, int incx, int* result) {
  return call(handle, [&](const Stream& on) {
    store_extreme(on, false, ARG(n), ARG(x), ARG(incx), ARG(result));
  });
}

Status aclblasSrot(aclblasHandle_t handle, int n, float* x, int incx, float* y, int incy,
                   const float* c, const float* s) {
  return call(handle, [&](const Stream& on) {
    if (n <= 0) return;
    const auto any_step = [n](Named<float*> data, Number inc) {
      return inc.value == 0 ? vector(non_null(data), n, 0) : vector_at(data, n, inc);
    };
    rot(on, any_step(ARG(x), ARG(incx)), any_step(ARG(y), ARG(incy)), factor(on, ARG(c)),
        factor(on, ARG(s)));
  });
}

Status aclblasSrotm(aclblasHandle_t handle, int n, float* x, int incx, float* y, int incy,
                    const float* param) {
  return call(handle, kNotInitialized, [&](const Stream& on) {
    if (n <= 0) return;
    rotm(on, vector_at(ARG(x), n, ARG(incx)), vector_at(ARG(y), n, ARG(incy)),
         on.read(non_null(as<std::array<float, 5>>(ARG(param)))));
  });
}

Status aclblasSrotg(aclblasHandle_t handle, float* a, float* b, float* c, float* s) {
  return call(handle, [&](const Stream& on) {
    require_one_side(on, {{"a", a}, {"b", b}, {"c", c}, {"s", s}});
    const Givens rotation = givens(on.read(a), on.read(b));
    on.write(a, rotation.r);
    on.write(b, rotation.z);
    on.write(c, rotation.c);
    on.write(s, rotation.s);
  });
}

Status aclblasSrotmg(aclblasHandle_t handle, float* d1, float* d2, float* x1, const float* y1,
                     float* param) {
  return call(handle, [&](const Stream& on) {
    require_one_side(on, {{"d1", d1}, {"d2", d2}, {"x1", x1}, {"y1", y1}, {"param", param}});
    float new_d1 = on.read(d1);
    float new_d2 = on.read(d2);
    float new_x1 = on.read(x1);
    on.write(as<std::array<float, 5>>(ARG(param)).value,
             modified_givens(new_d1, new_d2, new_x1, on.read(y1)));
    on.write(d1, new_d1);
    on.write(d2, new_d2);
    on.write(x1, new_x1);
  });
}

Status aclblasAxpyEx(aclblasHandle_t handle, int n, const void* alpha, aclDataType alphaType,
                     const void* x, aclDataType xType, int incx, void* y, aclDataType yType,
                     int incy, aclDataType executionType) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    with_type(ARG(xType), [&]<class T>(T) {
      require_types({ARG(alphaType), ARG(executionType)}, ARG(xType), {ARG(yType)});
      axpy(on, factor(on, as<float>(ARG(alpha))), vector_at(as<T>(ARG(x)), n, ARG(incx)),
           vector_at(as<T>(ARG(y)), n, ARG(incy)));
    });
  });
}

Status aclblasScalex(aclblasHandle_t handle, int n, const void* alpha, aclDataType alphaType,
                     void* x, aclDataType xType, int incx, aclDataType executionType) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    non_null(ARG(alpha));
    non_null(ARG(x));
    with_type(ARG(xType), [&]<class T>(T) {
      require_types({ARG(alphaType), ARG(executionType)});
      if (incx <= 0) return;
      scal(on, factor(on, as<float>(ARG(alpha))), vector_at(as<T>(ARG(x)), n, ARG(incx)));
    });
  });
}

Status aclblasDotEx(aclblasHandle_t handle, int n, const void* x, aclDataType xType, int incx,
                    const void* y, aclDataType yType, int incy, void* result,
                    aclDataType resultType, aclDataType executionType) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) {
      if (resultType == ACL_FLOAT) store_zero(on, static_cast<float*>(result));
      if (resultType == ACL_FLOAT16 || resultType == ACL_BF16) {
        store_zero(on, static_cast<std::uint16_t*>(result));
      }
      return;
    }
    check_untyped(ARG(x), n, ARG(incx));
    check_untyped(ARG(y), n, ARG(incy));
    non_null(ARG(result));
    with_type(ARG(xType), [&]<class T>(T) {
      require_types({ARG(executionType)}, ARG(xType), {ARG(yType), ARG(resultType)});
      store_dot(on, vector_at(as<T>(ARG(x)), n, ARG(incx)), vector_at(as<T>(ARG(y)), n, ARG(incy)),
                as<T>(ARG(result)));
    });
  });
}

Status aclblasRotEx(aclblasHandle_t handle, int n, void* x, aclDataType xType, int incx, void* y,
                    aclDataType yType, int incy, const void* c, const void* s, aclDataType csType,
                    aclDataType executionType) {
  return call(handle, [&](const Stream& on) {
    require(incx != 0, ARG(incx), "any other");
    require(incy != 0, ARG(incy), "any other");
    if (is_empty(ARG(n))) return;
    check_untyped(ARG(x), n, ARG(incx));
    check_untyped(ARG(y), n, ARG(incy));
    non_null(ARG(c));
    non_null(ARG(s));
    with_type(ARG(xType), [&]<class T>(T) {
      require_types({ARG(executionType)}, ARG(xType), {ARG(yType), ARG(csType)});
      const auto widened = [&](Named<const T*> scalar) -> Factor<float> {
        if constexpr (Scalar<T>) return factor(on, scalar);
        return static_cast<float>(on.read(scalar.value));
      };
      rot(on, vector_at(as<T>(ARG(x)), n, ARG(incx)), vector_at(as<T>(ARG(y)), n, ARG(incy)),
          widened(as<T>(ARG(c))), widened(as<T>(ARG(s))));
    });
  });
}

Status aclblasSnrm2Ex(aclblasHandle_t handle, aclDataType xtype, const void* x, int64_t n,
                      int64_t incx, void* result) {
  return call(handle, kNotInitialized, [&](const Stream& on) {
    if (is_empty(ARG(n))) return store_zero(on, static_cast<float*>(result));
    require(n <= UINT32_MAX, ARG(n), "at most UINT32_MAX");
    require(xtype == ACL_FLOAT || xtype == ACL_FLOAT16, ARG(xtype), "ACL_FLOAT or ACL_FLOAT16");
    with_type(ARG(xtype), [&]<class T>(T) {
      store_norm(on, vector_at(as<T>(ARG(x)), n, ARG(incx)), as<float>(ARG(result)));
    });
  });
}

Status aclblasCaxpy(aclblasHandle_t handle, int64_t n, aclblasComplex alpha, aclblasComplex* x,
                    int64_t incx, aclblasComplex* y, int64_t incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    axpy(on, complex_of(alpha), vector_at(as<Complex>(ARG(x)), n, ARG(incx)),
         vector_at(as<Complex>(ARG(y)), n, ARG(incy)));
  });
}

Status aclblasCscal(aclblasHandle_t handle, int64_t n, aclblasComplex alpha, aclblasComplex* x,
                    int64_t incx) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    const auto all = vector_at(as<Complex>(ARG(x)), n, ARG(incx));
    if (incx > 0) scal(on, complex_of(alpha), all);
  });
}

Status aclblasCsscal(aclblasHandle_t handle, int64_t n, float alpha, aclblasComplex* x,
                     int64_t incx) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    const auto all = vector_at(as<Complex>(ARG(x)), n, ARG(incx));
    if (incx > 0) scal_real(on, alpha, all);
  });
}

Status aclblasCswap(aclblasHandle_t handle, int64_t n, aclblasComplex* x, int64_t incx,
                    aclblasComplex* y, int64_t incy) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    swap(on, vector_at(as<Complex>(ARG(x)), n, ARG(incx)),
         vector_at(as<Complex>(ARG(y)), n, ARG(incy)));
  });
}

Status aclblasScnrm2(aclblasHandle_t handle, int64_t n, aclblasComplex* x, int64_t incx,
                     float* result) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return store_zero(on, result);
    store_norm(on, vector_at(as<Complex>(ARG(x)), n, ARG(incx)), ARG(result));
  });
}

Status aclblasScopy_legacy(aclblasHandle_t handle, uint8_t* x, uint8_t* y, int64_t n, int64_t incx,
                           int64_t incy) {
  return call(handle, [&](const Stream& on) {
    if (n <= 0) return;
    copy(on, vector_at(as<float>(ARG(x)), n, ARG(incx)),
         vector_at(as<float>(ARG(y)), n, ARG(incy)));
  });
}

Status aclblasCcopy(aclblasHandle_t handle, aclblasComplex* x, aclblasComplex* y, int64_t n,
                    int64_t incx, int64_t incy) {
  return call(handle, [&](const Stream& on) {
    if (n <= 0) return;
    copy(on, vector_at(as<Complex>(ARG(x)), n, ARG(incx)),
         vector_at(as<Complex>(ARG(y)), n, ARG(incy)));
  });
}

Status aclblasCdotu(aclblasHandle_t handle, int64_t n, uint8_t* x, int64_t incx, uint8_t* y,
                    int64_t incy, uint8_t* result) {
  return complex_dot(handle, n, x, incx, y, incy, result, false);
}

Status aclblasCdotc(aclblasHandle_t handle, int64_t n, uint8_t* x, int64_t incx, uint8_t* y,
                    int64_t incy, uint8_t* result) {
  return complex_dot(handle, n, x, incx, y, incy, result, true);
}

Status aclblasIamax(aclblasHandle_t handle, int64_t n, uint8_t* x, int64_t incx, uint8_t* result) {
  return call(handle, [&](const Stream& on) {
    require(n <= INT32_MAX, ARG(n), "at most INT32_MAX, which the result can hold");
    if (n > 0) vector_at(as<float>(ARG(x)), n, ARG(incx));
    if (n > 0) non_null(ARG(result));
    store_extreme(on, true, ARG(n), as<const float>(ARG(x)), ARG(incx), as<int>(ARG(result)));
  });
}

Status aclblasCsrot(aclblasHandle_t handle, int64_t n, aclblasComplex* x, int64_t incx,
                    aclblasComplex* y, int64_t incy, float c, float s) {
  return call(handle, [&](const Stream& on) {
    if (is_empty(ARG(n))) return;
    rot(on, vector_at(as<Complex>(ARG(x)), n, ARG(incx)),
        vector_at(as<Complex>(ARG(y)), n, ARG(incy)), c, s);
  });
}
