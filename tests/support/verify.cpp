#include "support/verify.h"

#include <cfenv>
#include <sstream>

#include "support/device.h"

namespace ridge::test {
namespace {

bool is_finite(const Number& value) {
  return std::isfinite(value.real()) && std::isfinite(value.imag());
}

bool agrees(Type type, const Number& actual, const Estimate& expected) {
  if (actual == expected.value) return true;
  if (is_finite(expected.value)) return abs1(actual - expected.value) <= expected.tolerance;
  // Which parts of a complex product are infinite and which NaN depends on how it is grouped.
  if (is_complex(type)) return !is_finite(actual);
  return std::isnan(expected.value.real()) && std::isnan(actual.real());
}

bool same_bytes(const Image& a, const Image& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

std::string wrong_element(Index i, Index j, Number actual, const Estimate& expected) {
  std::ostringstream out;
  out.precision(17);
  out << '(' << i << ", " << j << ") is " << actual << ", not " << expected.value << " within "
      << expected.tolerance;
  return out.str();
}

std::string compare(const Layout& layout, const Grid<Estimate>& expected, const Image& initial,
                    Image output) {
  std::string first;
  Index wrong = 0;
  layout.for_each([&](Index i, Index j, Index offset) {
    const Number actual = load(layout.type, &output[Stage::kMargin + offset]);
    const bool must_be_real = i == j && layout.structure == Structure::hermitian;
    if (agrees(layout.type, actual, expected(i, j)) && !(must_be_real && actual.imag() != 0))
      return;
    if (wrong++ == 0) first = wrong_element(i, j, actual, expected(i, j));
  });
  if (wrong > 0) return first + "; " + std::to_string(wrong) + " wrong in all";

  // With the elements put back, any difference is a write to something else.
  const Index part = size_of(real_type(layout.type));
  const Index size = size_of(layout.type);
  layout.for_each([&](Index, Index, Index offset) {
    std::memcpy(&output[Stage::kMargin + offset], &initial[Stage::kMargin + offset], size);
  });
  if (same_bytes(output, initial)) return "";
  const Index byte =
      std::mismatch(output.begin(), output.end(), initial.begin()).first - output.begin();
  return " was written outside its elements, at real number " +
         std::to_string(byte / part - Stage::kMargin / part);
}

std::string bare_fault(const Problem& problem, const Expected& expected, Checks checks) {
  constexpr int kAlarms = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO;
  const Context context = test::context(checks.threads);
  Stage stage(problem);
  std::feclearexcept(kAlarms);
  Images outputs = stage.run(context, Placement::front);
  const bool is_repeatable = same_bits(outputs, stage.run(context, Placement::back));
  const int raised = std::fetestexcept(kAlarms);

  const Images initial = stage.initial_outputs();
  if (problem.changes_nothing()) {
    if (!same_bits(outputs, initial)) return "an output changed, though there was nothing to do";
  } else {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].empty()) continue;
      const std::string found =
          compare(problem.layouts[i], expected[i], initial[i], std::move(outputs[i]));
      if (!found.empty()) return problem.routine->parameters[i].name + found;
    }
  }
  if (!is_repeatable) return "the bits changed when the operands moved";
  if (!checks.flags || on_gpu() || raised == 0) return "";
  return (raised & FE_INVALID) != 0    ? "the invalid flag was raised"
         : (raised & FE_OVERFLOW) != 0 ? "the overflow flag was raised"
                                       : "the divide-by-zero flag was raised";
}

}  // namespace

bool same_bits(const Images& a, const Images& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), same_bytes);
}

std::string fault_against(const Problem& problem, const Expected& expected, Checks checks) {
  std::string found;
  try {
    found = bare_fault(problem, expected, checks);
  } catch (const Error& error) {
    found = std::string("threw ") + error.what();
  }
  return found.empty() ? found : describe(problem) + "\n    " + found + '\n';
}

std::string fault(const Problem& problem, Checks checks) {
  return fault_against(problem, reference(problem), checks);
}

std::string faults(const std::vector<Case>& cases, Data data, Checks checks) {
  std::string report;
  int count = 0;
  for (const Case& c : cases) {
    const std::string found = fault(Problem(c, data), checks);
    if (!found.empty() && ++count <= 3) report += found;
  }
  if (count == 0) return "";
  return report + std::to_string(count) + " of " + std::to_string(cases.size()) + " cases failed";
}

}  // namespace ridge::test
