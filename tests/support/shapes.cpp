#include "support/shapes.h"

namespace ridge::test {

Shapes small_shapes(Family family) {
  if (family == Family::vector) return {{1}, {3}, {21}, {67}, {150}};
  if (family == Family::band) {
    return {{3, 4, 0, 1, 2}, {19, 23, 0, 2, 0}, {26, 21, 0, 5, 3}, {37, 35, 0, 18, 11}};
  }
  return {{2, 3, 2}, {5, 1, 7}, {9, 18, 3}, {19, 7, 10}, {35, 11, 5}};
}

Shapes empty_shapes() { return {{0, 0, 0}, {0, 3, 4, 1, 2}, {19, 0, 4, 1, 2}, {19, 7, 0, 1, 2}}; }

Shapes tile_shapes(Family family) {
  Shapes shapes;
  if (family == Family::band) {
    for (const Index width : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 15, 16, 17, 33, 70}) {
      for (const Index m : {Index{1}, width + 1, width + 2, 2 * width + 7, width + 41}) {
        const Index turn = std::ssize(shapes);
        shapes.push_back({m, std::max<Index>(1, m + turn % 7 * 3 - 9), 0, width, turn % 4});
      }
      // Wider than the matrix, and with whole columns outside the band.
      shapes.push_back({width / 2 + 1, 2 * width + 9, 0, width, width});
    }
    return shapes;
  }
  // The tallest tile is four vectors of 16. The other sizes cycle with coprime periods, past two
  // passes of eight columns.
  for (Index size = 1; size <= 70; ++size) {
    const Index other = 1 + size * 7 % 19;
    const Index depth = 1 + size * 5 % 13;
    shapes.push_back({size, other, depth});
    if (family == Family::product || family == Family::sided)
      shapes.push_back({other, size, depth});
  }
  if (family == Family::vector) {
    for (const Index size : {95, 96, 97, 127, 128, 129, 255, 256, 257}) shapes.push_back({size});
  }
  return shapes;
}

Shapes block_shapes(Family family) {
  switch (family) {
    case Family::vector:
      return {{511}, {513}, {1024}, {1025}, {2047}, {2049}, {4095}, {4096}, {4097}, {8193}};
    case Family::rectangle:
      return {{127, 33}, {128, 64}, {129, 65}, {256, 47},  {257, 15}, {23, 271},
              {1025, 9}, {4099, 3}, {2, 4100}, {141, 189}, {200, 17}};
    case Family::triangle:
      return {{96}, {127}, {128}, {129}, {143}, {255}, {256}, {257}, {271}, {448}};
    case Family::band:
      return {{257, 300, 0, 1, 1}, {515, 490, 0, 8, 7}, {300, 257, 0, 70, 33}};
    case Family::product:
      return {{65, 49, 33}, {97, 101, 103}, {129, 17, 127}, {7, 130, 129}, {20, 13, 257},
              {9, 19, 769}, {1, 70, 90},    {90, 1, 70},    {1, 1, 600},   {130, 140, 1},
              {2, 37, 150}, {43, 5, 99},    {3, 2, 4099},   {150, 7, 70},  {98, 40, 33},
              {49, 49, 49}, {200, 50, 130}};
    case Family::rank_k:
      return {{97, 0, 103}, {129, 0, 17}, {20, 0, 257}, {9, 0, 769},
              {1, 0, 600},  {70, 0, 150}, {131, 0, 70}};
    case Family::sided:
      return {{97, 103}, {127, 9}, {128, 1}, {129, 17}, {17, 130},
              {1, 300},  {257, 3}, {300, 8}, {385, 35}};
  }
  return {};
}

Shapes threaded_shapes(Family family) {
  switch (family) {
    case Family::vector:
      return {{130'003}};
    case Family::rectangle:
      return {{331, 319}, {20'000, 8}, {7, 15'001}, {235, 219}, {127, 121}};
    case Family::triangle:
      return {{467}, {251}};
    case Family::band:
      return {{12'011, 12'000, 0, 11, 2}, {1100, 1200, 0, 70, 17}, {9001, 8990, 0, 2, 1}};
    case Family::product:
      return {{165, 150, 120}, {17, 13, 8201}, {1500, 9, 130}, {5, 1500, 130}, {400, 300, 20}};
    case Family::rank_k:
      return {{210, 0, 130}, {19, 0, 8201}, {300, 0, 20}};
    case Family::sided:
      return {{170, 150}, {35, 1500}, {601, 7}, {330, 50}};
  }
  return {};
}

Shapes long_shapes(Family family) {
  switch (family) {
    case Family::vector:
      return {{16'384}, {32'769}, {65'537}};
    case Family::rectangle:
      return {{70'001, 2}, {1, 70'001}};
    case Family::triangle:
      return {{1031}};
    case Family::band:
      return {{70'001, 70'003, 0, 1, 0}, {700, 600, 0, 450, 20}};
    case Family::product:
      return {{1100, 70, 105}, {70, 50, 1100}, {35, 4200, 41}, {1, 500, 400},
              {500, 1, 400},   {2300, 30, 40}, {15, 4500, 40}, {900, 620, 9}};
    case Family::rank_k:
      return {{1100, 0, 9}, {300, 0, 200}, {70, 0, 1100}};
    case Family::sided:
      return {{800, 9}, {410, 70}, {67, 2100}};
  }
  return {};
}

}  // namespace ridge::test
