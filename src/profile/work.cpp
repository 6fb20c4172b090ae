#include "work.h"

namespace ridge::profile {
namespace {

double as_real(Index count) { return static_cast<double>(count); }

char side_flag(Side side, const Operand& output) {
  return (side == Side::left) != output.transposed ? 'L' : 'R';
}

// The columns or rows of B that a square A multiplies.
double vectors(Side side, const Operand& b) {
  return as_real(side_flag(side, b) == 'L' ? b.cols : b.rows);
}

double bytes_of(const detail::Erased& a) {
  using enum detail::Encoding;
  const double each = a.encoding == wide                                ? 4
                      : a.encoding == bfloat16 || a.encoding == float16 ? 2
                      : a.encoding == e2m1                              ? 0.5
                                                                        : 1;
  return Operand(a.form).elements() * each * as_real(a.count);
}

}  // namespace

Work level1(char type, std::string_view name, const Operand& x, int read, int updated,
            int real_flops, int complex_flops) {
  Description work(type);
  work.named(name).sized({x.rows}).computes(x.elements(), real_flops, complex_flops);
  return work.reads({x}, read).updates(x, updated);
}

Work vector_product(char type, const Operand& a, std::string_view name) {
  Description work(type);
  const bool is_band = a.storage == Storage::band;
  const Operand x(Form{.rows = a.width(), .cols = 1});
  work.named(a, name).computes(a.terms()).reads({a});
  if (a.structure == Structure::general) {
    work.flags({a.op_flag()}).sized({a.rows, a.cols});
    if (is_band) work.sized({a.below, a.above});
    return work.reads({x}).updates(Form{.rows = a.rows + a.cols - x.rows, .cols = 1});
  }
  work.sized({a.rows}).updates(x);
  if (is_band) work.sized({a.below + a.above});
  if (a.structure != Structure::triangular) return work.flags({a.uplo_flag()}).reads({x});
  return work.flags({a.uplo_flag(), a.op_flag(), a.diag_flag()});
}

Work rank_update(char type, const Operand& x, const Operand& y, const Operand& a, int terms) {
  Description work(type);
  work.computes(terms * a.elements()).reads({x}).updates(a);
  if (a.structure == Structure::general) {
    work.named(!work.is_complex() ? "?ger" : y.conjugated ? "?gerc" : "?geru");
    return work.sized({a.rows, a.cols}).reads({y});
  }
  work.named(a, terms == 1 ? "r" : "r2").flags({a.uplo_flag()});
  return work.sized({a.rows}).reads({y}, terms - 1);
}

Work product(char type, const Operand& a, const Operand& b, const Operand& c) {
  Description work(type);
  const char left = (c.transposed ? b : a).op_flag(c.transposed);
  const char right = (c.transposed ? a : b).op_flag(c.transposed);
  work.computes(c.elements() * as_real(a.width())).reads({a, b}).updates(c);
  if (c.structure == Structure::general) {
    return work.named("?gemm").flags({left, right}).sized({c.rows, c.cols, a.width()});
  }
  return work.named("?gemmt").flags({c.uplo_flag(), left, right}).sized({c.rows, a.width()});
}

Work symmetric_product(char type, Side side, const Operand& a, const Operand& c) {
  Description work(type);
  work.named(a, "mm").flags({side_flag(side, c), a.uplo_flag()}).sized({c.rows, c.cols});
  return work.computes(a.terms() * vectors(side, c)).reads({a, c}).updates(c);
}

Work rank_k_update(char type, const Operand& a, const Operand& c, int terms) {
  Description work(type);
  const bool hermitian = c.structure == Structure::hermitian && work.is_complex();
  const char op = !a.transposed ? 'N' : hermitian ? 'C' : 'T';
  work.named(c, terms == 1 ? "rk" : "r2k").flags({c.uplo_flag(), op}).sized({c.rows, a.width()});
  return work.computes(terms * c.elements() * as_real(a.width())).reads({a}, terms).updates(c);
}

Work triangular_product(char type, std::string_view name, Side side, const Operand& a,
                        const Operand& b) {
  Description work(type);
  work.named(name).flags(
      {side_flag(side, b), a.uplo_flag(), a.op_flag(b.transposed), a.diag_flag()});
  return work.sized({b.rows, b.cols}).computes(a.terms() * vectors(side, b)).reads({a}).updates(b);
}

Work sum(char type, const Operand& d, bool has_addend) {
  Description work(type);
  work.named("?add").sized({d.rows, d.cols}).computes(d.elements(), 3, 14);
  return work.reads({d}, has_addend ? 2 : 1).updates(d);
}

void add_to_batch(Description& batch, const Operand& a, const Operand& b, const Operand& c,
                  Index count) {
  if (batch.size_count == 0) batch.sized({c.rows, c.cols, a.width(), 0});
  batch.sizes[3] += count;
  batch.computes(as_real(count) * c.elements() * as_real(a.width()));
  batch.reads({a, b}, as_real(count)).updates(c, as_real(count));
}

Work mixed_product(const detail::Erased& a, const detail::Erased& b, const detail::Erased& d) {
  Description work('s');
  const Operand out(d.form);
  const Index depth = Operand(a.form).width();
  work.named("matmul").sized({out.rows + out.cols - out.width(), out.width(), depth, d.count});
  work.computes(out.elements() * as_real(depth) * as_real(d.count));
  work.bytes_read = bytes_of(a) + bytes_of(b);
  work.bytes_updated = bytes_of(d);
  return work;
}

}  // namespace ridge::profile
