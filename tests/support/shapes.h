// The sizes at which each family of routines is tried, chosen to straddle the library's edges.
#pragma once

#include "support/routines.h"

namespace ridge::test {

/// A routine uses the sizes that its parameters name. A triangular band's width is `below`.
struct Shape {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Index below = 0;
  Index above = 0;
};

using Shapes = std::vector<Shape>;

/// A few that have both whole vectors and tails, and are cheap enough for every mix of flags.
Shapes small_shapes(Family family);

/// Each size is zero in turn.
Shapes empty_shapes();

/// Every tail of a vector, of a pass over several columns, and of a register tile.
Shapes tile_shapes(Family family);

/// Around the sizes where packing, blocking and threads begin.
Shapes block_shapes(Family family);

/// Work for several threads, cut in each way that the library knows.
Shapes threaded_shapes(Family family);

/// Long and thin, to cross the largest blocks at the least cost.
Shapes long_shapes(Family family);

}  // namespace ridge::test
