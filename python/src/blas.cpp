// Levels 1, 2 and 3. Each function checks every shape itself, because by the time that the library
// would, an addend has been copied to `out`.
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <ridge/elementwise.h>
#include <ridge/level1.h>
#include <ridge/level2.h>
#include <ridge/level3.h>

#include "call.h"

namespace ridge::python {
namespace {

using namespace nb::literals;
using nb::handle;
using Word = std::string_view;

// Operands are const unless they are the result, and T is the type of the arithmetic.
#define RIDGE_TYPED [&]<class T>(const Context& ctx, T)

Uplo uplo_of(const Call& call, Word word) {
  return call.choice("uplo", word, {"upper", "lower", "U", "L"}) % 2 ? Uplo::lower : Uplo::upper;
}

Side side_of(const Call& call, Word word) {
  return call.choice("side", word, {"left", "right", "L", "R"}) % 2 ? Side::right : Side::left;
}

class Trans {
 public:
  Trans(const Call& call, const char* name, Word word)
      : index_(call.choice(name, word, {"N", "T", "C"})) {}

  Index rows(const Array& a) const { return a.shape[index_ != 0]; }
  Index cols(const Array& a) const { return a.shape[index_ == 0]; }
  /// The shape of an array that this turns into rows x cols.
  Shape before(Index rows, Index cols) const {
    return index_ == 0 ? Shape{rows, cols} : Shape{cols, rows};
  }
  template <class View>
  View operator()(const View& a) const {
    return index_ == 0 ? a : index_ == 1 ? transposed(a) : adjoint(a);
  }

 private:
  int index_;
};

// A band with one column has no stride to go by.
Index band_step(const Array& a) { return std::max(a.strides[1], a.shape[0]); }

// A broadcast vector can be so long that the size of its triangle would overflow.
Index packed_size(const Call& call, const Operand& a, Index order) {
  Index twice = 0;
  if (__builtin_mul_overflow(order, order, &twice) ||
      __builtin_add_overflow(twice, order, &twice)) {
    call.fail(a.name, "has shape " + a.shape.text() + ", but a packed triangle of order " +
                          std::to_string(order) + " is too large for any array");
  }
  return twice / 2;
}

// One triangle of an order x order matrix: full if it has two axes, packed if one, or a band.
class Triangle {
 public:
  Triangle(const Call& call, Operand& a, Index order, Word uplo, bool banded = false)
      : order_(order), uplo_(uplo_of(call, uplo)), banded_(banded) {
    if (banded) {
      call.expect(&a, {a.shape.axes == 2 ? std::max<Index>(a.shape[0], 1) : 1, order});
      a.layout = Layout::by_columns;
    } else if (a.shape.axes == 1) {
      call.expect(&a, {packed_size(call, a, order)});
      a.layout = Layout::contiguous;
    } else {
      call.expect(&a, {order, order});
    }
  }

  template <class T>
  Symmetric<T> symmetric(const Array& a, bool is_hermitian) const {
    return stored<T>(a, [&](const auto& view) {
      return is_hermitian ? hermitian(view, uplo_) : ridge::symmetric(view, uplo_);
    });
  }
  template <class T>
  Triangular<T> triangular(const Array& a, bool is_unit) const {
    return stored<T>(a, [&](const auto& view) {
      return ridge::triangular(view, uplo_, is_unit ? Diag::unit : Diag::stored);
    });
  }

 private:
  template <class T, class Make>
  auto stored(const Array& a, const Make& make) const {
    T* const data = reinterpret_cast<T*>(a.data);
    if (banded_) {
      return make(banded(data, order_, a.shape[0] - 1, band_step(a)));
    }
    return a.shape.axes == 1 ? make(packed(data, order_)) : make(a.matrix<T>());
  }

  Index order_;
  Uplo uplo_;
  bool banded_;
};

template <class T>
Symmetric<T> full_symmetric(const Array& a, Uplo uplo, bool is_hermitian) {
  return is_hermitian ? hermitian(a.matrix<T>(), uplo) : symmetric(a.matrix<T>(), uplo);
}

template <class T>
Vector<const T> conjugated_if(bool conjugate, const Array& x) {
  return conjugate ? conjugated(x.vector<T>()) : x.vector<const T>();
}

// ---- Level 1 ----

nb::object copy(handle source, handle out) {
  Call call("copy");
  const Operand& x = call.start("x", source);
  call.prepare(out, x.shape, {.start = &x, .narrow = Plan::Narrow::all, .keeps_type = true});
  return call.run([](const Context&) {});
}

nb::object swap(handle first, handle second) {
  Call call("swap");
  const Operand& x = call.overwritten("x", first);
  const Operand& y = call.overwritten("y", second);
  call.prepare_in_place();
  return call.run_typed(RIDGE_TYPED { ridge::swap(ctx, x.vector<T>(), y.vector<T>()); });
}

nb::object rot(handle first, handle second, handle c_in, handle s_in) {
  Call call("rot");
  const Operand& x = call.overwritten("x", first);
  const Operand& y = call.overwritten("y", second);
  const double c = call.real_number("c", c_in), s = call.real_number("s", s_in);
  call.prepare_in_place();
  return call.run_typed(RIDGE_TYPED { ridge::rot(ctx, x.vector<T>(), y.vector<T>(), c, s); });
}

nb::object rotg(handle a_in, handle b_in) {
  Call call("rotg");
  const Number a = call.number("a", a_in), b = call.number("b", b_in);
  const auto tuple = [](const auto& found) { return nb::make_tuple(found.c, found.s, found.r); };
  if (a.is_complex || b.is_complex) return tuple(ridge::rotg(a.value, b.value));
  return tuple(ridge::rotg(a.value.real(), b.value.real()));
}

nb::object rotm(handle first, handle second, handle param_in) {
  Call call("rotm");
  const Operand& x = call.overwritten("x", first);
  const Operand& y = call.overwritten("y", second);
  if (is_complex(call.arithmetic())) call.fail("x and y", "must be real", PyExc_TypeError);
  call.expect_plain("param", param_in);
  std::vector<nb::object> entries;
  if (!nb::try_cast(param_in, entries) || entries.size() != 5) {
    call.fail("param", "must be five numbers: a flag, h11, h21, h12 and h22");
  }
  std::array<double, 5> param{};
  for (int i = 0; i < 5; ++i) param[i] = call.real_number("param", entries[i]);
  if (param[0] != -2 && param[0] != -1 && param[0] != 0 && param[0] != 1) {
    call.fail("param", "must start with a flag of -2, -1, 0 or 1");
  }
  call.prepare_in_place();
  return call.run_typed(RIDGE_TYPED {
    if constexpr (std::floating_point<T>) {
      std::array<T, 5> rounded{};
      std::ranges::copy(param, rounded.begin());
      ridge::rotm(ctx, x.vector<T>(), y.vector<T>(), rounded);
    }
  });
}

nb::object rotmg(handle d1_in, handle d2_in, handle x_in, handle y_in) {
  Call call("rotmg");
  double d1 = call.real_number("d1", d1_in), d2 = call.real_number("d2", d2_in);
  double x = call.real_number("x", x_in);
  const auto h = ridge::rotmg(d1, d2, x, call.real_number("y", y_in));
  return nb::make_tuple(d1, d2, x, nb::make_tuple(h[0], h[1], h[2], h[3], h[4]));
}

nb::object scal(handle source, handle factor, handle out) {
  Call call("scal");
  const Operand& x = call.start("x", source, 1);
  const Number alpha = call.number("alpha", factor);
  const Array& y = call.prepare(out, x.shape, {.start = &x});
  return call.run_typed(RIDGE_TYPED {
    if (alpha.is_complex) return ridge::scal<T>(ctx, alpha.as<T>(), y.vector<T>());
    scal_real<T>(ctx, alpha.value.real(), y.vector<T>());
  });
}

nb::object axpy(handle x_in, handle y_in, handle alpha_in, handle beta_in, handle out) {
  Call call("axpy");
  const Operand& x = call.input("x", x_in, 1);
  const Operand& y = call.start("y", y_in);
  const Number alpha = call.number("alpha", alpha_in), beta = call.number("beta", beta_in);
  call.expect(&y, x.shape);
  const Array& z = call.prepare(out, x.shape, {.start = &y});
  return call.run_typed(RIDGE_TYPED {
    const auto from = x.vector<const T>();
    if (beta.value == 1.0) return ridge::axpy<T>(ctx, alpha.as<T>(), from, z.vector<T>());
    axpby<T>(ctx, alpha.as<T>(), from, beta.as<T>(), z.vector<T>());
  });
}

nb::object dot(handle x_in, handle y_in, bool conjugate) {
  Call call("dot");
  const Operand& x = call.input("x", x_in, 1);
  const Operand& y = call.input("y", y_in);
  call.expect(&y, x.shape);
  const Array& result = call.prepare(nb::none(), {});
  return call.run_typed(RIDGE_TYPED {
    ridge::dot(ctx, conjugated_if<T>(conjugate, x), y.vector<const T>(),
               reinterpret_cast<T*>(result.data));
  });
}

template <bool kIsSum>
nb::object norm(handle source) {
  Call call(kIsSum ? "asum" : "nrm2");
  const Operand& x = call.input("x", source, 1);
  const Array& result = call.prepare(nb::none(), {}, {.yield = Plan::Yield::real});
  return call.run_typed(RIDGE_TYPED {
    auto* const to = reinterpret_cast<Real<T>*>(result.data);
    kIsSum ? asum(ctx, x.vector<T>(), to) : nrm2(ctx, x.vector<T>(), to);
  });
}

template <bool kLargest>
nb::object extreme(handle source) {
  Call call(kLargest ? "iamax" : "iamin");
  const Operand& x = call.input("x", source, 1);
  if (x.count == 0) call.fail("x", "is empty");
  const Array& result = call.prepare(nb::none(), {}, {.yield = Plan::Yield::index});
  return call.run_typed(RIDGE_TYPED {
    auto* const to = reinterpret_cast<Index*>(result.data);
    kLargest ? iamax(ctx, x.vector<T>(), to) : iamin(ctx, x.vector<T>(), to);
  });
}

// ---- Level 2 ----

// How many diagonals lie below and above the main one.
using Band = std::pair<std::uint32_t, std::uint32_t>;

std::optional<Band> band_of(const Call& call, Operand& a, handle banded) {
  if (banded.is(Py_False)) return {};
  Band band;
  if (!nb::try_cast(banded, band)) {
    call.fail("banded", "must be False, or two counts of diagonals: (below, above)");
  }
  call.expect(&a, {Index{band.first} + band.second + 1, a.shape[1]});
  a.layout = Layout::by_columns;
  return band;
}

nb::object gemv(handle a_in, handle x_in, handle y_in, Word trans_in, handle banded_in,
                std::optional<Index> rows_in, handle alpha_in, handle beta_in, handle out) {
  Call call("gemv");
  Operand& a = call.input("a", a_in, 2);
  const Operand& x = call.input("x", x_in);
  Number alpha = call.number("alpha", alpha_in), beta;
  const Operand* y = call.addend("y", y_in, beta_in, beta);
  const Trans trans(call, "trans", trans_in);
  const std::optional<Band> band = band_of(call, a, banded_in);
  if (rows_in && !band) call.fail("rows", "is only for a banded a");
  const Index cols = a.shape[1], rows = rows_in.value_or(band ? cols : a.shape[0]);
  if (rows < 0) call.fail("rows", "is negative");
  const Shape applied = trans.before(rows, cols);
  call.expect(&x, {applied[1]});
  call.expect(y, {applied[0]});
  const Array& z = call.prepare(out, {applied[0]}, {.start = y});
  return call.run_typed(RIDGE_TYPED {
    // BLAS leaves y as it is after a sum of no terms, and NumPy does not.
    if (x.count == 0) return axpby<T>(ctx, 0, z.vector<T>(), beta.as<T>(), z.vector<T>());
    const auto multiply = [&](const auto& view) {
      ridge::gemv<T>(ctx, alpha.as<T>(), trans(view), x.vector<const T>(), beta.as<T>(),
                     z.vector<T>());
    };
    if (!band) return multiply(a.matrix<const T>());
    multiply(banded(reinterpret_cast<const T*>(a.data), rows, cols, band->first, band->second,
                    band_step(a)));
  });
}

nb::object symv(handle a_in, handle x_in, handle y_in, Word uplo, bool hermitian, bool banded,
                handle alpha_in, handle beta_in, handle out) {
  Call call("symv");
  Operand& a = call.input("a", a_in);
  const Operand& x = call.input("x", x_in, 1);
  Number alpha = call.number("alpha", alpha_in), beta;
  const Operand* y = call.addend("y", y_in, beta_in, beta);
  const Triangle triangle(call, a, x.count, uplo, banded);
  call.expect(y, x.shape);
  const Array& z = call.prepare(out, x.shape, {.start = y});
  return call.run_typed(RIDGE_TYPED {
    ridge::symv<T>(ctx, alpha.as<T>(), triangle.symmetric<const T>(a, hermitian),
                   x.vector<const T>(), beta.as<T>(), z.vector<T>());
  });
}

template <bool kSolves>
nb::object triangular_vector(handle a_in, handle x_in, Word uplo, Word trans_in, bool unit,
                             bool banded, handle out) {
  Call call(kSolves ? "trsv" : "trmv");
  Operand& a = call.input("a", a_in);
  const Operand& x = call.start("x", x_in, 1);
  const Triangle triangle(call, a, x.count, uplo, banded);
  const Trans trans(call, "trans", trans_in);
  const Array& z = call.prepare(out, x.shape, {.start = &x});
  return call.run_typed(RIDGE_TYPED {
    (kSolves ? trsv<T> : trmv<T>)(ctx, trans(triangle.triangular<const T>(a, unit)), z.vector<T>());
  });
}

nb::object ger(handle x_in, handle y_in, handle a_in, bool conjugate, handle alpha_in, handle out) {
  Call call("ger");
  const Operand& x = call.input("x", x_in, 1);
  const Operand& y = call.input("y", y_in, 1);
  const Operand& a = call.start("a", a_in);
  const Number alpha = call.number("alpha", alpha_in);
  call.expect(&a, {x.count, y.count});
  const Array& z = call.prepare(out, a.shape, {.start = &a, .is_one_pass = true});
  return call.run_typed(RIDGE_TYPED {
    ridge::ger<T>(ctx, alpha.as<T>(), x.vector<const T>(), conjugated_if<T>(conjugate, y),
                  z.matrix<T>());
  });
}

// syr2, or syr if there is no y.
nb::object rank_update(handle x_in, handle y_in, handle a_in, Word uplo, bool hermitian,
                       handle alpha_in, handle out) {
  Call call(y_in.is_valid() ? "syr2" : "syr");
  const Operand& x = call.input("x", x_in, 1);
  const Operand* y = y_in.is_valid() ? &call.input("y", y_in) : nullptr;
  Operand& a = call.start("a", a_in);
  const Number alpha = call.number("alpha", alpha_in);
  if (hermitian && y == nullptr) call.expect_real("alpha", alpha);
  call.expect(y, x.shape);
  const Triangle triangle(call, a, x.count, uplo);
  const Array& z =
      call.prepare(out, a.shape, {.start = &a, .layout = a.layout, .is_one_pass = true});
  return call.run_typed(RIDGE_TYPED {
    const Symmetric<T> sum = triangle.symmetric<T>(z, hermitian);
    if (y == nullptr) return ridge::syr<T>(ctx, alpha.as<T>(), x.vector<const T>(), sum);
    syr2<T>(ctx, alpha.as<T>(), x.vector<const T>(), y->vector<const T>(), sum);
  });
}

nb::object syr(handle x, handle a, Word uplo, bool hermitian, handle alpha, handle out) {
  return rank_update(x, {}, a, uplo, hermitian, alpha, out);
}

// ---- Level 3 ----

// gemmt, or gemm if there is no uplo.
nb::object product(handle a_in, handle b_in, handle c_in, std::optional<Word> uplo_in,
                   Word trans_a_in, Word trans_b_in, handle alpha_in, handle beta_in, handle out) {
  Call call(uplo_in ? "gemmt" : "gemm");
  const Operand& a = call.input("a", a_in, 2);
  const Operand& b = call.input("b", b_in, 2);
  Number alpha = call.number("alpha", alpha_in), beta;
  const Operand* c = call.addend("c", c_in, beta_in, beta);
  const Trans trans_a(call, "trans_a", trans_a_in), trans_b(call, "trans_b", trans_b_in);
  const Uplo uplo = uplo_in ? uplo_of(call, *uplo_in) : Uplo::upper;
  const Shape shape{trans_a.rows(a), uplo_in ? trans_a.rows(a) : trans_b.cols(b)};
  call.expect(&b, trans_b.before(trans_a.cols(a), shape[1]));
  call.expect(c, shape);
  const Array& z =
      call.prepare(out, shape, {.start = c, .writes_one_triangle = uplo_in.has_value()});
  return call.run_typed(RIDGE_TYPED {
    const auto left = trans_a(a.matrix<const T>()), right = trans_b(b.matrix<const T>());
    if (!uplo_in) return gemm<T>(ctx, alpha.as<T>(), left, right, beta.as<T>(), z.matrix<T>());
    gemmt<T>(ctx, alpha.as<T>(), left, right, beta.as<T>(), symmetric(z.matrix<T>(), uplo));
  });
}

nb::object symm(handle a_in, handle b_in, handle c_in, Word side_in, Word uplo_in, bool hermitian,
                handle alpha_in, handle beta_in, handle out) {
  Call call("symm");
  const Operand& a = call.input("a", a_in);
  const Operand& b = call.input("b", b_in, 2);
  Number alpha = call.number("alpha", alpha_in), beta;
  const Operand* c = call.addend("c", c_in, beta_in, beta);
  const Side side = side_of(call, side_in);
  const Uplo uplo = uplo_of(call, uplo_in);
  const Index order = b.shape[side == Side::right];
  call.expect(&a, {order, order});
  call.expect(c, b.shape);
  const Array& z = call.prepare(out, b.shape, {.start = c, .like = &b});
  return call.run_typed(RIDGE_TYPED {
    ridge::symm<T>(ctx, side, alpha.as<T>(), full_symmetric<const T>(a, uplo, hermitian),
                   b.matrix<const T>(), beta.as<T>(), z.matrix<T>());
  });
}

// syr2k, or syrk if there is no b.
nb::object rank_k_update(handle a_in, handle b_in, handle c_in, Word uplo_in, bool hermitian,
                         Word trans_in, handle alpha_in, handle beta_in, handle out) {
  Call call(b_in.is_valid() ? "syr2k" : "syrk");
  const Operand& a = call.input("a", a_in, 2);
  const Operand* b = b_in.is_valid() ? &call.input("b", b_in) : nullptr;
  Number alpha = call.number("alpha", alpha_in), beta;
  const Operand* c = call.addend("c", c_in, beta_in, beta);
  const Uplo uplo = uplo_of(call, uplo_in);
  const Trans trans(call, "trans", trans_in);
  if (hermitian && b == nullptr) call.expect_real("alpha", alpha);
  if (hermitian) call.expect_real("beta", beta);
  const Shape shape{trans.rows(a), trans.rows(a)};
  call.expect(b, a.shape);
  call.expect(c, shape);
  const Array& z = call.prepare(out, shape, {.start = c, .writes_one_triangle = true});
  return call.run_typed(RIDGE_TYPED {
    const auto left = trans(a.matrix<const T>());
    const Symmetric<T> sum = full_symmetric<T>(z, uplo, hermitian);
    if (b == nullptr) return ridge::syrk<T>(ctx, alpha.as<T>(), left, beta.as<T>(), sum);
    syr2k<T>(ctx, alpha.as<T>(), left, trans(b->matrix<const T>()), beta.as<T>(), sum);
  });
}

nb::object syrk(handle a, handle c, Word uplo, bool hermitian, Word trans, handle alpha,
                handle beta, handle out) {
  return rank_k_update(a, {}, c, uplo, hermitian, trans, alpha, beta, out);
}

template <bool kSolves>
nb::object triangular_matrix(handle a_in, handle b_in, Word side_in, Word uplo, Word trans_in,
                             bool unit, handle alpha_in, handle out) {
  Call call(kSolves ? "trsm" : "trmm");
  Operand& a = call.input("a", a_in, 2);
  const Operand& b = call.start("b", b_in, 2);
  const Number alpha = call.number("alpha", alpha_in);
  const Side side = side_of(call, side_in);
  const Triangle triangle(call, a, b.shape[side == Side::right], uplo);
  const Trans trans(call, "trans", trans_in);
  const Array& z = call.prepare(out, b.shape, {.start = &b});
  return call.run_typed(RIDGE_TYPED {
    (kSolves ? trsm<T> : trmm<T>)(ctx, side, alpha.as<T>(),
                                  trans(triangle.triangular<const T>(a, unit)), z.matrix<T>());
  });
}

nb::object dgmm(handle x_in, handle a_in, Word side_in, handle out) {
  Call call("dgmm");
  const Operand& x = call.input("x", x_in);
  const Operand& a = call.start("a", a_in, 2);
  const Side side = side_of(call, side_in);
  call.expect(&x, {a.shape[side == Side::right]});
  const Array& z = call.prepare(out, a.shape, {.like = &a});
  return call.run_typed(RIDGE_TYPED {
    ridge::dgmm<T>(ctx, side, x.vector<const T>(), a.matrix<const T>(), z.matrix<T>());
  });
}

}  // namespace

void define_blas(nb::module_& module) {
  const auto keywords = nb::kw_only();
  const auto out = "out"_a = nb::none(), beta = "beta"_a = nb::none();
  const auto alpha = "alpha"_a = 1.0;
  const auto addend_y = "y"_a = nb::none(), addend_c = "c"_a = nb::none();
  const auto uplo = "uplo"_a = "upper", side = "side"_a = "left", trans = "trans"_a = "N";
  const auto trans_a = "trans_a"_a = "N", trans_b = "trans_b"_a = "N";
  const auto hermitian = "hermitian"_a = false, conjugate = "conjugate"_a = false;
  const auto unit = "unit_diagonal"_a = false, banded = "banded"_a = false;

  module.def("copy", copy, "x"_a, keywords, out, "A copy of x, which may have any shape.");
  module.def("swap", swap, "x"_a, "y"_a, "Exchanges the vectors x and y, in place.");
  module.def("rot", rot, "x"_a, "y"_a, "c"_a, "s"_a,
             "Overwrites x and y with c x + s y and c y - s x.");
  module.def("rotg", rotg, "a"_a, "b"_a,
             "The numbers (c, s, r) with c a + s b = r and c b - conj(s) a = 0.");
  module.def(
      "rotm", rotm, "x"_a, "y"_a, "param"_a,
      "Overwrites real x and y with h11 x + h12 y and h21 x + h22 y.\n\n"
      "param is (flag, h11, h21, h12, h22). A flag of -1 takes all four, 0 takes h11 and h22 "
      "as 1, 1 takes h21 as -1 and h12 as 1, and -2 changes nothing.");
  module.def("rotmg", rotmg, "d1"_a, "d2"_a, "x"_a, "y"_a,
             "The new (d1, d2, x), and then the param for rotm that zeroes y in "
             "(sqrt(d1) x, sqrt(d2) y).");
  module.def("scal", scal, "x"_a, "alpha"_a, keywords, out, "alpha x, for a vector x.");
  module.def("axpy", axpy, "x"_a, "y"_a, keywords, alpha, "beta"_a = 1.0, out,
             "alpha x + beta y, for vectors. Also BLAS's axpby.");
  module.def("dot", dot, "x"_a, "y"_a, keywords, conjugate,
             "The sum of x[i] y[i], with x conjugated on request.");
  module.def("nrm2", norm<false>, "x"_a,
             "The Euclidean norm. It overflows or underflows only if the result does.");
  module.def("asum", norm<true>, "x"_a, "The sum of |real part| + |imaginary part|.");
  module.def("iamax", extreme<true>, "x"_a,
             "The first index at which |real part| + |imaginary part| is largest.");
  module.def("iamin", extreme<false>, "x"_a,
             "The first index at which |real part| + |imaginary part| is smallest.");

  module.def("gemv", gemv, "a"_a, "x"_a, addend_y, keywords, trans, banded, "rows"_a = nb::none(),
             alpha, beta, out,
             "alpha a x + beta y. beta defaults to 1 if y is given.\n\n"
             "trans is 'N' for a as it is, 'T' for its transpose or 'C' for the conjugate of that. "
             "With banded=(below, above), a[above + i - j, j] is element (i, j) of a band matrix, "
             "which is "
             "square unless rows is given.");
  module.def("symv", symv, "a"_a, "x"_a, addend_y, keywords, uplo, hermitian, banded, alpha, beta,
             out,
             "alpha a x + beta y, where a is symmetric or Hermitian and only its triangle uplo is "
             "read.\n\nAn a with one axis is packed by columns; a banded one holds a diagonal in "
             "each row. beta defaults to 1 if y is given.");
  module.def("trmv", triangular_vector<false>, "a"_a, "x"_a, keywords, uplo, trans, unit, banded,
             out, "a x, where a is triangular, and full, packed or banded as for symv.");
  module.def("trsv", triangular_vector<true>, "a"_a, "x"_a, keywords, uplo, trans, unit, banded,
             out, "The z with a z = x, for a as in trmv. A singular a is not detected.");
  module.def("ger", ger, "x"_a, "y"_a, "a"_a, keywords, conjugate, alpha, out,
             "a + alpha x y^T, with y conjugated on request.");
  module.def("syr", syr, "x"_a, "a"_a, keywords, uplo, hermitian, alpha, out,
             "a + alpha x x^T, or x x^H if hermitian, on the triangle uplo of a.\n\n"
             "An a with one axis is packed by columns.");
  module.def("syr2", rank_update, "x"_a, "y"_a, "a"_a, keywords, uplo, hermitian, alpha, out,
             "a + alpha x y^T plus its mirror image, on the triangle uplo of a, as for syr.");

  module.def(
      "gemm",
      [](handle a, handle b, handle c, Word op_a, Word op_b, handle f, handle g, handle to) {
        return product(a, b, c, {}, op_a, op_b, f, g, to);
      },
      "a"_a, "b"_a, addend_c, keywords, trans_a, trans_b, alpha, beta, out,
      "alpha a b + beta c. beta defaults to 1 if c is given.\n\n"
      "Each trans is 'N' for the matrix as it is, 'T' for its transpose or 'C' for the conjugate "
      "of that.");
  module.def(
      "gemmt",
      [](handle a, handle b, handle c, Word half, Word op_a, Word op_b, handle f, handle g,
         handle to) { return product(a, b, c, half, op_a, op_b, f, g, to); },
      "a"_a, "b"_a, addend_c, keywords, uplo, trans_a, trans_b, alpha, beta, out,
      "As gemm, on the triangle uplo of a square result. The other is c's, out's or else zero.");
  module.def("symm", symm, "a"_a, "b"_a, addend_c, keywords, side, uplo, hermitian, alpha, beta,
             out,
             "alpha a b + beta c, or b a if side is 'right', where a is symmetric or Hermitian and "
             "only its triangle uplo is read.\n\nbeta defaults to 1 if c is given.");
  module.def("syrk", syrk, "a"_a, addend_c, keywords, uplo, hermitian, trans, alpha, beta, out,
             "alpha a a^T + beta c, or a a^H if hermitian, on the triangle uplo.\n\n"
             "The other triangle is c's, out's or else zero. beta defaults to 1 if c is given.");
  module.def("syr2k", rank_k_update, "a"_a, "b"_a, addend_c, keywords, uplo, hermitian, trans,
             alpha, beta, out, "alpha a b^T plus its mirror image, plus beta c, as for syrk.");
  module.def("trmm", triangular_matrix<false>, "a"_a, "b"_a, keywords, side, uplo, trans, unit,
             alpha, out, "alpha a b, or alpha b a if side is 'right', where a is triangular.");
  module.def("trsm", triangular_matrix<true>, "a"_a, "b"_a, keywords, side, uplo, trans, unit,
             alpha, out,
             "The x with a x = alpha b, or x a = alpha b if side is 'right', where a is "
             "triangular. A singular a is not detected.");
  module.def("dgmm", dgmm, "x"_a, "a"_a, keywords, side, out,
             "diag(x) a, or a diag(x) if side is 'right'.");
}

}  // namespace ridge::python
