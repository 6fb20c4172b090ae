// What ridgeblas.linalg calls. Each array is a stack of matrices that it has just made, by columns,
// and all have one precision and one count.
#include <nanobind/stl/optional.h>
#include <ridge/linalg.h>

#include "call.h"

namespace ridge::python {
namespace {

using Matrices = nb::ndarray<nb::numpy, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

template <class T>
Matrix<T> member(const Matrices& stack, Index i) {
  const auto cols = static_cast<Index>(stack.shape(1)), rows = static_cast<Index>(stack.shape(2));
  return col_major(static_cast<T*>(stack.data()) + i * rows * cols, rows, cols);
}
template <class T>
std::span<T> elements(const Matrices& stack, Index i) {
  return {member<T>(stack, i).data(), stack.shape(1) * stack.shape(2)};
}

template <class T>
std::optional<Matrix<T>> member(const std::optional<Matrices>& stack, Index i) {
  return stack ? std::optional(member<T>(*stack, i)) : std::nullopt;
}

// Returns the first result of work(T{}, member) that is not 0.
template <class Work>
Index for_each_member(const Matrices& first, const Work& work) {
  const auto all = [&]<class T>(T) {
    std::optional<WithoutGil> released;
    if (first.size() > 400) released.emplace();
    Index bad = 0;
    for (Index i = 0; i < static_cast<Index>(first.shape(0)) && bad == 0; ++i) bad = work(T{}, i);
    return bad;
  };
  if (first.dtype() == nb::dtype<float>()) return all(float{});
  if (first.dtype() == nb::dtype<double>()) return all(double{});
  return first.itemsize() == 8 ? all(std::complex<float>{}) : all(std::complex<double>{});
}

}  // namespace

void define_linalg(nb::module_& module) {
  module.def("_lu", [](const Matrices& a, const Matrices& pivots) {
    for_each_member(a, [&]<class T>(T, Index i) {
      static_cast<void>(lu(Context(), member<T>(a, i), elements<Index>(pivots, i)));
      return 0;
    });
  });
  module.def("_solve", [](const Matrices& a, const Matrices& b) {
    return for_each_member(
        a, [&]<class T>(T, Index i) { return solve(Context(), member<T>(a, i), member<T>(b, i)); });
  });
  // It also clears the other triangle.
  module.def("_cholesky", [](const Matrices& a, bool is_upper) {
    return for_each_member(a, [&]<class T>(T, Index i) {
      const Matrix<T> own = member<T>(a, i);
      for (Index j = 0; j < own.cols(); ++j)
        std::fill_n(&own(is_upper ? j + 1 : 0, j), is_upper ? own.rows() - j - 1 : j, T{0});
      return cholesky(Context(), hermitian(own, is_upper ? Uplo::upper : Uplo::lower));
    });
  });
  module.def("_qr", [](const Matrices& a, const Matrices& tau) {
    for_each_member(a, [&]<class T>(T, Index i) {
      return qr(Context(), member<T>(a, i), elements<T>(tau, i)), 0;
    });
  });
  module.def("_form_q", [](const Matrices& q, const Matrices& tau) {
    for_each_member(q, [&]<class T>(T, Index i) {
      return form_q(Context(), member<T>(q, i), elements<T>(tau, i)), 0;
    });
  });
  module.def("_least_squares", [](const Matrices& a, const Matrices& b) {
    return for_each_member(a, [&]<class T>(T, Index i) {
      return least_squares(Context(), member<T>(a, i), member<T>(b, i));
    });
  });
  using Wanted = const std::optional<Matrices>&;
  module.def(
      "_eigh",
      [](const Matrices& a, bool is_upper, const Matrices& values, Wanted vectors) {
        return for_each_member(a, [&]<class T>(T, Index i) {
          return eigh(Context(), hermitian(member<T>(a, i), is_upper ? Uplo::upper : Uplo::lower),
                      elements<Real<T>>(values, i), member<T>(vectors, i));
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "_svd",
      [](const Matrices& a, const Matrices& values, Wanted u, Wanted vh) {
        return for_each_member(a, [&]<class T>(T, Index i) {
          return svd(Context(), member<T>(a, i), elements<Real<T>>(values, i), member<T>(u, i),
                     member<T>(vh, i));
        });
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
  module.def(
      "_eig",
      [](const Matrices& a, const Matrices& values, Wanted vectors) {
        return for_each_member(a, [&]<class T>(T, Index i) {
          using Complex = std::complex<Real<T>>;
          return eig(Context(), member<T>(a, i), elements<Complex>(values, i),
                     member<Complex>(vectors, i));
        });
      },
      nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace ridge::python
