#include "cpu/lapack/reflectors.h"

#include "cpu/lapack/plan.h"
#include "cpu/level1/run.h"
#include "cpu/level2/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

template <class T>
T value_of(const Matrix<const T>& a, Index i, Index j) {
  return conjugate_if(detail::Access::form(a).conjugated, a(i, j));
}

template <class T>
__attribute__((noinline)) T make_scaled_reflector(T& alpha, Index n, Strided<T> x) {
  using R = Real<T>;
  const auto& table = kernels<ReduceKernels<T>>();
  const auto squares_at = [&](R scale) {
    return sum_in_chunks(n, x, [&](auto... part) { return table.scaled_squares(part..., scale); });
  };
  const R largest = Algebra<T>::largest(x.step == 1 ? col_major(x.first, n, 1)
                                                    : col_major(x.first, 1, n, x.step));
  // A NaN is no zero.
  if (largest == 0 && std::imag(alpha) == 0 && squares_at(1) == 0) return 0;
  const R scale = unit_scale(std::max(largest, largest_part(alpha)));
  const auto reflector = Reflector<T>::of(alpha * scale, static_cast<R>(squares_at(scale)));
  for (const T factor : {T{scale}, reflector.scale}) {
    if (n > 0) combine<T>(n, 0, {}, factor, x);
  }
  alpha = reflector.beta / scale;
  return reflector.tau;
}

}  // namespace

template <class T>
T make_reflector(T& alpha, Index n, Strided<T> x) {
  if (n == 0 && std::imag(alpha) == 0) return 0;
  // The QR sweeps ask for millions with two or three elements.
  constexpr Index kFew = 4;
  const bool is_few = n <= kFew;
  double squares = is_few ? 0 : sum_in_chunks(n, x, kernels<ReduceKernels<T>>().squares);
  for (Index i = 0; i < n && is_few; ++i) {
    if (!Reflector<T>::is_modest(x[i])) return make_scaled_reflector(alpha, n, x);
    squares += std::real(times<Total<T>>(x[i], conjugate_if(true, x[i])));
  }
  // With no x, a complex alpha's own size counts.
  const double judged = n > 0                        ? squares
                        : has_safe_reciprocal(alpha) ? std::norm(std::complex<double>(alpha))
                                                     : 0;
  if (!Reflector<T>::is_safe(alpha, judged)) return make_scaled_reflector(alpha, n, x);
  const auto reflector = Reflector<Total<T>>::of(alpha, squares);
  const auto scale = static_cast<T>(reflector.scale);
  for (Index i = 0; i < n && is_few; ++i) x[i] = times(x[i], scale);
  if (!is_few) combine<T>(n, 0, {}, scale, x);
  alpha = static_cast<Real<T>>(reflector.beta);
  return static_cast<T>(reflector.tau);
}

// T starts as the triangle of V^H V, and each column is then multiplied by those that are finished.
template <class T>
void form_triangle(const Backend& on, const Trapezoid<T>& v, const T* tau, bool conjugates_tau,
                   const Block<T>& t) {
  using A = Algebra<T>;
  const Index count = v.count();
  const Matrix<const T> square = rows_of(v.v, v.square_rows()), rest = rows_of(v.v, v.other_rows());
  A::multiply(on, 1, adjoint(rest), rest, 0, hermitian(t.view(), v.triangle()));
  for (Index done = 0; done < count; ++done) {
    const Index j = v.is_forwards ? done : count - 1 - done;
    Range earlier{0, j}, later{j + 1, count};
    if (!v.is_forwards) std::swap(earlier, later);
    const Matrix<T> column = t.block(earlier.begin, j, done, 1).view();
    const Matrix<const T> rows = rows_of(square, later);
    if (later.size() > 0)
      A::multiply(on, 1, adjoint(columns_of(rows, earlier)), columns_of(rows, {j, j + 1}), 1,
                  column);
    for (Index i = earlier.begin; i < earlier.end; ++i)
      t(i, j) += conjugate_if(true, value_of(square, j, i));
    t(j, j) = conjugate_if(conjugates_tau, tau[j]);
    A::multiply(on, Side::left, -t(j, j),
                triangular(t.block(earlier.begin, earlier.begin, done, done).view(), v.triangle()),
                column);
  }
}

template <class T>
void BlockReflector<T>::take(const Matrix<const T>& given_t) const {
  const Index top = v.square_rows().begin;
  for (Index j = 0; j < v.count(); ++j) {
    for (Index i = 0; i < v.count(); ++i) {
      square(i, j) = v.value(top + i, j);
      t(i, j) = (v.is_forwards ? i <= j : i >= j) ? value_of(given_t, i, j) : T{0};
    }
  }
}

template <class T>
void BlockReflector<T>::form(const Backend& on, const T* tau, bool conjugates_tau) const {
  form_triangle(on, v, tau, conjugates_tau, t);
  take(t.view());
}

template <class T>
void BlockReflector<T>::apply(bool is_adjoint, const Matrix<T>& c, Strided<T> work) const {
  using A = Algebra<T>;
  const Index count = v.count(), width = even_block(c.cols(), tuning.reflected_cols, 24);
  const Index size = c.is_row_major() ? count * staggered<T>(width) : staggered<T>(count) * width;
  const Workspace memory(2 * size * kBytes<T>);
  if (memory.is_short())
    return reflect_elements<T>(v, t.view(), is_adjoint, c,
                               work.first != nullptr ? work : Strided<T>{memory.as<T>()});
  const Matrix<const T> rest = rows_of(v.v, v.other_rows());
  for (Index j = 0; j < c.cols(); j += width) {
    const Matrix<T> part = columns_of(c, {j, std::min(j + width, c.cols())});
    const Matrix<T> beside = rows_of(part, v.square_rows()), others = rows_of(part, v.other_rows());
    // They lie as C does, so that no product transposes C.
    const auto buffer = [&](T* data) {
      return c.is_row_major() ? transposed(staggered_block(data, part.cols(), count).view())
                              : staggered_block(data, count, part.cols()).view();
    };
    const Matrix<T> dots = buffer(memory.as<T>()), w = buffer(memory.as<T>() + size);
    A::multiply_part(1, adjoint(square.view()), beside, 0, dots);
    A::multiply_part(1, adjoint(rest), others, 1, dots);
    A::multiply_part(1, is_adjoint ? adjoint(t.view()) : t.view(), dots, 0, w);
    A::multiply_part(-1, square.view(), w, 1, beside);
    A::multiply_part(-1, rest, w, 1, others);
  }
}

template <class T>
void BlockReflector<T>::apply(const Backend& on, bool is_adjoint, const Matrix<T>& c) const {
  const double work = 2 * static_cast<double>(c.rows()) * static_cast<double>(c.cols() * v.count());
  Lease(on, std::min(tuning.threads_worth<T>(work), c.cols() / 24))
      .share(c.cols(), kPerLine<T>, [&](Range cols) {
        if (cols.size() > 0) apply(is_adjoint, columns_of(c, cols));
      });
}

template <class T>
void reflect_elements(const Trapezoid<T>& v, const Matrix<const T>& t, bool is_adjoint,
                      const Matrix<T>& c, Strided<T> work) {
  const Index count = v.count();
  const Matrix<const T> mixer = is_adjoint ? adjoint(t) : t;
  const bool is_upper = v.is_forwards != is_adjoint;
  for (Index j = 0; j < c.cols(); ++j) {
    for (Index k = 0; k < count; ++k) {
      work[k] = 0;
      for (Index i = 0; i < c.rows(); ++i)
        work[k] += times(conjugate_if(true, v.value(i, k)), c(i, j));
    }
    for (Index k = 0; k < count; ++k) {
      T sum = 0;
      for (Index l = is_upper ? k : 0; l < (is_upper ? count : k + 1); ++l)
        sum += times(value_of(mixer, k, l), work[l]);
      for (Index i = 0; i < c.rows(); ++i) c(i, j) -= times(v.value(i, k), sum);
    }
  }
}

// C is taken in pieces that are still in cache when they are updated.
template <class T>
void reflect_once(const Backend& on, Side side, Strided<const T> v, T tau, const Block<T>& c,
                  T* work) {
  const bool is_left = side == Side::left;
  Index length = is_left ? c.rows : c.cols;
  const Index others = is_left ? c.cols : c.rows;
  while (length > 0 && v[length - 1] == T{0}) --length;
  if (tau == T{0} || length == 0) return;
  const Index piece = reflected_piece<T>(length, others, is_left);
  for (Index done = 0; done < others; done += piece) {
    const Index count = std::min(piece, others - done);
    const Block<T> part =
        is_left ? c.block(0, done, length, count) : c.block(done, 0, count, length);
    const Band shape = Band::full(part.rows, part.cols);
    const Sweep<T> sweep{
        {shape, part.data, part.step}, is_left ? Pass::across : Pass::down, is_left, is_left};
    run(on, VectorProduct<T>{sweep, 1, v, 0, {work, 1}});
    const Strided<const T> w{work, 1};
    run(on, Update<T>{{shape, part.data, part.step},
                      -tau,
                      is_left ? v : w,
                      (is_left ? w : v).conjugated_if(kComplex<T>)});
  }
}

#define RIDGE_INSTANTIATE(T)         \
  template struct BlockReflector<T>; \
  RIDGE_INSTANCE(make_reflector<T>)  \
  RIDGE_INSTANCE(form_triangle<T>)   \
  RIDGE_INSTANCE(reflect_elements<T>) RIDGE_INSTANCE(reflect_once<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
