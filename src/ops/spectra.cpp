// eigh is a job. svd and eig are netlib's drivers over our jobs, in a library that is loaded on
// demand.
#include <dlfcn.h>
#include <ridge/linalg.h>
#include <ridge/threads.h>

#include "ops/by_columns.h"
#include "ops/call.h"
#include "ops/installation.h"

namespace ridge {
namespace {

using detail::In;
using detail::kComplex;
using job::Backend;
using job::Block;
using ops::as_vector;
using ops::ByColumns;
using Int = std::int32_t;

// All are written, so none may share memory with another.
const Backend& checked(const char* name, const Context& ctx,
                       std::initializer_list<ops::Argument> arguments, const auto& shapes) {
  return ops::checked(ctx, [&] {
    const ops::Check check(name, arguments, {.full_storage_only = true});
    shapes(check, arguments.begin());
    for (const ops::Argument* one = arguments.begin(); one != arguments.end(); ++one) {
      check.memory(*one);
      for (const ops::Argument* other = arguments.begin(); other != one; ++other)
        check.memory(*one, {*other});
    }
  });
}

// One of netlib's drivers, with the context's limit on threads.
template <class T>
class Driver {
 public:
  Driver(const Backend& on, std::string operation, const char* routine)
      : operation_(std::move(operation)) {
    if (on.has_own_memory) throw Error(operation_ + ": " + on.refusal);
    static void* const library =
        dlopen((ops::own_directory() + "ridgeblas/libridgeblas_whole.so").c_str(), RTLD_NOW);
    const std::string symbol =
        "sdcz"[2 * kComplex<T> + sizeof(Real<T>) / 8] + std::string(routine) + "_";
    routine_ = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
    if (routine_ == nullptr)
      throw Error(operation_ +
                  ": needs lib/ridgeblas/libridgeblas_whole.so, from a build with netlib's LAPACK");
    if (on.threads > 0) outer_limit_ = ridgeblas_set_num_threads_local(on.threads);
  }
  ~Driver() {
    if (outer_limit_ >= 0) ridgeblas_set_num_threads_local(outer_limit_);
  }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  Int count(Index size) const {
    if (size > std::numeric_limits<Int>::max())
      throw Error(operation_ + ": a is too large for LAPACK's 32-bit counts");
    return static_cast<Int>(size);
  }

  // The arguments before the workspace, and those between it and `info`.
  template <class... Before, class... After>
  Index run(std::tuple<Before*...> before, After*... after) const {
    Int length = -1, info = 0;
    std::vector<T> work(1);
    for (const bool is_query : {true, false}) {
      std::apply(
          [&](Before*... first) {
            reinterpret_cast<void (*)(Before * ..., T*, Int*, After * ..., Int*, std::size_t,
                                      std::size_t)>(routine_)(first..., work.data(), &length,
                                                              after..., &info, 1, 1);
          },
          before);
      if (is_query)
        work.resize(length = count(std::max<Index>(static_cast<Index>(std::real(work[0])), 1)));
    }
    return info != 0;
  }

 private:
  std::string operation_;
  void* routine_;
  int outer_limit_ = -1;
};

template <class T>
Matrix<T> none() {
  return col_major<T>(nullptr, 0, 0);
}

}  // namespace

template <class T, class>
Index eigh(const Context& ctx, const Symmetric<T>& a, In<std::span<Real<T>>> values,
           const In<std::optional<Matrix<T>>>& vectors) {
  const Index n = a.rows();
  const Backend& on =
      checked("eigh", ctx,
              {{"a", a}, {"values", as_vector(values)}, {"vectors", vectors.value_or(none<T>())}},
              [&](const ops::Check& check, const ops::Argument* given) {
                check.that(!kComplex<T> || job::is_hermitian(a),
                           "a must be Hermitian, not complex symmetric");
                check.size(given[1], n);
                if (vectors) check.shape(given[2], n, n);
              });
  const ByColumns<T> z(on, vectors.value_or(none<T>()));
  const Index info = ops::run(on, job::Spectrum<T>{.routine = job::Lapack::syevr,
                                                   .uplo = detail::Access::form(a).uplo,
                                                   .a = ops::as_stored(a),
                                                   .d = values.data(),
                                                   .u = z.block()});
  if (info == job::kOutOfMemory) throw std::bad_alloc();
  if (a.is_row_major()) ops::conjugate(z.block());  // It stores A's conjugate.
  z.give_back();
  return info;
}

template <class T, class>
Index svd(const Context& ctx, const Matrix<T>& a, In<std::span<Real<T>>> values,
          const In<std::optional<Matrix<T>>>& u, const In<std::optional<Matrix<T>>>& vh) {
  const Index count = std::min(a.rows(), a.cols()), longer = std::max(a.rows(), a.cols());
  const bool is_whole = u && vh && std::max(u->cols(), vh->rows()) > count;
  const Backend& on = checked("svd", ctx,
                              {{"a", a},
                               {"values", as_vector(values)},
                               {"u", u.value_or(none<T>())},
                               {"vh", vh.value_or(none<T>())}},
                              [&](const ops::Check& check, const ops::Argument* given) {
                                check.that(u.has_value() == vh.has_value(), "u and vh go together");
                                check.size(given[1], count);
                                if (u)
                                  check.shape(given[2], a.rows(), is_whole ? a.rows() : count),
                                      check.shape(given[3], is_whole ? a.cols() : count, a.cols());
                              });
  const Driver<T> driver(on, "svd", "gesdd");
  driver.count(u ? count * (5 * count + 7) + longer : longer);
  const ByColumns<T> own(on, a), left(on, u.value_or(none<T>())), right(on, vh.value_or(none<T>()));
  // With no elements, LAPACK leaves the vectors alone.
  for (const Block<T>& q : {left.block(), right.block()}) {
    for (Index i = 0; i < q.rows * q.cols && count == 0; ++i)
      q(i % q.rows, i / q.rows) = i % q.rows == i / q.rows;
  }
  const char what = !u ? 'N' : is_whole ? 'A' : 'S';
  const Int m = driver.count(a.rows()), n = driver.count(a.cols());
  const Int steps[] = {driver.count(own.block().step), driver.count(left.block().step),
                       driver.count(right.block().step)};
  const std::tuple before{&what,
                          &m,
                          &n,
                          own.block().data,
                          &steps[0],
                          values.data(),
                          left.block().data,
                          &steps[1],
                          right.block().data,
                          &steps[2]};
  std::vector<Int> integers(8 * count);
  std::vector<Real<T>> reals(
      !kComplex<T> ? 0 : count * (u ? std::max(5 * count + 7, 2 * (longer + count) + 1) : 7));
  const Index info = kComplex<T> ? driver.run(before, reals.data(), integers.data())
                                 : driver.run(before, integers.data());
  left.give_back(), right.give_back();
  return info;
}

template <class T, class>
Index eig(const Context& ctx, const Matrix<T>& a, In<std::span<std::complex<Real<T>>>> values,
          const In<std::optional<Matrix<std::complex<Real<T>>>>>& vectors) {
  using Complex = std::complex<Real<T>>;
  const Index order = a.rows();
  const Backend& on = checked(
      "eig", ctx,
      {{"a", a}, {"values", as_vector(values)}, {"vectors", vectors.value_or(none<Complex>())}},
      [&](const ops::Check& check, const ops::Argument* given) {
        check.shape(given[0], order, order);
        check.size(given[1], order);
        if (vectors) check.shape(given[2], order, order);
      });
  const Driver<T> driver(on, "eig", "geev");
  const ByColumns<T> own(on, a);
  const char no = 'N', what = vectors ? 'V' : 'N';
  const Int n = driver.count(order), step = driver.count(own.block().step), z_step = std::max(n, 1);
  std::vector<T> found(vectors ? order * order : 0);
  std::vector<Real<T>> reals(2 * order);
  const std::tuple first{&no, &what, &n, own.block().data, &step};
  const std::tuple last{found.data(), &z_step, found.data(), &z_step};
  const Index info =
      kComplex<T>
          ? driver.run(std::tuple_cat(first, std::tuple(values.data()), last), reals.data())
          : driver.run(std::tuple_cat(first, std::tuple(reals.data(), reals.data() + order), last));
  // A real matrix's conjugate pair has its real part in one column, and its imaginary part in the
  // next.
  for (Index j = 0; j < order; ++j) {
    const Real<T> imaginary = kComplex<T> || info != 0 ? 0 : reals[order + j];
    if (!kComplex<T>) values[j] = {reals[j], reals[order + j]};
    for (Index i = 0; i < order && vectors; ++i) {
      const T* const at = &found[i + (j - (imaginary < 0)) * order];
      (*vectors)(i, j) =
          imaginary == 0
              ? Complex(*at)
              : Complex(std::real(*at), std::real(imaginary < 0 ? -at[order] : at[order]));
    }
  }
  return info;
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(eigh<T>) RIDGE_INSTANCE(svd<T>) RIDGE_INSTANCE(eig<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge
