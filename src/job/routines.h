// The one list of routines, for the fronts, the trace and the command.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ridge::job {

/// Places in kRoutines. Full, packed and band storage follow each other.
// clang-format off
enum class Routine : std::uint8_t {
  add, copy, swap, scal, scal_real, axpy, axpby, rot, rotm, dotu, dotc, dsdot, sdsdot, nrm2, asum,
  iamax, iamin,
  gemv, gbmv, symv, spmv, sbmv, trmv, tpmv, tbmv, trsv, tpsv, tbsv, ger, gerc, syr, spr, syr2, spr2,
  gemm, gemmt, gemmtr, symm, hemm, syrk, herk, syr2k, her2k, trmm, trsm
};
// clang-format on

constexpr Routine operator+(Routine first, int places) {
  return static_cast<Routine>(static_cast<int>(first) + places);
}

struct Signature {
  // For the types s, d, c and z. A dash marks a gap, and "?gemm" stands for all four.
  std::string_view names;

  // In calling order.
  //   Flags: s side, u triangle, d diagonal, t and v transposition of A and B, o and h of both,
  //          e an operand's element type.
  //   Sizes: m, n, k; l diagonals below; w diagonals above, or in the triangle.
  //   Scalars: a alpha, r a real alpha, b beta, g a rotation's sine as beta, p both as rotm's
  //   param. A, B, C: an operand and, unless it is packed, its leading dimension or increment.
  std::string_view arguments;

  // Of A, B and C, on the left side and after any transposition: one of BLAS's matrix types, or v
  // for a column vector, and the sizes. For a function, C says what it returns.
  std::string_view shapes;

  // Equations that hold after the call, where X! is the new value of X; or a reduction's name.
  std::string_view definition;

  // For each term of a product, or else each element.
  int real_flops = 2;
  int complex_flops = 8;

  // For s, d, c or z, numbered from 0. It is empty if there is none.
  constexpr std::array<char, 24> name(int type) const {
    std::string_view word = names;
    for (int i = 0; i < type && names.find('?') == names.npos; ++i) {
      word = word.find(' ') != word.npos ? word.substr(word.find(' ') + 1) : "";
    }
    std::array<char, 24> letters{};
    for (std::size_t i = 0; i < word.size() && word[i] != ' ' && word[i] != '-'; ++i) {
      letters[i] = word[i] == '?' ? "sdcz"[type] : word[i];
    }
    return letters;
  }
};

inline constexpr std::string_view kProduct = "C! = alpha A B + beta C";
inline constexpr std::string_view kRotation = "A! = alpha A + beta C ; C! + beta A = alpha C";
inline constexpr std::string_view kRankTwo = "C! = alpha A B^H + alpha* B A^H + C";

inline constexpr Signature kRoutines[] = {
    {"add", "eeemnaAbBC", "ge:mn ge:mn ge:mn", "C! = alpha A + beta B", 3},

    {"?copy", "nAC", "v:n - v:n", "C! = A", 0, 0},
    {"?swap", "nAC", "v:n - v:n", "A! = C ; C! = A", 0, 0},
    {"?scal", "naC", "- - v:n", "C! = alpha C", 1, 6},
    {"- - csscal zdscal", "nrC", "- - v:n", "C! = alpha C", 1, 2},
    {"?axpy", "naAC", "v:n - v:n", "C! = alpha A + C"},
    {"?axpby", "naAbC", "v:n - v:n", "C! = alpha A + beta C", 3, 14},
    {"srot drot csrot zdrot", "nACrg", "v:n - v:n", kRotation, 6, 12},
    {"srotm drotm", "nACp", "v:n - v:n", kRotation, 6},
    {"sdot ddot cdotu zdotu", "nAB", "v:n v:n scalar", "C! = A^T B"},
    {"- - cdotc zdotc", "nAB", "v:n v:n scalar", "C! = A^H B"},
    {"dsdot", "nAB", "v:n v:n double", "C! = A^T B"},
    {"sdsdot", "naAB", "v:n v:n scalar", "C! = alpha + A^T B"},
    {"snrm2 dnrm2 scnrm2 dznrm2", "nA", "v:n - real", "norm", 2, 4},
    {"sasum dasum scasum dzasum", "nA", "v:n - real", "sum", 1, 2},
    {"i?amax", "nA", "v:n - index", "largest", 1, 2},
    {"i?amin", "nA", "v:n - index", "smallest", 1, 2},

    {"?gemv", "tmnaABbC", "ge:mn v:n v:m", kProduct},
    {"?gbmv", "tmnlwaABbC", "gb:mn v:n v:m", kProduct},
    {"ssymv dsymv chemv zhemv", "unaABbC", "he:nn v:n v:n", kProduct},
    {"sspmv dspmv chpmv zhpmv", "unaABbC", "hp:nn v:n v:n", kProduct},
    {"ssbmv dsbmv chbmv zhbmv", "unwaABbC", "hb:nn v:n v:n", kProduct},
    {"?trmv", "utdnAC", "tr:nn - v:n", "C! = A C"},
    {"?tpmv", "utdnAC", "tp:nn - v:n", "C! = A C"},
    {"?tbmv", "utdnwAC", "tb:nn - v:n", "C! = A C"},
    {"?trsv", "utdnAC", "tr:nn - v:n", "A C! = C"},
    {"?tpsv", "utdnAC", "tp:nn - v:n", "A C! = C"},
    {"?tbsv", "utdnwAC", "tb:nn - v:n", "A C! = C"},
    {"sger dger cgeru zgeru", "mnaABC", "v:m v:n ge:mn", "C! = alpha A B^T + C"},
    {"- - cgerc zgerc", "mnaABC", "v:m v:n ge:mn", "C! = alpha A B^H + C"},
    {"ssyr dsyr cher zher", "unrAC", "v:n - he:nn", "C! = alpha A A^H + C"},
    {"sspr dspr chpr zhpr", "unrAC", "v:n - hp:nn", "C! = alpha A A^H + C"},
    {"ssyr2 dsyr2 cher2 zher2", "unaABC", "v:n v:n he:nn", kRankTwo, 4, 16},
    {"sspr2 dspr2 chpr2 zhpr2", "unaABC", "v:n v:n hp:nn", kRankTwo, 4, 16},

    {"?gemm", "tvmnkaABbC", "ge:mk ge:kn ge:mn", kProduct},
    {"?gemmt", "utvnkaABbC", "ge:nk ge:kn sy:nn", kProduct},
    {"?gemmtr", "utvnkaABbC", "ge:nk ge:kn sy:nn", kProduct},
    {"?symm", "sumnaABbC", "sy:mm ge:mn ge:mn", kProduct},
    {"- - chemm zhemm", "sumnaABbC", "he:mm ge:mn ge:mn", kProduct},
    {"?syrk", "uonkaAbC", "ge:nk - sy:nn", "C! = alpha A A^T + beta C"},
    {"- - cherk zherk", "uhnkrAbC", "ge:nk - he:nn", "C! = alpha A A^H + beta C"},
    {"?syr2k", "uonkaABbC", "ge:nk ge:nk sy:nn", "C! = alpha A B^T + alpha B A^T + beta C", 4, 16},
    {"- - cher2k zher2k", "uhnkaABbC", "ge:nk ge:nk he:nn",
     "C! = alpha A B^H + alpha* B A^H + beta C", 4, 16},
    {"?trmm", "sutdmnaAC", "tr:mm - ge:mn", "C! = alpha A C"},
    {"?trsm", "sutdmnaAC", "tr:mm - ge:mn", "A C! = alpha C"},
};

constexpr const Signature& signature_of(Routine routine) {
  return kRoutines[static_cast<int>(routine)];
}
static_assert(signature_of(Routine::gemv).names == "?gemv" &&
              signature_of(Routine::gemm).names == "?gemm" &&
              signature_of(Routine::trsm).names == "?trsm");

}  // namespace ridge::job
