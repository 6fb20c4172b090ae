// Level 3: how finished sums reach C.
#pragma once

#include "cpu/level3/kernels.h"
#include "cpu/level3/kernels/rows.h"

RIDGE_BEGIN_KERNELS

/// alpha sum + beta C.
template <class T, class V = Vec<T>>
struct Epilogue {
  /// The first two have an alpha of 1, and the third a real one.
  enum class Kind : std::uint8_t { copy, add, add_real, beta_zero, beta_one, beta_real, any };

  Multiplier<T, V> alpha;
  Multiplier<T, V> beta;
  Kind kind;

  static RIDGE_INLINE Kind kind_of(T alpha, T beta) {
    if (std::imag(beta) != 0) return Kind::any;
    if (std::real(beta) == 0) return alpha == T{1} ? Kind::copy : Kind::beta_zero;
    if (std::real(beta) != 1) return Kind::beta_real;
    if (alpha == T{1}) return Kind::add;
    return kComplex<T> && std::imag(alpha) == 0 ? Kind::add_real : Kind::beta_one;
  }
  static RIDGE_INLINE Epilogue of(T alpha, T beta) {
    return {Multiplier<T, V>::of(alpha), Multiplier<T, V>::of(beta), kind_of(alpha, beta)};
  }

  /// Calls use(result), where result(sum, address in C, mask) has no tests of its own. A product
  /// with 1 may flush a subnormal, and a real beta must not mix the parts of an infinity.
  RIDGE_INLINE void choose(const auto& use) const {
    const auto without_c = [&](const auto& of) RIDGE_LAMBDA {
      use([&](V sum, const T*, auto) RIDGE_LAMBDA { return of(sum); });
    };
    const auto with_c = [&](const auto& of) RIDGE_LAMBDA {
      use([&](V sum, const T* at, auto mask) RIDGE_LAMBDA { return of(sum, load(at, mask)); });
    };
    if (kind == Kind::copy) return without_c([](V sum) RIDGE_LAMBDA { return sum; });
    if (kind == Kind::add) return with_c([](V sum, V c) RIDGE_LAMBDA { return sum + c; });
    if (kind == Kind::beta_one) {
      return with_c([&](V sum, V c) RIDGE_LAMBDA { return alpha.times_plus(sum, c); });
    }
    if (kind == Kind::beta_zero) {
      return without_c([&](V sum) RIDGE_LAMBDA { return alpha.times(sum); });
    }
    if constexpr (kComplex<T>) {
      if (kind == Kind::add_real) {
        return with_c([&](V sum, V c) RIDGE_LAMBDA { return mul_add(sum, alpha.straight, c); });
      }
      if (kind == Kind::any) {
        return with_c([&](V sum, V c)
                          RIDGE_LAMBDA { return alpha.times_plus(sum, beta.times(c)); });
      }
    }
    with_c([&](V sum, V c) RIDGE_LAMBDA { return alpha.times_plus(sum, c * beta.straight); });
  }
};

/// The slow way out, for a part of the block that starts at `c`, and in which each column has its
/// own rows. The columns of `sums` are `step` apart.
template <class T>
__attribute__((noinline)) void finish_edge(const Product<T>& block, const Band& part, T* c, T* sums,
                                           Index step) {
  const Index rows = part.rows, cols = part.cols, c_step = block.c.step;
  const Range top{-part.above, part.below + 1};
  const bool has_one_mask = kVectorBytes > 32 && rows <= kLanes<T>;
  const auto for_each_column = [&](const auto& visit) RIDGE_LAMBDA {
    for (Index j = 0; j < cols; ++j) {
      visit(sums + j * step, c + j * c_step, Range{top.begin + j, top.end + j}.among({0, rows}));
    }
  };
  Epilogue<T>::of(block.alpha.value, block.beta.value).choose([&](const auto& result) RIDGE_LAMBDA {
    if (has_one_mask) {
      // A load that overlaps a masked store would wait for it.
      for_each_column([&](T* sum, T* at, Range held) RIDGE_LAMBDA {
        store(sum, result(load(sum), at, between<T>(held.begin, held.end)));
      });
      return;
    }
    for_each_column([&](T* sum, T* at, Range held) RIDGE_LAMBDA {
      const Index last = held.end - kLanes<T>;
      if (Index i = held.begin; i <= last) {
        const Vec<T> lowest = result(load(sum + last), at + last, Whole{});
        for (; i < last; i += kLanes<T>) store(at + i, result(load(sum + i), at + i, Whole{}));
        store(at + last, lowest);
      } else if (held.size() > 0) {
        with_rows<T>(held.size(), [&](auto some) RIDGE_LAMBDA {
          store_run(at + i, result(load(sum + i, some), at + i, some), some);
        });
      }
    });
  });
  if (!has_one_mask) return;
  for_each_column([&](T* sum, T* at, Range held)
                      RIDGE_LAMBDA { store_run(at, load(sum), between<T>(held.begin, held.end)); });
}

RIDGE_END_KERNELS
