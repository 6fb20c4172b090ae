#include <ridge/level1.h>
#include <ridge/level1_half.h>

#include <functional>

#include "ops/call.h"

namespace ridge {
namespace {

using job::Backend;
using job::Formula;
using job::Measure;
using job::strided;
using ops::are_sound;
using ops::Check;
using ops::scale_of;

constexpr ops::Rules kRules{.zero_strides = true, .in_place = true};

template <class T, int kValue>
constexpr Factor<T> kConstant = kValue;

// S is the type in memory. Where x is not read, pass y for it.
template <Formula kFormula, class S, class Number = std::conditional_t<Scalar<S>, S, float>>
RIDGE_INLINE void map(const Context& ctx, const char* name, const Vector<const S>& x,
                      const Vector<S>& y, const Factor<Number>& alpha = kConstant<Number, 0>,
                      const Factor<Number>& beta = kConstant<Number, kFormula == Formula::add>) {
  using T = std::conditional_t<Scalar<S>, S, float>;
  constexpr bool kScales = kFormula == Formula::scale || kFormula == Formula::scale_parts;
  constexpr bool kRotates = kFormula == Formula::rotate;
  const auto is_plain = [&]() RIDGE_LAMBDA {
    return ops::are_values(alpha, beta) &&
           (kScales ? are_sound(y) : x.size() == y.size() && are_sound(y, x));
  };
  const auto checks = [&, name] {
    const ops::Argument output(kScales ? "x" : "y", y);
    const Check check(name, {{"x", x}, output}, kRules);
    check.size(output, x.size());
    check.value(ctx, kRotates ? "s" : "beta", beta);
    const bool is_zero = check.value(ctx, kRotates ? "c" : "alpha", alpha) == Number{0};
    const bool adds = kFormula == Formula::add || kFormula == Formula::combine;
    check.memory(output, {{"x", x}}, !adds || !is_zero);
  };
  ops::dispatch(ctx, is_plain, checks, [&](const Backend& on) RIDGE_LAMBDA {
    const job::Scale<T> first = scale_of<T>(on, alpha), second = scale_of<T>(on, beta);
    if constexpr (Scalar<S>) {
      ops::map<kFormula>(on, x, y, first, second);
    } else if (y.size() != 0 && (kRotates || !first.is(kScales ? 1 : 0))) {
      on.run(job::Map<S, T>{kFormula, y.size(), strided(x).writable(), strided(y), first, second});
    }
  });
}

template <class T>
const Backend& check_rotm(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
                          const T* param) {
  return ops::checked(ctx, [&] {
    const Check check("rotm", {{"x", x}, {"y", y}}, kRules);
    check.size({"y", y}, x.size());
    check.pointer("param", param);
    check.memory({"y", y}, {{"x", x}});
  });
}

// Returns work(the back end). Pass x for y if there is only one vector.
template <class S>
RIDGE_INLINE auto with_inputs(const Context& ctx, const char* name, const Vector<const S>& x,
                              const Vector<const S>& y, auto work) {
  const auto is_plain = [&]() RIDGE_LAMBDA {
    return x.size() == y.size() && are_sound(x) && are_sound(y);
  };
  const auto checks = [&, name] {
    const Check check(name, {{"x", x}, {"y", y}}, kRules);
    check.size({"y", y}, x.size());
    check.memory({"x", x});
    check.memory({"y", y});
  };
  return ops::dispatch(ctx, is_plain, checks, work);
}

// Through the entry that pick(the back end's Reductions) gives.
template <class T>
RIDGE_INLINE auto reduce_here(const Context& ctx, const char* name, const Vector<const T>& x,
                              const Vector<const T>& y, auto pick, auto... if_empty) {
  return with_inputs(ctx, name, x, y, [&, pick, if_empty...](const Backend& on) RIDGE_LAMBDA {
    return ops::reduce(on, std::invoke(pick, on.reductions<T>()), x, y, if_empty...);
  });
}

// Stores the result in the device's memory, or else the host's.
template <class S>
void reduce_into(const Context& ctx, Measure measure, const Vector<const S>& x,
                 const Vector<const S>& y, void* result, bool is_for_host = false) {
  const char* name =
      std::array{"dot", "dsdot", "nrm2", "asum", "iamax", "iamin"}[static_cast<int>(measure)];
  with_inputs(ctx, name, x, y, [&](const Backend& on) {
    Check(name, {}).pointer("result", result);
    on.run(job::Reduction<S, std::conditional_t<Scalar<S>, S, float>>{
        measure, x.size(), strided(x), strided(y), result, is_for_host});
  });
}

void check_pointers(const char* operation,
                    std::initializer_list<std::pair<const char*, const void*>> pointers) {
  for (const auto& [name, address] : pointers) Check(operation, {}).pointer(name, address);
}

}  // namespace

template <class T, class>
void copy(const Context& ctx, const detail::In<Vector<const T>>& x, const Vector<T>& y) {
  map<Formula::copy>(ctx, "copy", x, y);
}

template <class T, class>
void swap(const Context& ctx, const Vector<T>& x, const Vector<T>& y) {
  map<Formula::swap, T>(ctx, "swap", x, y);
}

template <class T, class>
void scal(const Context& ctx, const detail::In<Factor<T>>& alpha, const Vector<T>& x) {
  map<Formula::scale, T>(ctx, "scal", x, x, alpha);
}

template <class T, class>
void scal_real(const Context& ctx, const Factor<Real<T>>& alpha, const Vector<T>& x) {
  map<Formula::scale_parts, T>(ctx, "scal_real", x, x, alpha);
}

template <class T, class>
void axpy(const Context& ctx, const detail::In<Factor<T>>& alpha,
          const detail::In<Vector<const T>>& x, const Vector<T>& y) {
  map<Formula::add, T, T>(ctx, "axpy", x, y, alpha);
}

template <class T, class>
void axpby(const Context& ctx, const detail::In<Factor<T>>& alpha,
           const detail::In<Vector<const T>>& x, const detail::In<Factor<T>>& beta,
           const Vector<T>& y) {
  map<Formula::combine>(ctx, "axpby", x, y, alpha, beta);
}

template <class T, class>
void rot(const Context& ctx, const Vector<T>& x, const Vector<T>& y, const Factor<Real<T>>& c,
         const Factor<Real<T>>& s) {
  map<Formula::rotate, T>(ctx, "rot", x, y, c, s);
}

template <class T, class>
void rotm(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
          const std::array<T, 5>& param) {
  ops::rotm(check_rotm(ctx, x, y, param.data()), x, y, param.data());
}

template <class T, class>
void rotm(const Context& ctx, const Vector<T>& x, const Vector<T>& y, const detail::In<T>* param) {
  const Backend& on = check_rotm(ctx, x, y, param);
  if (!on.has_own_memory) return ops::rotm(on, x, y, param);
  job::Map<T> job{Formula::rotate_by_h, x.size(), strided(x), strided(y)};
  for (int i = 0; i < 5; ++i) job.param[i].address = param + i;
  if (x.size() != 0) on.run(job);
}

template <class T, class>
Rotation<T> rotg(T a, T b) {
  Rotation<T> rotation{0, 0, a};
  ops::default_backend().run(job::MakeRotation<T>{&rotation.r, &b, &rotation.c, &rotation.s});
  return rotation;
}

template <class T, class>
void rotg(const Context& ctx, T* a, T* b, Real<T>* c, T* s) {
  check_pointers("rotg", {{"a", a}, {"b", b}, {"c", c}, {"s", s}});
  ops::backend_of(ctx).run(job::MakeRotation<T>{a, b, c, s});
}

template <class T, class>
std::array<T, 5> rotmg(T& d1, T& d2, T& x, T y) {
  return job::modified_rotation(d1, d2, x, y);
}

template <class T, class>
void rotmg(const Context& ctx, T* d1, T* d2, T* x, const detail::In<T>* y, T* param) {
  check_pointers("rotmg", {{"d1", d1}, {"d2", d2}, {"x", x}, {"y", y}, {"param", param}});
  ops::backend_of(ctx).run(job::MakeModifiedRotation<T>{d1, d2, x, y, param});
}

// x conj(y) is conj(conj(x) y).
template <class T, class>
T detail::dot(const Context& ctx, const Vector<const T>& x, const Vector<const T>& y) {
  const bool of_x = strided(x).conjugated, of_y = strided(y).conjugated;
  const auto sum =
      reduce_here(ctx, "dot", x, y, [=](const auto& table) { return table.dot[of_x != of_y]; });
  return job::conjugate_if(of_y && x.size() != 0, std::bit_cast<T>(sum));
}

double dsdot(const Context& ctx, const Vector<const float>& x, const Vector<const float>& y) {
  return reduce_here(ctx, "dsdot", x, y, &job::Reductions<float>::dot_in_double);
}

template <class T, class>
Real<T> detail::nrm2(const Context& ctx, const Vector<const T>& x) {
  return reduce_here(ctx, "nrm2", x, x, &job::Reductions<T>::norm);
}

template <class T, class>
Real<T> detail::asum(const Context& ctx, const Vector<const T>& x) {
  return reduce_here(ctx, "asum", x, x, &job::Reductions<T>::magnitudes);
}

template <class T, class>
Index detail::extreme(const Context& ctx, const Vector<const T>& x, bool largest) {
  const auto pick = [=](const auto& table) { return table.extreme[largest]; };
  return reduce_here(ctx, largest ? "iamax" : "iamin", x, x, pick, -1);
}

template <class T, class>
void detail::reduce(const Context& ctx, Measure measure, const Vector<const T>& x,
                    const Vector<const T>& y, void* result) {
  reduce_into(ctx, measure, x, y, result);
}

void dsdot(const Context& ctx, const Vector<const float>& x, const Vector<const float>& y,
           double* result) {
  reduce_into(ctx, Measure::dot_in_double, x, y, result);
}

#define RIDGE_DEFINE_HALF(T)                                                                       \
  void scal(const Context& ctx, const Factor<float>& alpha, const Vector<T>& x) {                  \
    map<Formula::scale, T>(ctx, "scal", x, x, alpha);                                              \
  }                                                                                                \
  void axpy(const Context& ctx, const Factor<float>& alpha, const Vector<const T>& x,              \
            const Vector<T>& y) {                                                                  \
    map<Formula::add, T, float>(ctx, "axpy", x, y, alpha);                                         \
  }                                                                                                \
  void rot(const Context& ctx, const Vector<T>& x, const Vector<T>& y, const Factor<float>& c,     \
           const Factor<float>& s) {                                                               \
    map<Formula::rotate, T>(ctx, "rot", x, y, c, s);                                               \
  }                                                                                                \
  float detail::reduce_halves(const Context& ctx, const Vector<const T>& x,                        \
                              const Vector<const T>* y, float* result, bool stores) {              \
    float returned = 0;                                                                            \
    reduce_into(ctx, y ? Measure::dot : Measure::norm, x, y ? *y : x, stores ? result : &returned, \
                !stores);                                                                          \
    return returned;                                                                               \
  }
RIDGE_DEFINE_HALF(Float16)
RIDGE_DEFINE_HALF(BFloat16)

// clang-format off
#define RIDGE_INSTANTIATE(T)                                                               \
  template void copy<T>(const Context&, const Vector<const T>&, const Vector<T>&);         \
  template Rotation<T> rotg(T, T);                                                         \
  template void rotg(const Context&, T*, T*, Real<T>*, T*);                                \
  RIDGE_INSTANCE(swap<T>) RIDGE_INSTANCE(scal<T>) RIDGE_INSTANCE(scal_real<T>)             \
  RIDGE_INSTANCE(axpy<T>) RIDGE_INSTANCE(axpby<T>) RIDGE_INSTANCE(rot<T>)                  \
  RIDGE_INSTANCE(detail::dot<T>) RIDGE_INSTANCE(detail::nrm2<T>)                           \
  RIDGE_INSTANCE(detail::asum<T>) RIDGE_INSTANCE(detail::extreme<T>) RIDGE_INSTANCE(detail::reduce<T>)
// clang-format on
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

#define RIDGE_INSTANTIATE_REAL(T)                                                                  \
  template void rotm(const Context&, const Vector<T>&, const Vector<T>&, const std::array<T, 5>&); \
  template void rotm(const Context&, const Vector<T>&, const Vector<T>&, const T*);                \
  template void rotmg(const Context&, T*, T*, T*, const T*, T*);                                   \
  template std::array<T, 5> rotmg(T&, T&, T&, T);
RIDGE_INSTANTIATE_REAL(float)
RIDGE_INSTANTIATE_REAL(double)

}  // namespace ridge
