#include "support/routines.h"

#include <ostream>

#include "support/device.h"

namespace ridge::test {
namespace {

std::vector<Routine> make_routines() {
  using enum Access;
  using enum Structure;
  constexpr Storage kFull = Storage::full;
  constexpr Storage kPacked = Storage::packed;
  constexpr Storage kBand = Storage::band;

  const Parameter x{"x", read, "m"};
  const Parameter y{"y", read, "m"};
  const Parameter new_x{"x", update, "m"};
  const Parameter new_y{"y", update, "m"};
  const Parameter number{"the result", result, "1"};
  const Parameter a_mk{"a", read, "mk", kFull};
  const auto square = [](Access access, Storage storage, Structure structure) {
    return Parameter{"a", access, "mm", storage, structure};
  };
  const auto matrix = [](const char* name, Access access, const char* sizes = "mn") {
    return Parameter{name, access, sizes, kFull};
  };
  const Parameter symmetric_c{"c", update, "mm", kFull, symmetric};

  std::vector<Routine> all;
  const auto list = [&](const char* label, const char* name, Op op, Family family, int factors,
                        std::initializer_list<Parameter> parameters) {
    all.push_back({label, name, op, family, factors, parameters});
  };
  // clang-format off
  list("copy", "copy", Op::copy, Family::vector, 0, {x, {"y", write, "m"}});
  list("swap", "swap", Op::swap, Family::vector, 0, {new_x, new_y});
  list("scal", "scal", Op::scal, Family::vector, 1, {new_x});
  list("scal_real", "scal_real", Op::scal_real, Family::vector, 1, {new_x});
  list("axpy", "axpy", Op::axpy, Family::vector, 1, {x, new_y});
  list("axpby", "axpby", Op::axpby, Family::vector, 2, {x, new_y});
  list("rot", "rot", Op::rot, Family::vector, 2, {new_x, new_y});
  list("rotm", "rotm", Op::rotm, Family::vector, 0, {new_x, new_y});
  list("dot", "dot", Op::dot, Family::vector, 0, {x, y, number});
  list("dsdot", "dsdot", Op::dsdot, Family::vector, 0, {x, y, number});
  list("nrm2", "nrm2", Op::nrm2, Family::vector, 0, {x, number});
  list("asum", "asum", Op::asum, Family::vector, 0, {x, number});
  list("iamax", "iamax", Op::iamax, Family::vector, 0, {x, number});
  list("iamin", "iamin", Op::iamin, Family::vector, 0, {x, number});

  list("gemv", "gemv", Op::gemv, Family::rectangle, 2, {matrix("a", read), {"x", read, "n"}, new_y});
  list("gbmv", "gemv", Op::gemv, Family::band, 2, {{"a", read, "mn", kBand}, {"x", read, "n"}, new_y});
  list("symv", "symv", Op::symv, Family::triangle, 2, {square(read, kFull, symmetric), x, new_y});
  list("spmv", "symv", Op::symv, Family::triangle, 2, {square(read, kPacked, symmetric), x, new_y});
  list("sbmv", "symv", Op::symv, Family::band, 2, {square(read, kBand, symmetric), x, new_y});
  list("trmv", "trmv", Op::trmv, Family::triangle, 0, {square(read, kFull, triangular), new_x});
  list("tpmv", "trmv", Op::trmv, Family::triangle, 0, {square(read, kPacked, triangular), new_x});
  list("tbmv", "trmv", Op::trmv, Family::band, 0, {square(read, kBand, triangular), new_x});
  list("trsv", "trsv", Op::trsv, Family::triangle, 0, {square(read, kFull, triangular), new_x});
  list("tpsv", "trsv", Op::trsv, Family::triangle, 0, {square(read, kPacked, triangular), new_x});
  list("tbsv", "trsv", Op::trsv, Family::band, 0, {square(read, kBand, triangular), new_x});
  list("ger", "ger", Op::ger, Family::rectangle, 1, {x, {"y", read, "n"}, matrix("a", update)});
  list("syr", "syr", Op::syr, Family::triangle, 1, {x, square(update, kFull, symmetric)});
  list("spr", "syr", Op::syr, Family::triangle, 1, {x, square(update, kPacked, symmetric)});
  list("syr2", "syr2", Op::syr2, Family::triangle, 1, {x, y, square(update, kFull, symmetric)});
  list("spr2", "syr2", Op::syr2, Family::triangle, 1, {x, y, square(update, kPacked, symmetric)});

  list("gemm", "gemm", Op::gemm, Family::product, 2, {a_mk, matrix("b", read, "kn"), matrix("c", update)});
  list("gemmt", "gemmt", Op::gemmt, Family::rank_k, 2, {a_mk, matrix("b", read, "km"), symmetric_c});
  list("syrk", "syrk", Op::syrk, Family::rank_k, 2, {a_mk, symmetric_c});
  list("syr2k", "syr2k", Op::syr2k, Family::rank_k, 2, {a_mk, matrix("b", read, "mk"), symmetric_c});
  list("symm", "symm", Op::symm, Family::sided, 2, {square(read, kFull, symmetric), matrix("b", read), matrix("c", update)});
  list("trmm", "trmm", Op::trmm, Family::sided, 1, {square(read, kFull, triangular), matrix("b", update)});
  list("trsm", "trsm", Op::trsm, Family::sided, 1, {square(read, kFull, triangular), matrix("b", update)});

  list("add", "add", Op::add, Family::rectangle, 2, {matrix("r", read), matrix("c", read), matrix("d", write)});
  list("add_mixed", "add", Op::add_mixed, Family::rectangle, 2, {matrix("r", read), matrix("c", read), matrix("d", write)});
  list("dgmm", "dgmm", Op::dgmm, Family::rectangle, 0, {x, matrix("a", read), matrix("c", write)});
  list("trttp", "copy", Op::pack, Family::triangle, 0, {{"from", read, "mm", kFull, triangular}, {"to", write, "mm", kPacked, triangular}});
  list("tpttr", "copy", Op::unpack, Family::triangle, 0, {{"from", read, "mm", kPacked, triangular}, {"to", write, "mm", kFull, triangular}});
  // clang-format on
  return all;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Routine& routine) { return out << routine.label; }

bool is_offered(const Routine& routine, Type type) {
  using enum Op;
  if (!on_ascend()) return true;
  if (routine.is({gemm, symm})) return type == Type::s;
  return !is_double(type) && routine.is({gemv, symv, trmv, ger, syr, syr2, add, add_mixed});
}

const std::vector<Routine>& all_routines() {
  static const std::vector<Routine> all = make_routines();
  return all;
}

const std::vector<Routine>& routines() {
  static const std::vector<Routine> offered = [] {
    std::vector<Routine> all = all_routines();
    std::erase_if(all, [](const Routine& routine) { return !is_offered(routine, Type::s); });
    return all;
  }();
  return offered;
}

const Routine& routine(Op op) {
  return *std::find_if(all_routines().begin(), all_routines().end(),
                       [&](const Routine& routine) { return routine.op == op; });
}

}  // namespace ridge::test
