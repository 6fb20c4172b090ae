// The way from a function of the C++ API to its back end.
#pragma once

#include "ops/check.h"

namespace ridge::ops {

/// A factor in memory that the host can read is read now. The host cannot check that another
/// `is_real`, so its imaginary part is ignored.
template <class T>
RIDGE_INLINE Scale<T> scale_of(const Backend& on, const Factor<T>& factor, bool is_real = false) {
  Scale<T> scale = factor.value();
  if (!factor.is_on_device()) [[likely]] {
    return scale;
  }
  if (!on.has_own_memory) return value_at(factor);
  scale.address = factor.address();
  scale.is_real = is_real || factor.is_real();
  return scale;
}

/// The memory that an argument spans, if a few comparisons show that it is sound. They pass no huge
/// size and only positive strides; the rest the full checks judge.
struct Span {
  template <class T>
  RIDGE_INLINE Span(const Vector<T>& x) : Span(x.data(), x.size(), x.stride(), x.stride() > 0) {}
  template <class T, detail::Kind kKind>
  RIDGE_INLINE Span(const detail::View<T, kKind>& a)
      : Span(a.data(), Access::form(a).cols, pitch<kKind>(Access::form(a)),
             fits<kKind>(Access::form(a))) {}

  RIDGE_INLINE bool avoids(const Span& other) const {
    return end <= other.begin || other.end <= begin;
  }

  std::uintptr_t begin;
  std::uintptr_t end;
  bool is_sound;

 private:
  static constexpr bool are_modest(auto... sizes) {
    return static_cast<std::uint64_t>((... | sizes)) < 1 << 26;
  }
  template <class T>
  RIDGE_INLINE Span(T* data, Index lines, Index pitch, bool fits)
      : begin(reinterpret_cast<std::uintptr_t>(data)),
        end(begin + static_cast<std::uintptr_t>(lines) * pitch * sizeof(T)),
        is_sound(fits && are_modest(lines, pitch) && data != nullptr) {}

  template <detail::Kind kKind>
  RIDGE_INLINE static Index pitch(const Form& form) {
    const bool is_packed = kKind != detail::Kind::matrix && form.storage == detail::Storage::packed;
    return is_packed ? (form.rows >> 1) + 1 : form.ld;
  }
  template <detail::Kind kKind>
  RIDGE_INLINE static bool fits(const Form& form) {
    const bool is_full =
        static_cast<std::uint64_t>(form.rows) <= static_cast<std::uint64_t>(form.ld);
    if (kKind == detail::Kind::matrix) return is_full;
    if (kKind != detail::Kind::banded &&
        (form.rows != form.cols || form.uplo > Uplo::lower || form.diag > Diag::unit)) {
      return false;
    }
    if (form.storage != detail::Storage::band)
      return is_full || form.storage != detail::Storage::full;
    return are_modest(form.rows, form.below, form.above) && form.below + form.above < form.ld;
  }
};

/// Whether all are sound, and the output is apart from the rest.
RIDGE_INLINE bool are_sound(const Span& output, const auto&... inputs) {
  return output.is_sound && (... && (Span(inputs).is_sound && output.avoids(inputs)));
}

RIDGE_INLINE bool are_values(const auto&... factors) { return (... && !factors.is_on_device()); }

/// Runs the full checks, which alone build messages, and returns the context's back end.
const Backend& checked(const Context& ctx, const auto& checks) {
  if (detail::ContextAccess::checks_arguments(ctx)) checks();
  return backend_of(ctx);
}

template <class Checks, class Work>
__attribute__((noinline, cold)) auto check_and_run(const Context& ctx, const Checks& checks,
                                                   const Work& work) {
  return work(checked(ctx, checks));
}

/// Returns work(the back end), after the full checks unless the call is_plain(). A plain one has a
/// copy of the work to itself, in which all that is_plain() has shown folds away.
template <class Checks, class Work>
RIDGE_INLINE auto dispatch(const Context& ctx, auto is_plain, Checks checks, Work work) {
  const Backend& on = backend_of(ctx);  // First, since the compiler forgets all at an atomic load.
  if (is_plain()) return work(on);
  // Copies, so that the usual path need not put the captures in memory.
  return check_and_run(ctx, Checks(checks), Work(work));
}

}  // namespace ridge::ops
