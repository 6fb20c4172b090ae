// A bad argument throws an Error that names the operation and the argument, and writes nothing.
#include <ridge/ridge.h>

#include <functional>

#include "support/suite.h"

namespace ridge::test {
namespace {

// The message must start with one of these: anywhere else, "a" could be the article.
using Names = std::vector<std::string>;

testing::AssertionResult blames(const std::function<void()>& action, const std::string& operation,
                                const Names& arguments) {
  std::string message = "(no error)";
  try {
    action();
  } catch (const Error& error) {
    message = error.what();
  }

  for (const std::string& argument : arguments) {
    if (message.starts_with(std::string(operation).append(": ").append(argument).append(" "))) {
      return testing::AssertionSuccess();
    }
  }
  return testing::AssertionFailure() << '"' << message << "\" does not name " << arguments[0];
}

// Spoils one argument of a good call. Returns false if the fault does not apply to that call.
using Spoil = std::function<bool(Call&)>;

void expect_errors(const Routine& routine, const char* fault, const Names& arguments,
                   const Spoil& spoil) {
  for (Case& c : cases(routine, {{5, 6, 7, 2, 1}}, kTypes | kLayouts, 2)) {
    if (routine.factors == 2) c.beta = 3;  // An operand that is not read may be anywhere.
    Stage stage(Problem(c, Data::integers));
    Call call = stage.place(Placement::one_element);
    if (!spoil(call)) continue;
    const auto named = blames([&] { invoke(context(), call); }, routine.name, arguments);
    ASSERT_TRUE(named) << fault << " in " << describe(c);
    ASSERT_TRUE(same_bits(stage.outputs(), stage.initial_outputs()))
        << fault << " in " << describe(c);
  }
}

// A conflict between two arrays is no more the fault of the one spoiled than of the other.
enum class Blame : std::uint8_t { that_array, either_array };

// Calls expect_errors for each array of each routine.
void expect_errors_in_arrays(const char* fault,
                             const std::function<bool(Call&, std::size_t)>& spoil,
                             Blame blame = Blame::that_array) {
  for (const Routine& routine : routines()) {
    for (std::size_t i = 0; i < routine.parameters.size(); ++i) {
      if (routine.parameters[i].access == Access::result) continue;
      Names names{routine.parameters[i].name};
      if (blame == Blame::either_array) {
        for (const Parameter& other : routine.parameters) names.emplace_back(other.name);
      }
      expect_errors(routine, fault, names, [&](Call& call) { return spoil(call, i); });
    }
  }
}

void expect_errors_in_layouts(const char* fault,
                              const std::function<bool(const Routine&, Layout&)>& spoil,
                              Blame blame = Blame::that_array) {
  expect_errors_in_arrays(
      fault, [&](Call& call, std::size_t i) { return spoil(*call.routine, call.layouts[i]); },
      blame);
}

// Packed storage and a band that holds a triangle are square by construction.
bool has_two_sizes(const Layout& layout) {
  return layout.storage == Storage::full ||
         (layout.storage == Storage::band && layout.structure == Structure::general);
}

void set_rows(Layout& layout, Index rows) {
  layout.rows = rows;
  if (!has_two_sizes(layout) && layout.storage != Storage::vector) layout.cols = rows;
}

template <class Enum>
Enum invalid() {
  return std::bit_cast<Enum>(std::uint8_t{7});
}

TEST(BadArgument, NullData) {
  expect_errors_in_arrays("null data", [](Call& call, std::size_t i) {
    call.data[i] = nullptr;
    return true;
  });
}

TEST(BadArgument, NegativeSize) {
  expect_errors_in_layouts("negative rows", [](const Routine&, Layout& layout) {
    set_rows(layout, -1);
    return true;
  });
  expect_errors_in_layouts("negative columns", [](const Routine&, Layout& layout) {
    layout.cols = -1;
    return has_two_sizes(layout);
  });
  expect_errors_in_layouts("negative width below", [](const Routine&, Layout& layout) {
    layout.below = -1;
    return layout.storage == Storage::band;
  });
  expect_errors_in_layouts("negative width above", [](const Routine&, Layout& layout) {
    layout.above = -1;
    return layout.storage == Storage::band && has_two_sizes(layout);
  });
}

TEST(BadArgument, ShortLeadingDimension) {
  expect_errors_in_layouts("short leading dimension", [](const Routine&, Layout& layout) {
    layout.step = layout.least_leading_dimension() - 1;
    return layout.storage == Storage::full || layout.storage == Storage::band;
  });
}

TEST(BadArgument, MismatchedShapes) {
  expect_errors_in_layouts(
      "too few rows",
      [](const Routine& routine, Layout& layout) {
        set_rows(layout, layout.rows - 1);
        return !routine.is({Op::scal, Op::scal_real, Op::nrm2, Op::asum, Op::iamax, Op::iamin}) &&
               !(routine.is({Op::trmm, Op::trsm}) && layout.structure == Structure::general);
      },
      Blame::either_array);
  expect_errors_in_layouts(
      "too few columns",
      [](const Routine& routine, Layout& layout) {
        --layout.cols;
        return has_two_sizes(layout) && !(routine.is({Op::syrk, Op::trmm, Op::trsm}) &&
                                          layout.structure == Structure::general);
      },
      Blame::either_array);
  // Of the two sizes left out above, only the one that meets A is tied to another.
  for (const Op op : {Op::trmm, Op::trsm}) {
    expect_errors(routine(op), "wrong order", {"a", "b"}, [](Call& call) {
      --(call.side == Side::left ? call.layouts[1].rows : call.layouts[1].cols);
      return true;
    });
  }
}

TEST(BadArgument, ZeroStrideInLevel2) {
  expect_errors_in_layouts("zero stride", [](const Routine& routine, Layout& layout) {
    layout.step = 0;
    return layout.storage == Storage::vector && routine.family != Family::vector &&
           routine.op != Op::dgmm;
  });
}

TEST(BadArgument, InvalidOption) {
  expect_errors_in_layouts("invalid uplo", [](const Routine& routine, Layout& layout) {
    layout.uplo = invalid<Uplo>();
    return layout.structure != Structure::general && !routine.copies_triangle();
  });
  expect_errors_in_layouts("invalid diag", [](const Routine& routine, Layout& layout) {
    layout.diag = invalid<Diag>();
    return layout.structure == Structure::triangular && !routine.copies_triangle();
  });
  for (const Routine& routine : routines()) {
    expect_errors(routine, "invalid side", {"side"}, [&](Call& call) {
      call.side = invalid<Side>();
      return routine.has_side();
    });
    expect_errors(routine, "invalid uplo", {"uplo"}, [&](Call& call) {
      call.layouts[0].uplo = invalid<Uplo>();
      return routine.copies_triangle();
    });
    expect_errors(routine, "invalid overflow", {"overflow"}, [&](Call& call) {
      call.overflow = invalid<Overflow>();
      return routine.is({Op::add, Op::add_mixed});
    });
  }
}

// Operands may interleave, so only an overlap that is certain is an error. Between dense operands
// the input starts one element into the output, where not even add and dgmm can work in place.
// Another operand may lie in the gaps of a triangle or band, so there the two start together.
TEST(BadArgument, OutputOverlapsAnInput) {
  const auto overlap = [](Call& call, std::size_t i) {
    const Layout& input = call.layouts[i];
    const Layout& output = call.layouts.back();
    if (call.routine->parameters[i].access != Access::read ||
        call.routine->parameters.back().access == Access::result) {
      return false;
    }
    const auto has_gaps = [](const Layout& layout) {
      return layout.storage == Storage::band ||
             (layout.storage == Storage::full && layout.structure != Structure::general);
    };
    const Index stride = output.storage == Storage::vector ? std::abs(output.step) : 1;
    const bool together = has_gaps(input) || has_gaps(output);
    call.data[i] = call.data.back() + (together ? 0 : stride * size_of(output.type));
    // These two do not start with an element.
    return input.diag != Diag::unit &&
           (input.storage != Storage::band || input.untransposed().region().above == 0);
  };
  expect_errors_in_arrays("overlap", overlap, Blame::either_array);
}

TEST(BadArgument, ComplexFactorForAHermitianResult) {
  for (const Routine& routine : routines()) {
    expect_errors(routine, "complex alpha", {"alpha"}, [](Call& call) {
      call.alpha = {2, 1};
      call.factors_on_device = false;
      return call.has_hermitian_output() && call.alpha_is_real();
    });
    expect_errors(routine, "complex beta", {"beta"}, [&](Call& call) {
      call.beta = {2, 1};
      call.factors_on_device = false;
      return call.has_hermitian_output() && routine.factors == 2;
    });
  }
}

TEST(BadArgument, NullFactorAddress) {
  for (const Routine& routine : routines()) {
    for (int which = 0; which < routine.factors; ++which) {
      const char* const name = routine.op == Op::rot ? (which == 0 ? "c" : "s")
                               : which == 0          ? "alpha"
                                                     : "beta";
      expect_errors(routine, "null address", {name}, [&](Call& call) {
        call.factors_on_device = true;
        call.factor_addresses[which] = nullptr;
        return true;
      });
    }
  }
}

TEST(BadArgument, StorageThatTheOperationCannotTake) {
  const auto is_level_3 = [](const Routine& routine) {
    return routine.family == Family::rank_k || routine.family == Family::sided;
  };
  expect_errors_in_layouts("packed storage", [&](const Routine& routine, Layout& layout) {
    layout.storage = Storage::packed;
    return layout.structure != Structure::general && is_level_3(routine);
  });
  expect_errors_in_layouts("band storage", [&](const Routine& routine, Layout& layout) {
    layout.storage = Storage::band;
    layout.below = layout.above = 1;
    layout.step = 2;
    return layout.structure != Structure::general &&
           (is_level_3(routine) || routine.is({Op::syr, Op::syr2}));
  });
}

TEST(BadArgument, ThreadCountOutOfRange) {
  for (const int threads : {-1, 0, 1025}) {
    EXPECT_TRUE(blames([&] { Context::cpu(threads); }, "Context::cpu", {"threads"}));
  }
  EXPECT_NO_THROW(Context::cpu(1024));
}

TEST(GoodArgument, NullDataInAnEmptyOperand) {
  for (const Routine& routine : routines()) {
    for (const Case& c : cases(routine, empty_shapes(), kShapes | kTypes)) {
      Stage stage(Problem(c, Data::integers));
      const Images with_addresses = stage.run(context(), Placement::front);
      Call call = stage.place(Placement::front);
      for (std::size_t i = 0; i < call.data.size(); ++i) {
        if (c.layouts[i].extent() == 0) call.data[i] = nullptr;
      }
      ASSERT_NO_THROW(invoke(context(), call)) << describe(c);
      ASSERT_TRUE(same_bits(stage.outputs(), with_addresses)) << describe(c);
    }
  }
}

// The address ranges of these operands overlap, but their elements do not.
TEST(GoodArgument, BlocksAndRowsOfOneMatrix) {
  const Context ctx = context();
  const DeviceArray<double> matrix({2, 4, 6, 1, 5, 9, 3, 8, 18});
  double* const a = matrix.data();
  const auto block = [&](Index i, Index j, Index rows, Index cols) {
    return col_major(&a[i + 3 * j], rows, cols, 3);
  };
  // An LU factorisation in place: the first step as level 2, the second as level 3.
  scal(ctx, 0.5, vector(&a[1], 2));
  ger(ctx, -1, vector(&a[1], 2), vector(&a[3], 2, 3), block(1, 1, 2, 2));
  trsm(ctx, Side::right, 1, triangular(block(1, 1, 1, 1), Uplo::upper), block(2, 1, 1, 1));
  gemm(ctx, -1, block(2, 1, 1, 1), block(1, 2, 1, 1), 1, block(2, 2, 1, 1));
  EXPECT_EQ(matrix.values(), (std::vector<double>{2, 2, 3, 1, 3, 2, 3, 2, 5}));

  // The first row from the other two.
  gemm(ctx, 1, block(1, 0, 1, 2), block(1, 0, 2, 3), 0, block(0, 0, 1, 3));
  EXPECT_EQ(matrix.values(), (std::vector<double>{13, 2, 3, 12, 3, 2, 19, 2, 5}));
  gemv(ctx, 1, transposed(block(1, 0, 2, 3)), vector(&a[1], 2), 1, vector(&a[0], 3, 3));
  EXPECT_EQ(matrix.values(), (std::vector<double>{26, 2, 3, 24, 3, 2, 38, 2, 5}));
  swap(ctx, vector(&a[0], 3, 3), vector(&a[1], 3, 3));
  EXPECT_EQ(matrix.values(), (std::vector<double>{2, 26, 3, 3, 24, 2, 2, 38, 5}));
}

}  // namespace
}  // namespace ridge::test
