// Every operation on arrays, described as data, so that each promise is tested once for them all.
#pragma once

#include <initializer_list>
#include <iosfwd>
#include <vector>

#include "support/layout.h"

namespace ridge::test {

// clang-format off
enum class Op : std::uint8_t {
  copy, swap, scal, scal_real, axpy, axpby, rot, rotm, dot, dsdot, nrm2, asum, iamax, iamin,
  gemv, symv, trmv, trsv, ger, syr, syr2,
  gemm, gemmt, symm, syrk, syr2k, trmm, trsm,
  add, add_mixed, dgmm, pack, unpack
};
// clang-format on

/// Routines of one family have the same edges, and so are tried at the same sizes.
enum class Family : std::uint8_t { vector, rectangle, triangle, band, product, rank_k, sided };

enum class Access : std::uint8_t { read, update, write, result };

/// One array argument; a returned number counts as a last one.
struct Parameter {
  const char* name;  ///< As in the header.
  Access access;
  /// One of m, n and k for a vector, two for a matrix. On the right side, "mn" becomes "nm".
  const char* sizes;
  Storage storage = Storage::vector;
  Structure structure = Structure::general;  ///< Symmetric stands for Hermitian too.
};

struct Routine {
  const char* label;  ///< Unique: the BLAS name, where the API has one name for several.
  const char* name;
  Op op;
  Family family;
  int factors;  ///< How many: alpha, then beta. rot's are c and s.
  std::vector<Parameter> parameters;

  bool is(std::initializer_list<Op> ops) const {
    return std::find(ops.begin(), ops.end(), op) != ops.end();
  }
  bool is_level_1_or_2() const { return op < Op::gemm; }
  bool has_side() const { return family == Family::sided || op == Op::dgmm; }
  bool solves() const { return is({Op::trsv, Op::trsm}); }
  bool copies_triangle() const { return is({Op::pack, Op::unpack}); }
};

std::ostream& operator<<(std::ostream& out, const Routine& routine);

/// Whether the device that the tests run on has it.
bool is_offered(const Routine& routine, Type type);

const std::vector<Routine>& all_routines();
/// Those that are offered in some type.
const std::vector<Routine>& routines();
const Routine& routine(Op op);

}  // namespace ridge::test
