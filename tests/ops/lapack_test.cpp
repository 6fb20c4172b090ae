// Batched LU, solves, inverses, QR and least squares.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <ridge/batched.h>

#include <cfenv>

#include "support/device.h"
#include "support/stack.h"

namespace ridge::test {
namespace {

using Long = long double;
using Numbers = std::vector<std::int32_t>;

constexpr Type kTypes[] = {Type::s, Type::d};

Number fraction(Random& random) { return random.fraction(20); }

enum class Op : std::uint8_t { getrf, getrs, getri, invert, geqrf, gels };

// A call's operands, before or after it. b is also the inverse, or tau.
struct State {
  Members a, b{};
  Numbers pivots{}, info{};
};

struct Options {
  bool pivots = true;
  bool other_way = false;  // getrf stops, or getrs solves the transposed system.
  int threads = 3;
};

template <class T>
void call(Op op, Stack& a, Stack& b, std::int32_t* pivots, std::int32_t* info, Options options) {
  const Context ctx = context(options.threads);
  if (op == Op::getrf) {
    getrf(ctx, a.matrices<T>(), pivots, info,
          options.other_way ? AtZeroPivot::stop : AtZeroPivot::proceed);
  }
  if (op == Op::getrs) {
    getrs(ctx, a.matrices<const T>(), pivots, b.matrices<T>(),
          options.other_way ? System::transposed : System::plain);
  }
  if (op == Op::getri) getri(ctx, a.matrices<const T>(), pivots, b.matrices<T>(), info);
  if (op == Op::invert) invert(ctx, a.matrices<const T>(), b.matrices<T>(), info);
  if (op == Op::geqrf) geqrf(ctx, a.matrices<T>(), b.vectors<T>());
  if (op == Op::gels) gels(ctx, a.matrices<T>(), b.matrices<T>(), info);
}

// In arrangements drawn at random, which must not change a bit.
State run(Op op, Type type, State s, Options options = {}) {
  static Random random("arrangements");
  const Index count = std::ssize(s.a);
  const Index order = std::min(s.a[0].rows, s.a[0].cols);
  const bool reads_b = op == Op::getrs || op == Op::gels;
  if (!reads_b) s.b.assign(count, Values({order, op == Op::geqrf ? 1 : order * (op != Op::getrf)}));
  if (op == Op::getrf || s.pivots.empty()) s.pivots.assign(count * order, 0);
  s.info.assign(count, -1);
  Stack a(type, s.a, Stacking::drawn(random));
  Stack b(type, s.b, Stacking::drawn(random, false, op == Op::geqrf), !reads_b);
  const Fenced pivots(s.pivots.data(), std::ssize(s.pivots) * 4, true);
  const Fenced info(s.info.data(), count * 4, true);
  (type == Type::s ? call<float> : call<double>)(op, a, b,
                                                 options.pivots ? reinterpret_cast<std::int32_t*>(
                                                                      pivots.lend(op != Op::getrf))
                                                                : nullptr,
                                                 reinterpret_cast<std::int32_t*>(info.lend(false)),
                                                 options);
  pivots.read(s.pivots.data());
  info.read(s.info.data());
  return {a.values(), b.values(), s.pivots, s.info};
}

// The textbook elimination of one member, with LAPACK's roundings. Returns its info.
template <class T>
int eliminate(Values& a, std::int32_t* pivots, Options options) {
  const auto at = [&](Index i, Index j) { return static_cast<T>(a(i, j).real()); };
  int info = 0;
  for (Index k = 0; k < std::min(a.rows, a.cols); ++k) {
    Index row = k;
    for (Index i = k; options.pivots && i < a.rows; ++i) {
      if (std::abs(at(i, k)) > std::abs(at(row, k))) row = i;
    }
    if (options.pivots) pivots[k] = static_cast<int>(row) + 1;
    for (Index j = 0; j < a.cols; ++j) std::swap(a(k, j), a(row, j));
    const T pivot = at(k, k);
    if (pivot == 0 && info == 0) info = static_cast<int>(k) + 1;
    if (pivot == 0 && options.other_way) break;
    for (Index i = k + 1; i < a.rows; ++i) {
      const bool is_tiny = std::abs(pivot) < std::numeric_limits<T>::min();
      if (pivot != 0) a(i, k) = is_tiny ? at(i, k) / pivot : at(i, k) * (1 / pivot);
      for (Index j = k + 1; j < a.cols; ++j) a(i, j) = at(i, j) - at(i, k) * at(k, j);
    }
  }
  return info;
}

// In turn: random, Hilbert's, a doubled row, a zero column, ties, subnormal numbers, and zero.
Members awkward(Type type, Index count, Index m, Index n, Random& random) {
  Members members = make_members(count, m, n, random, fraction);
  for (Index p = 0; p < count; ++p) {
    Values& a = members[p];
    a.for_each([&](Index i, Index j) {
      const double tiny = std::ldexp(a(i, j).real(), least_exponent(type) + 20);
      const Number kinds[] = {a(i, j),
                              1.0F / static_cast<float>(i + j + 1),
                              i == m - 1 ? 2.0 * a(0, j) : a(i, j),
                              j == n / 2 ? 0 : a(i, j),
                              std::round(2 * a(i, j).real()) + 0.0,
                              tiny,
                              0};
      a(i, j) = kinds[p % 7];
    });
  }
  return members;
}

bool equal(const Values& a, const Values& b) {
  bool same = true;
  a.for_each([&](Index i, Index j) { same &= a(i, j) == b(i, j); });
  return same;
}

struct Shape {
  Index count, m, n;
};

std::ostream& operator<<(std::ostream& out, const Shape& s) {
  return out << s.count << " of " << s.m << " x " << s.n;
}

// Around the vector lengths and a warp. In double, the last is too large for a GPU's shared memory.
std::vector<Shape> shapes(Type type, bool squares_only) {
  std::vector<Shape> all = {{3, 0, 0},  {19, 1, 1}, {70, 2, 2},  {37, 3, 3},
                            {18, 4, 4}, {21, 7, 7}, {7, 16, 16}, {on_gpu() ? 5 : 17, 33, 33}};
  if (type == Type::d || !on_gpu()) all.push_back({on_gpu() ? 1 : 3, 113, 113});
  if (squares_only) return all;
  all.insert(all.end(), {{2, 0, 3}, {2, 3, 0}, {9, 1, 5}, {9, 5, 1}, {18, 9, 4}, {18, 5, 18}});
  all.insert(all.end(), {{5, 150, 3}, {2, 3, 150}});
  return all;
}

TEST(BatchLapack, GetrfHasTheTextbooksBitsPivotsAndInfo) {
  Random random("getrf");
  for (const Type type : kTypes) {
    for (const Shape& s : shapes(type, false)) {
      for (const Options options : {Options{}, Options{true, true}, Options{false, true}}) {
        if (s.m > 100 && s.n > 100 && options.other_way) continue;
        SCOPED_TRACE(testing::Message() << s << ", pivots " << options.pivots);
        Members a = awkward(type, s.count, s.m, s.n, random);
        const State found = run(Op::getrf, type, {a}, options);
        Numbers pivots(found.pivots.size());
        for (Index p = 0; p < s.count; ++p) {
          const auto reference = type == Type::s ? eliminate<float> : eliminate<double>;
          ASSERT_EQ(found.info[p],
                    reference(a[p], pivots.data() + p * std::min(s.m, s.n), options));
          ASSERT_TRUE(equal(found.a[p], a[p])) << "member " << p;
        }
        ASSERT_EQ(found.pivots, pivots);
      }
    }
  }
}

TEST(BatchLapack, AStopLeavesInfinitiesWhereTheyWere) {
  Random random("stop");
  for (const Index count : {1, 9}) {
    Members a = make_members(count, 7, 7, random, fraction);
    for (Index i = 0; i < 7; ++i) a[0](i, 0) = 0;
    a[0](5, 1) = a[0](6, 4) = kInfinity;
    const State found = run(Op::getrf, Type::s, {a}, {.other_way = true});
    EXPECT_TRUE(found.info[0] == 1 && same_bits(found.a[0], a[0]));
  }
}

std::vector<float> by_columns(const Values& a) {
  std::vector<float> elements;
  a.for_each([&](Index i, Index j) { elements.push_back(static_cast<float>(a(i, j).real())); });
  return elements;
}

// Debian builds both libraries for x86-64 without fused multiply-adds.
TEST(BatchLapack, GetrfEqualsReferenceLapackAndGeqrfHasItsSigns) {
  const bool has_blas = dlopen("/usr/lib/x86_64-linux-gnu/blas/libblas.so.3", RTLD_NOW) != nullptr;
  void* const lapack = dlopen("/usr/lib/x86_64-linux-gnu/lapack/liblapack.so.3", RTLD_NOW);
  if (!has_blas || lapack == nullptr) GTEST_SKIP() << "No reference LAPACK for x86-64";
  using Getrf = void(int*, int*, float*, int*, int*, int*);
  using Geqr2 = void(int*, int*, float*, int*, float*, float*, int*);
  Random random("lapack");
  for (const Shape& s : {Shape{7, 5, 5}, {7, 12, 9}, {7, 32, 32}, {on_gpu() ? 2 : 7, 70, 70}}) {
    int m = static_cast<int>(s.m), n = static_cast<int>(s.n), info = 0;
    const Members a = awkward(Type::s, s.count, m, n, random);
    const State lu = run(Op::getrf, Type::s, {a});
    for (Index p = 0; p < s.count; ++p) {
      std::vector<float> theirs = by_columns(a[p]);
      Numbers pivots(n);
      reinterpret_cast<Getrf*>(dlsym(lapack, "sgetrf_"))(&m, &n, theirs.data(), &m, pivots.data(),
                                                         &info);
      EXPECT_TRUE(by_columns(lu.a[p]) == theirs && lu.info[p] == info) << s << ", member " << p;
      EXPECT_TRUE(std::equal(pivots.begin(), pivots.end(), &lu.pivots[p * n])) << s;
    }
    if (n > 32) continue;
    const State qr = run(Op::geqrf, Type::s, {{a[0]}});
    std::vector<float> theirs = by_columns(a[0]), tau(n), work(n);
    reinterpret_cast<Geqr2*>(dlsym(lapack, "sgeqr2_"))(&m, &n, theirs.data(), &m, tau.data(),
                                                       work.data(), &info);
    // A wrong sign or scale would be off by about 1.
    for (int e = 0; e < m * n; ++e) ASSERT_NEAR(qr.a[0](e % m, e / m).real(), theirs[e], 1e-3) << s;
    for (int k = 0; k < n; ++k) ASSERT_NEAR(qr.b[0](k).real(), tau[k], 1e-3) << s;
  }
}

Long largest(const Values& a) {
  Long size = 0;
  a.for_each([&](Index i, Index j) { size = std::max<Long>(size, abs1(a(i, j))); });
  return size;
}

// The backward error of A X = B is a small multiple of n u |A| |X| unless the pivots grow.
bool solves(Type type, const Values& a, const Values& x, const Values& b) {
  const Long bound = 4 * a.cols * unit_roundoff(type) * largest(a) * largest(x);
  bool right = true;
  b.for_each([&](Index i, Index j) {
    Long error = -b(i, j).real();
    for (Index k = 0; k < a.cols; ++k) error += Long{a(i, k).real()} * x(k, j).real();
    right &= std::abs(error) <= bound;
  });
  return right;
}

TEST(BatchLapack, SolvesAndInversesHaveSmallResiduals) {
  Random random("getrs");
  for (const Type type : kTypes) {
    for (Shape s : shapes(type, true)) {
      if (on_gpu() && s.n > 100) s.n = s.m = 81;  // Two such matrices fill shared memory.
      for (const bool pivots : {true, false}) {
        if (!pivots && s.n > 50) continue;
        SCOPED_TRACE(testing::Message() << s << ", pivots " << pivots);
        Members a = make_members(s.count, s.n, s.n, random, fraction);
        Values identity({s.n, s.n});
        for (Index i = 0; i < s.n; ++i) {
          identity(i, i) = 1;
          for (Values& member : a) member(i, i) = pivots ? member(i, i) : s.n;
        }
        State lu = run(Op::getrf, type, {a}, {pivots});
        for (const bool transposed : {false, true}) {
          lu.b = make_members(s.count, s.n, random.among({1, 3, 19}), random, fraction);
          const Members x = run(Op::getrs, type, lu, {pivots, transposed}).b;
          for (Index p = 0; p < s.count; ++p) {
            ASSERT_TRUE(solves(type, transposed ? transpose(a[p]) : a[p], x[p], lu.b[p])) << p;
          }
        }
        const State inverse = run(Op::getri, type, lu, {pivots});
        const State at_once = pivots ? run(Op::invert, type, {a}) : inverse;
        for (Index p = 0; p < s.count; ++p) {
          ASSERT_TRUE(solves(type, a[p], inverse.b[p], identity)) << p;
          ASSERT_TRUE(same_bits(inverse.b[p], at_once.b[p])) << p;
          ASSERT_TRUE(inverse.info[p] == 0 && at_once.info[p] == 0) << p;
        }
      }
    }
  }
}

TEST(BatchLapack, InversesReportSingularMembersAndSurviveThePivotsAfterAStop) {
  Random random("singular");
  Members a = awkward(Type::s, 21, 6, 6, random);
  for (Index p = 5; p < 21; p += 7) a[p] = a[0];  // Their inverses would overflow.
  State lu = run(Op::getrf, Type::s, {a}, {.other_way = true});
  EXPECT_TRUE(lu.info[0] == 0 && lu.info[3] == 4 && lu.info[6] == 1);
  lu.pivots[3 * 6 + 5] = 1 << 30;
  const State inverse = run(Op::getri, Type::s, lu);
  EXPECT_EQ(inverse.info, lu.info);
  EXPECT_EQ(run(Op::invert, Type::s, {a}).info, lu.info);
  EXPECT_TRUE(same_bits(inverse.b[0], run(Op::invert, Type::s, {{a[0]}}).b[0]));
}

TEST(BatchLapack, InvertsInPlaceWithoutInfo) {
  const DeviceArray<float> a({0, 2, 4, 0, 1, 0, 1, 1});
  const auto all = batch(col_major(a.data(), 2, 2), 2, 4);
  invert(context(), all, all, nullptr);
  EXPECT_EQ(a.values(), (std::vector<float>{0, 0.25, 0.5, 0, 1, 0, -1, 1}));
}

// Each reflection is orthogonal, and together they turn R back into A.
bool is_qr_of(Type type, const Values& a, const Values& qr, const Values& tau) {
  const Long u = unit_roundoff(type);
  const Long grain = std::ldexp(Long{1}, least_exponent(type));
  Grid<Long> product(a);
  a.for_each([&](Index i, Index j) { product(i, j) = i <= j ? qr(i, j).real() : 0; });
  bool right = true;
  for (Index k = tau.rows; k-- > 0;) {
    const auto v = [&](Index i) -> Long { return i == k ? 1 : qr(i, k).real(); };
    Long squares = 0;
    for (Index i = k; i < a.rows; ++i) squares += v(i) * v(i);
    const Long t = tau(k).real();
    right &= t == 0 ? squares == 1 : t >= 1 && std::abs(t * squares - 2) <= (2 * a.rows + 16) * u;
    for (Index j = 0; j < a.cols; ++j) {
      Long sum = 0;
      for (Index i = k; i < a.rows; ++i) sum += v(i) * product(i, j);
      for (Index i = k; i < a.rows; ++i) product(i, j) -= t * sum * v(i);
    }
  }
  const Long bound = (4 * a.rows + 16) * (u * largest(a) + grain);
  a.for_each([&](Index i, Index j) { right &= std::abs(product(i, j) - a(i, j).real()) <= bound; });
  return right;
}

TEST(BatchLapack, GeqrfFactorsAtEveryScale) {
  Random random("geqrf");
  for (const Type type : kTypes) {
    for (const Shape& s : shapes(type, false)) {
      Members a = awkward(type, s.count, s.m, s.n, random);
      for (Index p = 7; p < s.count; p += 7) {
        const double scale = std::ldexp(1, p % 2 == 1 ? max_exponent(type) - 8 : -70);
        a[p].for_each([&](Index i, Index j) { a[p](i, j) *= scale; });
      }
      const State qr = run(Op::geqrf, type, {a});
      for (Index p = 0; p < s.count; ++p) {
        ASSERT_TRUE(is_qr_of(type, a[p], qr.a[p], qr.b[p])) << s << ", member " << p;
      }
    }
  }
}

// By the normal equations, which long double can afford when A is well conditioned.
Grid<Long> least_squares(const Values& a, const Values& b) {
  const bool wide = a.rows < a.cols;
  const Values tall = wide ? transpose(a) : a;
  const Index n = tall.cols;
  Grid<Long> system({n, n + b.cols});
  system.for_each([&](Index i, Index j) {
    if (wide && j >= n) system(i, j) = b(i, j - n).real();
    for (Index k = 0; k < tall.rows && (!wide || j < n); ++k) {
      system(i, j) += Long{tall(k, i).real()} * (j < n ? tall(k, j) : b(k, j - n)).real();
    }
  });
  for (Index k = 0; k < n; ++k) {
    for (Index i = 0; i < n; ++i) {
      const Long factor = i == k ? 0 : system(i, k) / system(k, k);
      for (Index j = k; j < system.cols; ++j) system(i, j) -= factor * system(k, j);
    }
  }
  Grid<Long> x({a.cols, b.cols});
  x.for_each([&](Index i, Index j) {
    for (Index k = 0; k < n; ++k) {
      x(i, j) += (wide ? a(k, i).real() : i == k) * system(k, n + j) / system(k, k);
    }
  });
  return x;
}

TEST(BatchLapack, GelsGivesTheLeastSquaresOrTheSmallestSolution) {
  Random random("gels");
  for (const Type type : kTypes) {
    for (const Shape& s : shapes(type, false)) {
      if (on_gpu() && s.m > 100 && s.n > 100) continue;
      const Index side = std::max(s.m, s.n);
      State before{make_members(s.count, s.m, s.n, random, fraction),
                   make_members(s.count, side, random.among({1, 2, 17}), random, fraction)};
      // The diagonal outweighs the rest, whose norm is about sqrt(side): the condition is under 3.
      const double diagonal = std::ceil(3 * std::sqrt(side));
      for (Values& a : before.a) {
        for (Index i = 0; i < std::min(s.m, s.n); ++i) a(i, i) = i % 3 == 0 ? -diagonal : diagonal;
      }
      for (Values& b : before.b) {
        b.for_each([&](Index i, Index j) { b(i, j) = i < s.m ? b(i, j) : kNaN; });
      }
      const State after = run(Op::gels, type, before);
      EXPECT_EQ(after.info, Numbers(s.count, 0));
      for (Index p = 0; p < s.count; ++p) {
        const Grid<Long> x = least_squares(before.a[p], before.b[p]);
        const double bound = (4 * side + 16) * unit_roundoff(type) / diagonal;
        x.for_each([&](Index i, Index j) {
          ASSERT_LE(std::abs(after.b[p](i, j).real() - x(i, j)), bound) << s << ", member " << p;
        });
      }
    }
  }
}

TEST(BatchLapack, GelsReportsADeficientRankButSolvesAZeroMatrix) {
  Random random("rank");
  for (const bool wide : {false, true}) {
    Members a = awkward(Type::s, 7, 6, 4, random);
    for (Values& member : a) member = wide ? transpose(member) : member;
    const State after = run(Op::gels, Type::s, {a, make_members(7, 6, 2, random, fraction)});
    EXPECT_TRUE(after.info[0] == 0 && after.info[3] == 3 && after.info[6] == 0);
    EXPECT_TRUE(equal(after.b[6], Values({6, 2})));
  }
}

// A member alone takes other code on the CPU than one among many.
TEST(BatchLapack, GivesAMemberTheSameBitsWhateverItsPlaceTheCountAndTheThreads) {
  Random random("lapack bits");
  const Index count = on_gpu() ? 11 : 211;
  for (const Type type : kTypes) {
    for (const Op op : {Op::getrf, Op::getrs, Op::getri, Op::invert, Op::geqrf, Op::gels}) {
      const Index n = on_gpu() ? 9 : 19;
      const Index m = op == Op::geqrf ? n + 4 : op == Op::gels ? n - 4 : n;
      const State all{make_members(count, m, n, random, fraction),
                      make_members(count, n, 17, random, fraction)};
      const auto part = [&](Index first, Index end, int threads) {
        return run(op, type,
                   {{all.a.begin() + first, all.a.begin() + end},
                    {all.b.begin() + first, all.b.begin() + end}},
                   {.threads = threads});
      };
      const State whole = part(0, count, 1);
      for (const Index first : {Index{3}, count - 1}) {
        if (emulator() != nullptr) emulator()->configure({.order = emulator::Order::shuffled});
        const State some = part(first, count, 3);
        if (emulator() != nullptr) emulator()->configure({});
        for (Index p = first; p < count; ++p) {
          ASSERT_TRUE(same_bits(whole.a[p], some.a[p - first]) &&
                      same_bits(whole.b[p], some.b[p - first]))
              << "operation " << static_cast<int>(op) << ", member " << p;
        }
      }
    }
  }
}

TEST(BatchLapack, RaisesNoFlagFromSpareLanesOrZeroPivots) {
  if (on_gpu()) GTEST_SKIP() << "A GPU has no flags";
  Random random("flags");
  const Members a = awkward(Type::s, 7, 5, 5, random);
  for (const Op op : {Op::getrf, Op::geqrf}) {
    std::feclearexcept(FE_ALL_EXCEPT);
    run(op, Type::s, {a});
    EXPECT_EQ(std::fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO), 0);
  }
}

}  // namespace
}  // namespace ridge::test
