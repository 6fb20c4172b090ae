// Turns a job into its BLAS name, its flags, its sizes and the work that it does. The counts are
// those of `ridgeblas bench`, except that an output always counts as read.
#pragma once

#include "job/batch.h"
#include "job/lapack.h"
#include "job/mixed.h"
#include "trace/recorder.h"

namespace ridge::profile {

using namespace job;

/// The values of a routine's arguments, under these letters of its Signature.
inline constexpr std::string_view kFlagLetters = "sudtv", kSizeLetters = "mnklw";
struct Arguments {
  std::array<Index, 5> sizes{};
  std::array<char, 5> flags{};
};

/// `terms` is what the Signature's flops are for. The last two count elements.
template <class T>
Work work_of(const Signature& routine, const Arguments& with, double terms, double read,
             double updated) {
  Work work{.is_double = sizeof(Real<T>) == 8,
            .flops = terms * (kComplex<T> ? routine.complex_flops : routine.real_flops),
            .bytes_read = read * sizeof(T),
            .bytes_updated = updated * sizeof(T)};
  work.name = routine.name(2 * kComplex<T> + work.is_double);
  char* end = std::ranges::find(work.name, '\0');
  *end++ = ' ';
  for (const char letter : routine.arguments) {
    const auto flag = kFlagLetters.find(letter == 'o' || letter == 'h' ? 't' : letter);
    const auto size = kSizeLetters.find(letter);
    if (flag < kFlagLetters.size()) *end++ = with.flags[flag];
    if (size < kSizeLetters.size()) work.sizes[work.size_count++] = with.sizes[size];
  }
  return work;
}

inline double real(Index count) { return static_cast<double>(count); }
inline double elements(const Band& a) { return a.area(a.cols); }
inline char uplo_of(const Band& a) { return a.below > a.above ? 'L' : 'U'; }
inline char op_of(bool transposed, bool conjugated) {
  return !transposed ? 'N' : conjugated ? 'C' : 'T';
}

template <Scalar T>
Work work_of(const Map<T>& job) {
  using enum Routine;
  constexpr Routine kByFormula[] = {copy, scal, kComplex<T> ? scal_real : scal, axpy, axpby, swap,
                                    rot,  rotm};
  const Signature& routine = signature_of(kByFormula[static_cast<int>(job.formula)]);
  const double n = real(job.size), updated = job.formula >= Formula::swap ? 2 * n : n;
  return work_of<T>(routine, {{0, job.size}}, n, routine.shapes[0] == '-' ? 0 : 2 * n - updated,
                    updated);
}

template <Scalar T>
Work work_of(const Reduction<T>& job) {
  using enum Routine;
  const Routine by_measure[] = {
      kComplex<T> && job.x.conjugated ? dotc : dotu, dsdot, nrm2, asum, iamax, iamin};
  return work_of<T>(signature_of(by_measure[static_cast<int>(job.measure)]), {{0, job.size}},
                    real(job.size),
                    real(job.size) * (job.measure <= Measure::dot_in_double ? 2 : 1), 0);
}

template <class T>
Work work_of(Routine routine, const Sweep<T>& sweep, bool unit) {
  const Band a{sweep.a.rows, sweep.a.cols, std::max<Index>(sweep.a.above, 0),
               std::max<Index>(sweep.a.below, 0)};
  const Arguments with{
      {a.rows, a.cols, 0, a.below, routine == Routine::gbmv ? a.above : a.above + a.below},
      {0, uplo_of(sweep.a), unit ? 'U' : 'N',
       op_of(sweep.pass == Pass::across, kComplex<T> && sweep.conjugate_across)}};
  return work_of<T>(signature_of(routine), with,
                    sweep.pass == Pass::both ? 2 * elements(a) - real(a.rows) : elements(a),
                    elements(a) + (routine < Routine::trmv ? real(sweep.inputs()) : 0),
                    real(sweep.outputs()));
}
template <class T>
Work work_of(const VectorProduct<T>& job) {
  return work_of(job.routine, job.sweep, std::min(job.sweep.a.above, job.sweep.a.below) < 0);
}
template <class T>
Work work_of(const VectorSolve<T>& job) {
  return work_of(job.routine, job.sweep, job.unit);
}

template <class T>
Work work_of(const Update<T>& job) {
  const bool has_y = job.mirrored || job.routine <= Routine::gerc;
  return work_of<T>(signature_of(job.routine), {{job.a.rows, job.a.cols}, {0, uplo_of(job.a)}},
                    elements(job.a), real(job.a.rows + has_y * job.a.cols), elements(job.a));
}

template <class T>
Work work_of(const Product<T>& job) {
  const Band& c = job.c;
  const bool is_symm = job.routine == Routine::symm || job.routine == Routine::hemm,
             left = !job.a.is_general();
  const Arguments with{{c.rows, c.cols, job.depth},
                       {left ? 'L' : 'R',
                        !is_symm                                     ? uplo_of(c)
                        : (left ? job.a : job.b).uplo == Uplo::upper ? 'U'
                                                                     : 'L',
                        0, op_of(job.a.by_rows, kComplex<T> && (job.a.conjugated || job.hermitian)),
                        op_of(job.b.by_rows, kComplex<T> && job.b.conjugated)}};
  const double k = real(job.depth),
               lines = real(c.rows + (signature_of(job.routine).shapes[6] == '-' ? 0 : c.cols));
  return work_of<T>(signature_of(job.routine), with, elements(c) * k,
                    lines * k - (is_symm ? k * (k - 1) / 2 : 0), elements(c));
}

template <class T>
Work work_of(const TriangularProduct<T>& job) {
  const Arguments with{
      {job.b.rows, job.b.cols},
      {job.side == Side::left ? 'L' : 'R', (job.uplo == Uplo::upper) != job.a.by_rows ? 'U' : 'L',
       job.unit ? 'U' : 'N', op_of(job.a.by_rows, kComplex<T> && job.a.conjugated)}};
  const double triangle = real(job.order()) * real(job.order() + 1) / 2;
  return work_of<T>(signature_of(job.solve ? Routine::trsm : Routine::trmm), with,
                    triangle * real(job.vectors()), triangle, elements(job.b));
}

template <class T>
Work work_of(const Sum<T>& job) {
  const double all = real(job.d.form.rows) * real(job.d.form.cols);
  return work_of<T>({"?add", "mn", "", "", 3, 14}, {{job.d.form.rows, job.d.form.cols}}, all,
                    job.c.data != job.d.data ? 2 * all : all, all);
}

/// It has the sizes of its first group.
template <class T>
Work work_of(const batched::Groups<T>& groups) {
  Arguments with;
  auto& [m, n, k, count, unused] = with.sizes;
  double terms = 0, read = 0, updated = 0;
  for (Index g = groups.count - 1; g >= 0; --g) {
    const batched::Products<T> p = groups[g];
    m = p.c.shape.rows, n = p.c.shape.cols, k = p.a.shape.cols, count += p.count;
    const double area = real(p.count) * real(m) * real(n);
    terms += area * real(k), read += real(p.count) * real(m + n) * real(k), updated += area;
  }
  return work_of<T>({"?gemm_batch", "mnkl", "", ""}, with, terms, read, updated);
}

/// Sizes are m, n, r and k, and flags s, u, t, d and j, as in a LapackSignature.
template <class T>
Work work_of(Lapack routine, std::array<Index, 4> sizes, std::array<char, 5> flags) {
  const auto [m, n, r, k] = sizes;
  const LapackSignature& signature = signature_of(routine);
  Work work{.is_double = sizeof(Real<T>) == 8,
            .flops = (kComplex<T> ? 8 : 2) * multiply_adds_in(routine, flags[0] == 'L', real(m),
                                                              real(n), real(r), real(k))};
  work.name[0] = "sdcz"[2 * kComplex<T> + work.is_double];
  char* end =
      std::ranges::copy(kComplex<T> ? signature.complex_name : signature.real_name, &work.name[1])
          .out;
  *end++ = ' ';
  for (const char letter : signature.arguments) {
    const auto flag = std::string_view("sutdj").find(letter),
               size = std::string_view("mnrk").find(letter);
    if (flag < flags.size()) *end++ = flags[flag];
    if (size < sizes.size()) work.sizes[work.size_count++] = sizes[size];
  }
  return work;
}
template <class T>
char letter_of(Op op) {
  return op_of(op != Op::plain, kComplex<T> && op == Op::adjoint);
}

template <class T>
Work work_of(const LinearSystem<T>& job) {
  return work_of<T>(job.routine, {job.a.rows, job.a.cols, job.b.cols},
                    {0, job.uplo == Uplo::upper ? 'U' : 'L', letter_of<T>(job.op),
                     job.diag == Diag::unit ? 'U' : 'N'});
}

template <class T>
Work work_of(const Reflection<T>& job) {
  const Block<T>& main = signature_of(job.routine).arguments[0] == 's' ? job.c : job.a;
  const Index n = job.routine == Lapack::larft ? std::max(main.rows, main.cols)
                                               : main.cols + (job.routine == Lapack::larfg);
  return work_of<T>(job.routine, {main.rows, n, job.c.cols, job.count},
                    {job.side == Side::left ? 'L' : 'R', 0, letter_of<T>(job.op)});
}

template <class T>
Work work_of(const Spectrum<T>& job) {
  const Block<T>& main = job.routine == Lapack::bdsdc ? job.u : job.a;
  const bool has_vectors = job.u.data != nullptr;
  return work_of<T>(job.routine, {main.rows, main.cols, has_vectors ? main.cols : 0},
                    {job.side == Side::left ? 'L' : 'R', job.uplo == Uplo::upper ? 'U' : 'L', 0, 0,
                     has_vectors ? 'V' : 'N'});
}

inline Work work_of(const mixed::Matmul& job) {
  const auto floats = [&](const mixed::Grid& x, Index rows, Index cols) {
    return real(job.count) * real(rows) * real(cols) * x.bits() / 32;
  };
  return work_of<float>({"matmul", "mnkl", "", ""}, {{job.m, job.n, job.k, job.count}},
                        real(job.count) * real(job.m) * real(job.n) * real(job.k),
                        floats(job.a.elements, job.m, job.k) + floats(job.b.elements, job.k, job.n),
                        floats(job.d, job.m, job.n));
}

}  // namespace ridge::profile
