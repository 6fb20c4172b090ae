#include <ridge/linalg.h>

#include <vector>

#include "ops/by_columns.h"
#include "ops/call.h"

namespace ridge {
namespace {

using detail::In;
using job::Backend;
using job::Lapack;
using job::LinearSystem;
using job::Reflection;
using ops::are_sound;
using ops::as_stored;
using ops::as_vector;
using ops::ByColumns;
using ops::conjugate;
using ops::run;

constexpr ops::Rules kRules{.full_storage_only = true};

// Room for `count` elements, which for a small call is on the stack.
template <class T>
class Scratch {
 public:
  explicit Scratch(Index count) : large_(count > std::ssize(small_) ? count : 0) {}
  T* data() { return large_.empty() ? small_.data() : large_.data(); }

 private:
  std::array<T, 32> small_{};
  std::vector<T> large_;
};

job::Pivots pivots_at(const Index* pivots) { return {const_cast<Index*>(pivots), true, 0}; }

// A matrix, and a vector with an element for each place on its diagonal. Both are written.
template <class T, class Element>
const Backend& checked_factoring(const char* name, const Context& ctx, const Matrix<T>& a,
                                 const char* other, std::span<Element> list) {
  const Index count = std::min(a.rows(), a.cols());
  if (std::ssize(list) == count && are_sound(a, as_vector(list))) return ops::backend_of(ctx);
  return ops::checked(ctx, [&] {
    const ops::Argument second{other, as_vector(list)};
    const ops::Check check(name, {{"a", a}, second}, kRules);
    check.size(second, count);
    check.memory({"a", a}, {second});
  });
}

template <class A, class T>
const Backend& checked_system(const char* name, const Context& ctx, const A& a, Index cols,
                              const Matrix<T>& b) {
  const bool is_full = detail::Access::form(a).storage == detail::Storage::full;
  const Index rows = std::max(a.rows(), cols);
  if (is_full && a.cols() == cols && b.rows() == rows && are_sound(b, a))
    return ops::backend_of(ctx);
  return ops::checked(ctx, [&] {
    const ops::Check check(name, {{"a", a}, {"b", b}}, kRules);
    check.shape({"a", a}, a.rows(), cols);
    check.shape({"b", b}, rows, b.cols());
    check.memory({"a", a});
    check.memory({"b", b}, {{"a", a}});
  });
}

// A transposed view stores A's conjugate, whose factor is the transpose of A's.
template <class T>
LinearSystem<T> cholesky_job(const char* name, Lapack routine, const Symmetric<T>& a) {
  if (detail::kComplex<T> && !job::is_hermitian(a))
    throw Error(std::string(name) + ": a must be Hermitian, not complex symmetric");
  return {.routine = routine, .uplo = detail::Access::form(a).uplo, .a = as_stored(a)};
}

}  // namespace

template <class T, class>
Index lu(const Context& ctx, const Matrix<T>& a, std::span<Index> pivots) {
  const Backend& on = checked_factoring("lu", ctx, a, "pivots", pivots);
  const ByColumns<T> own(on, a);
  const Index bad =
      run(on, LinearSystem<T>{
                  .routine = Lapack::getrf, .a = own.block(), .pivots = pivots_at(pivots.data())});
  own.give_back();
  return bad;
}

template <class T, class>
Index cholesky(const Context& ctx, const Symmetric<T>& a) {
  const Backend& on =
      checked_system("cholesky", ctx, a, a.rows(), col_major(a.data(), a.rows(), 0));
  return run(on, cholesky_job("cholesky", Lapack::potrf, a));
}

// The QR of a row-major matrix is the LQ of what it stores, but for the conjugation of tau.
template <class T, class>
void qr(const Context& ctx, const Matrix<T>& a, In<std::span<T>> tau) {
  const Backend& on = checked_factoring("qr", ctx, a, "tau", tau);
  on.run(Reflection<T>{.routine = a.is_row_major() ? Lapack::gelqf : Lapack::geqrf,
                       .a = as_stored(a),
                       .tau = tau.data(),
                       .count = std::ssize(tau)});
  if (a.is_row_major()) conjugate<T>({tau.data(), std::ssize(tau), 1});
}

template <class T, class>
void form_q(const Context& ctx, const Matrix<T>& q, In<std::span<const T>> tau) {
  const Backend& on = ops::checked(ctx, [&] {
    const ops::Check check("form_q", {{"q", q}, {"tau", as_vector(tau)}}, kRules);
    check.that(std::ssize(tau) <= q.cols() && q.cols() <= q.rows(),
               "q must have a column for each tau, and no more columns than rows");
    check.memory({"q", q}, {{"tau", as_vector(tau)}});
  });
  const bool is_by_rows = q.is_row_major();
  const ByColumns<T> own(on, is_by_rows ? conjugated(col_major(tau.data(), std::ssize(tau), 1))
                                        : col_major(tau.data(), std::ssize(tau), 1));
  on.run(Reflection<T>{.routine = is_by_rows ? Lapack::orglq : Lapack::orgqr,
                       .is_by_rows = is_by_rows,
                       .a = as_stored(q),
                       .tau = own.block().data,
                       .count = std::ssize(tau)});
}

template <class T, class>
Index solve(const Context& ctx, const Matrix<T>& a, const Matrix<T>& b) {
  const Backend& on = checked_system("solve", ctx, a, a.rows(), b);
  const ByColumns<T> factors(on, a), x(on, b);
  Scratch<Index> pivots(a.rows());
  const Index bad = run(on, LinearSystem<T>{.routine = Lapack::gesv,
                                            .a = factors.block(),
                                            .b = x.block(),
                                            .pivots = pivots_at(pivots.data())});
  factors.give_back(), x.give_back();
  return bad;
}

template <class T, class>
Index solve(const Context& ctx, const Symmetric<T>& a, const Matrix<T>& b) {
  const Backend& on = checked_system("solve", ctx, a, a.rows(), b);
  LinearSystem<T> job = cholesky_job("solve", Lapack::posv, a);
  const ByColumns<T> x(on, a.is_row_major() ? conjugated(b) : b);
  job.b = x.block();
  const Index bad = run(on, job);
  if (a.is_row_major()) conjugate(x.block());
  x.give_back();
  return bad;
}

template <class T, class>
void solve(const Context& ctx, const In<Matrix<const T>>& factors, std::span<const Index> pivots,
           const Matrix<T>& b) {
  const Backend& on = checked_system("solve", ctx, factors, factors.rows(), b);
  const auto is_row = [&](Index pivot) { return pivot >= 0 && pivot < b.rows(); };
  if (!on.has_own_memory &&
      (std::ssize(pivots) != b.rows() || !std::ranges::all_of(pivots, is_row))) {
    throw Error("solve: pivots must hold a row of b for each of its rows");
  }
  const ByColumns<T> own(on, factors), x(on, b);
  run(on, LinearSystem<T>{.routine = Lapack::getrs,
                          .a = own.block(),
                          .b = x.block(),
                          .pivots = pivots_at(pivots.data())});
  x.give_back();
}

template <class T, class>
Index least_squares(const Context& ctx, const Matrix<T>& a, const Matrix<T>& b) {
  const Backend& on = checked_system("least_squares", ctx, a, a.cols(), b);
  const ByColumns<T> factors(on, a), x(on, b);
  Scratch<T> tau(std::min(a.rows(), a.cols()));
  const Index bad = run(
      on, Reflection<T>{
              .routine = Lapack::gels, .a = factors.block(), .tau = tau.data(), .c = x.block()});
  x.give_back();
  return bad;
}

// clang-format off
#define RIDGE_INSTANTIATE(T)                                                                       \
  RIDGE_INSTANCE(lu<T>) RIDGE_INSTANCE(cholesky<T>) RIDGE_INSTANCE(qr<T>)                          \
  RIDGE_INSTANCE(form_q<T>) RIDGE_INSTANCE(least_squares<T>)                                       \
  template Index solve(const Context&, const Matrix<T>&, const Matrix<T>&);                        \
  template Index solve(const Context&, const Symmetric<T>&, const Matrix<T>&);                     \
  template void solve(const Context&, const Matrix<const T>&, std::span<const Index>, const Matrix<T>&);
// clang-format on
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge
