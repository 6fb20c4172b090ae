// The drop-in libraries' conventions, swept over the table of calls, and the routines outside it.
#include <gtest/gtest.h>
#include <ridgeblas/cblas.h>

#include <cfenv>
#include <cmath>
#include <limits>
#include <numeric>

#include "invocation.h"

namespace ridge::abi_test {
namespace {

using Report = std::pair<std::string, int>;
std::vector<Report> reports;
bool handler_throws = false;

}  // namespace

// The program's own handler. Reading only the low half of the position serves both libraries.
extern "C" __attribute__((visibility("default"))) void xerbla_(const char* name,
                                                               const int* position,
                                                               std::size_t length) {
  reports.emplace_back(std::string(name, length), *position);
  if (handler_throws) throw std::invalid_argument(name);
}

namespace {

constexpr Interface kInterfaces[] = {Interface::fortran, Interface::col_major,
                                     Interface::row_major};
constexpr Shape kTiny = {5, 3, 2};
constexpr Shape kSmall = {37, 45, 19, -2, 3};

void expect_right_in_both_libraries(const Case& c) {
  static const Library libraries[] = {Library::lp64(), Library::ilp64()};
  const Digest right = right_digest(c);
  for (const Library& library : libraries) {
    std::feclearexcept(FE_ALL_EXCEPT);
    EXPECT_EQ(digest(c, library), right) << c.description() << " ilp64=" << library.is_ilp64();
    // NumPy turns these into warnings.
    EXPECT_EQ(std::fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO), 0) << c.description();
  }
}

TEST(Abi, MatchesTheReferenceThroughEveryInterface) {
  for (const Interface interface : kInterfaces) {
    for (const Case& c : every_case(interface, kSmall)) expect_right_in_both_libraries(c);
  }
}

TEST(Abi, StaysInsideOperandsThatBorderUnmappedPagesOrAreMisaligned) {
  const Library library = Library::lp64();
  for (const Shape& shape : {kTiny, Shape{33, 18, 7}}) {
    for (Case c : every_case(Interface::fortran, shape)) {
      const Digest right = right_digest(c);
      for (const Placement placement :
           {Placement::before_guard, Placement::after_guard, Placement::misaligned}) {
        c.placement = placement;
        EXPECT_EQ(digest(c, library), right) << c.description();
      }
    }
  }
}

TEST(Abi, TreatsEmptySizesAsTheReferenceDoes) {
  const Library library = Library::lp64();
  for (const Shape& shape : {Shape{0, 3, 2}, Shape{5, 0, 2}, Shape{5, 3, 0}}) {
    for (const Case& c : every_case(Interface::fortran, shape)) {
      EXPECT_EQ(digest(c, library), right_digest(c)) << c.description();
    }
  }
}

TEST(Abi, Level1TakesAnySizeAndIncrement) {
  for (const Interface interface : {Interface::fortran, Interface::col_major}) {
    // 4 to 7 also give rotm each of its flags.
    for (const Index n : {-1, 0, 1, 4, 5, 6, 7}) {
      for (const Index increment : {-3, -1, 0, 1, 2}) {
        for (const Case& c : every_case(interface, {1, n, 1, increment})) {
          if (c.routine->level == 1) expect_right_in_both_libraries(c);
        }
      }
    }
  }
}

// Short calls go straight to the kernels, up to a length that depends on the type and increment.
TEST(Abi, Level1IsRightOnBothSidesOfItsShortcut) {
  for (const Index n : {384, 385, 769, 3073, 12'289}) {
    for (const Index increment : {-1, 1, 2}) {
      for (const Case& c : every_case(Interface::fortran, {1, n, 1, increment})) {
        if (c.routine->level == 1) expect_right_in_both_libraries(c);
      }
    }
  }
}

// The standard forbids the overlap, but programs rely on reference BLAS's order.
TEST(Abi, CopyShiftsAVectorOntoItself) {
  using Copy = void(const int&, const double*, const int&, double*, const int&);
  Copy* const dcopy = Library::lp64().find<Copy>("dcopy_");
  for (const int n : {7, 100, 5000, 200'000}) {
    for (const int increment : {1, 1, -1, -1}) {  // Long calls take turns in their direction.
      std::vector<double> x(n + 1);
      std::iota(x.begin(), x.end(), 0);
      std::vector<double> expected = x;
      const int from = increment > 0 ? 1 : 0;
      std::copy_n(x.begin() + from, n, expected.begin() + (1 - from));
      dcopy(n, x.data() + from, increment, x.data() + (1 - from), increment);
      EXPECT_TRUE(x == expected) << n << " elements at increment " << increment;
    }
  }
}

TEST(Abi, TakesOptionsInSmallLetters) {
  const Library library = Library::lp64();
  for (const Case& c : every_case(Interface::fortran, kTiny)) {
    Invocation invocation(c);
    for (Invocation::Argument& argument : invocation.arguments()) {
      if (is_option(argument.word)) argument.integer += 'a' - 'A';
    }
    EXPECT_EQ(invocation.bind(library).run().take_digest(), right_digest(c)) << c.description();
  }
}

// Values that are illegal for an argument whose least legal value, if it has one, is `least`.
std::vector<Index> illegal_values(const std::string& word, Index least) {
  if (word == "opt") return {'X', 'C'};
  if (word == "opc") return {'X', 'T'};
  if (word == "opa" || word == "opb") return {'X', 'R'};
  if (is_option(word)) return {'X', '\0'};
  if (word.starts_with("ld")) return {least - 1, -least};
  if (word == "inc") return {0};
  if (word[0] == 'm' || word[0] == 'n' || word[0] == 'k') return {-1};
  return {};
}

std::string reported_name(const Case& c) {
  if (c.interface != Interface::fortran) return c.symbol();
  std::string name = c.routine->name;
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  name.resize(std::max<std::size_t>(name.size(), 6), ' ');
  return name;
}

TEST(Abi, ReportsEachBadArgumentToTheProgramAndWritesNothing) {
  const Library libraries[] = {Library::lp64(), Library::ilp64()};
  for (const Interface interface : kInterfaces) {
    for (const Case& c : every_case(interface, kTiny)) {
      if (c.routine->level == 1) continue;
      Invocation invocation(c);
      invocation.forbid_writes();
      int position = 0;
      for (Invocation::Argument& argument : invocation.arguments()) {
        const std::vector<Report> expected = {{reported_name(c), ++position}};
        const Index legal = argument.integer;
        for (const Index illegal : illegal_values(argument.word, legal)) {
          argument.integer = illegal;
          for (const Library& library : libraries) {
            reports.clear();
            invocation.bind(library).run();
            ASSERT_EQ(reports, expected) << c.description();
          }
        }
        argument.integer = legal;
      }
    }
  }
}

TEST(Abi, LetsTheHandlerThrow) {
  const Library library = Library::lp64();
  handler_throws = true;
  for (const Interface interface : {Interface::fortran, Interface::row_major}) {
    for (const Case& c : every_case(interface, {-1, -1, 1})) {
      if (c.routine->level == 1) continue;
      EXPECT_THROW(digest(c, library), std::invalid_argument) << c.description();
    }
  }
  handler_throws = false;
}

TEST(Abi, XerblaArrayPadsTheNameAndCallsTheHandler) {
  const auto xerbla_array = Library::lp64().find<void(const char*, int*, int*)>("xerbla_array_");
  int length = 5;
  int position = 7;
  reports.clear();
  xerbla_array("DGEMMxxx", &length, &position);
  EXPECT_EQ(reports, (std::vector<Report>{{"DGEMM" + std::string(27, ' '), 7}}));
}

TEST(Abi, LsameIgnoresTheCaseOfLettersOnly) {
  const auto lsame = Library::lp64().find<int(const char*, const char*)>("lsame_");
  for (int a = 0; a < 256; ++a) {
    for (int b = 0; b < 256; ++b) {
      const char pair[] = {static_cast<char>(a), static_cast<char>(b)};
      ASSERT_EQ(lsame(pair, pair + 1), std::toupper(a) == std::toupper(b)) << a << " " << b;
    }
  }
}

TEST(Abi, SubFormsStoreWhatTheReferencesDo) {
  int n = 3;
  int one = 1;
  for (const Case& c : every_case(Interface::fortran, kTiny)) {
    const Routine& routine = *c.routine;
    if (routine.result == Result::none || routine.family == "i?amin") continue;
    // These numbers have whole norms, as three real elements and as three complex ones.
    const double doubles[] = {1, -2, 2, 4, 0, 12};
    const float floats[] = {1, -2, 2, 4, 0, 12};
    const auto stored_by = [&](const Library& library) {
      std::array<std::uint64_t, 2> out = {1, 1};
      std::array<const void*, 7> arguments{};
      auto* next = arguments.begin();
      const void* const data = is_double(routine.type) ? static_cast<const void*>(doubles) : floats;
      for (const std::string& word : routine.arguments) {
        *next++ = word == "n" ? &n : word == "inc" ? &one : data;
      }
      *next = out.data();
      std::apply(
          [&](auto... all) { library.find<void(decltype(all)...)>(routine.name + "sub_")(all...); },
          arguments);
      return out;
    };
    EXPECT_EQ(stored_by(Library::lp64()), stored_by(Library::reference())) << routine.name;
  }
}

template <class T>
void expect_cabs1(const std::string& name) {
  const Library library = Library::lp64();
  const T z[] = {-3, 4};
  T stored = 0;
  library.find<void(const T*, T*)>(name + "sub_")(z, &stored);
  EXPECT_EQ(stored, 7);
  EXPECT_EQ(library.find<T(const T*)>(name + "_")(z), 7);
  EXPECT_EQ(library.find<T(const T*)>("cblas_" + name)(z), 7);
}

TEST(Abi, Cabs1AddsMagnitudes) {
  expect_cabs1<float>("scabs1");
  expect_cabs1<double>("dcabs1");
}

// Each output of rotg and rotmg takes fewer than eight roundings, ours or the reference's.
void expect_close(char type, const void* ours, const void* theirs) {
  const double epsilon = is_double(type) ? std::numeric_limits<double>::epsilon()
                                         : std::numeric_limits<float>::epsilon();
  EXPECT_LE(std::abs(load(type, ours) - load(type, theirs)),
            8 * epsilon * std::abs(load(type, theirs)))
      << load(type, ours) << " against " << load(type, theirs);
}

TEST(Abi, RotgMatchesTheReference) {
  const Number inputs[] = {0, {3, 1}, {-3, 0}, {4, -2}, {-5, 7}, {1e30, 1e30}, {1e-30, 0}};
  for (const char type : {'s', 'd', 'c', 'z'}) {
    const std::string name = type + std::string("rotg");
    for (const std::string& symbol : {name + "_", "cblas_" + name}) {
      for (const Number a : inputs) {
        for (const Number b : inputs) {
          // Below this, c or s is not a normal float.
          if (std::abs(a) != 0 && std::abs(b) != 0 && std::abs(std::log10(std::abs(a / b))) > 35)
            continue;
          SCOPED_TRACE(testing::Message() << symbol << a << b);
          const auto outputs_of = [&](const Library& library) {
            std::array<Number, 4> out{};
            store(type, &out[0], a);
            store(type, &out[1], b);
            library.find<void(void*, void*, void*, void*)>(symbol)(&out[0], &out[1], &out[2],
                                                                   &out[3]);
            return out;
          };
          const auto ours = outputs_of(Library::lp64());
          const auto theirs = outputs_of(Library::reference());
          for (int i = 0; i < 4; ++i) expect_close(type, &ours[i], &theirs[i]);
        }
      }
    }
  }
}

template <class T>
void expect_rotmg_matches(char type) {
  // One input for each flag: -2, 0, 1 and -1. The entries that a flag implies must stay 9.
  for (const auto& [d1, d2, x, y] :
       {std::array<T, 4>{2, 3, 4, 0}, {2, 3, 4, 1}, {2, 3, 1, 4}, {-2, 3, 1, 4}}) {
    const auto outputs_of = [&, d1 = d1, d2 = d2, x = x, y = y](const Library& library) {
      std::array<T, 8> out = {d1, d2, x, 9, 9, 9, 9, 9};
      library.find<void(T*, T*, T*, T, T*)>(std::string("cblas_") + type + "rotmg")(
          &out[0], &out[1], &out[2], y, &out[3]);
      return out;
    };
    const auto ours = outputs_of(Library::lp64());
    const auto theirs = outputs_of(Library::reference());
    for (int i = 0; i < 8; ++i) expect_close(type, &ours[i], &theirs[i]);
  }
}

TEST(Abi, RotmgMatchesTheReference) {
  expect_rotmg_matches<float>('s');
  expect_rotmg_matches<double>('d');
}

TEST(Abi, ScalingByOneKeepsAComplexInfinity) {
  const Number one = 1;
  Number x(INFINITY, 2);
  FROM(Library::lp64(), cblas_zscal)(1, &one, &x, 1);
  EXPECT_EQ(x, Number(INFINITY, 2));
}

TEST(Abi, SdsdotRoundsOnlyOnce) {
  const float x[] = {0x1p24F, 1};
  const float y[] = {1, 1};
  EXPECT_EQ(FROM(Library::lp64(), cblas_dsdot)(2, x, 1, y, 1), 0x1p24 + 1);
  EXPECT_EQ(FROM(Library::lp64(), cblas_sdsdot)(2, -0x1p24F, x, 1, y, 1), 1);
}

}  // namespace
}  // namespace ridge::abi_test
