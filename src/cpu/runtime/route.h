// The ways in which a job can be done. A plan names one, and the runner only follows it.
#pragma once

#include <algorithm>
#include <array>

#include "job/scalar.h"

namespace ridge::cpu {

// clang-format off
#define RIDGE_ROUTES(route)                                                                   \
  /* Level 1, and matrices an element at a time. */                                           \
  route(elements) route(chunks)                                                               \
  /* Level 2's products, solves and updates. */                                               \
  route(square) route(diagonals) route(small) route(row) route(strips) route(groups)          \
  route(triangle) route(band) route(solve_diagonals) route(solve_small) route(solve_groups)   \
  route(solve_halves) route(update_columns) route(update_groups)                              \
  /* Level 3's products, and its triangles. */                                                \
  route(scale) route(tiny) route(vector) route(unpacked)                                      \
  route(thin_symmetric) route(slices) route(tiles) route(stream) route(dots) route(twice)     \
  route(joined) route(folded) route(substitution) route(one_vector) route(leaf) route(halves) \
  /* matmul, and batches of products. */                                                      \
  route(mixed_stream) route(mixed_tiles) route(mixed_slices) route(packed_weights)           \
  route(shallow) route(members)                                                               \
  /* Factorisations. */                                                                       \
  route(unrolled) route(in_registers) route(one_panel)route(fours) route(panels)
// clang-format on

#define RIDGE_ENUMERATOR(name) name,
#define RIDGE_NAME(name) #name,
enum class Route : std::uint8_t { RIDGE_ROUTES(RIDGE_ENUMERATOR) };
inline constexpr std::array kRouteNames = {RIDGE_ROUTES(RIDGE_NAME)};
constexpr const char* name_of(Route route) { return kRouteNames[static_cast<int>(route)]; }

/// The most pieces that a sum over this many bytes is cut into. Beyond 64 they grow only to keep a
/// large machine busy, since each has partial sums to store and to add.
constexpr Index most_pieces(Index bytes) { return std::max<Index>(64, bytes >> 23); }

}  // namespace ridge::cpu
