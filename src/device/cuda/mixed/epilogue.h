// What matmul does with a tile of sums while it is in shared memory. There the epilogue is one loop
// for every type, layout and activation; in registers it would be unrolled over 128 sums for each.
#pragma once

#include "device/cuda/mixed/slabs.h"
#include "job/mixed.h"

namespace ridge::cuda {

struct Epilogue {
  mixed::Matmul job;
  /// The first walk finds Z and the last finds Y. They are the same one without a pre-activation.
  int first_walk = job.pre_activation.is_present ? 0 : 1;
  Runs outputs[2] = {{job.pre_activation, runs_down(job.pre_activation, job.m, job.n)},
                     {job.d, runs_down(job.d, job.m, job.n)}};
  Runs c{job.c, outputs[first_walk].is_down()};
  Runs bias{job.bias, outputs[first_walk].is_down()};
  Runs gradient_at{job.gradient_at, outputs[1].is_down()};
  /// For the bias gradient: each member in flight has a line of sums for each row or column of
  /// tiles.
  float* parts = nullptr;
  Index parts_each = 0;

  explicit Epilogue(const mixed::Matmul& matmul) : job(matmul) {}

  /// `index` counts through the batch, and `slot` through the members in flight.
  RIDGE_DEVICE void operator()(const Tile& tile, const mixed::Factors& factors, Index index,
                               Index slot) const {
    const void* const c_data = c.member(index, factors.c != 0);
    const void* const bias_data = bias.member(index);
    const void* const gradient_data = gradient_at.member(index);
    std::uint32_t largest = 0;
    RIDGE_ROLLED for (int walk = first_walk; walk < 2; ++walk) {
      const Runs& output = outputs[walk];
      void* const data = output.member(index);
      barrier();
      tile.walk<kMatmulThreads>(output.is_down(), [&](const Tile::Spot& spot) {
        Values values = tile.get(spot);
        if (walk == first_walk) {
          // Adding this zero changes nothing, not even the sign of a zero.
          Values rest = each<float>(values, [](float) { return -0.0F; });
          if (bias.is_present()) rest = bias.values(bias_data, spot);
          if (factors.c != 0) rest = multiply_add(factors.c, c.values(c_data, spot), rest);
          values = multiply_add(factors.product, values, rest);
        }
        if (walk == 1) {
          values = gradient_at.is_present()
                       ? backward(values, gradient_at.values(gradient_data, spot), factors.z)
                       : forward(values);
          RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
            if (job.amax != nullptr && e < spot.count) largest = larger_size(largest, values[e]);
          }
        }
        if (walk == 0 || parts != nullptr) tile.set(spot, values);
        const float scale = walk == 0 ? factors.z : factors.d;
        values = each<float>(values, [&](float value) { return scale * value; });
        output.write(data, spot, codes_of(output.grid().encoding, values, job.saturate));
      });
    }
    if (job.amax != nullptr) raise_amax(largest);
    if (parts != nullptr) sum_lines(tile, slot);
  }

 private:
  RIDGE_DEVICE static Values multiply_add(float factor, const Values& x, Values y) {
    RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) { y[e] = fma(factor, x[e], y[e]); }
    return y;
  }

  // Only the commonest activations earn eight copies of their code.
  RIDGE_DEVICE Values forward(Values z) const {
    const Activation kind = job.activation.kind;
    if (kind == Activation::none) return z;
    if (kind == Activation::relu) return each<float>(z, mixed::Curve{Activation::relu});
    if (kind == Activation::gelu_tanh) return each<float>(z, mixed::Curve{Activation::gelu_tanh});
    RIDGE_ROLLED for (int e = 0; e < kRunLength; ++e) { shift(z, job.activation(z[0])); }
    return z;
  }

  RIDGE_DEVICE Values backward(Values incoming, Values at, float z_scale) const {
    RIDGE_ROLLED for (int e = 0; e < kRunLength; ++e) {
      shift(incoming, job.activation.gradient(z_scale * shift(at), incoming[0]));
    }
    return incoming;
  }

  // A maximum of integers does not depend on the order in which blocks arrive.
  RIDGE_DEVICE void raise_amax(std::uint32_t largest) const {
    RIDGE_UNROLLED for (int mask = kWarp / 2; mask > 0; mask /= 2) {
      largest = larger_size(largest, detail::float_of(shuffle_xor(largest, mask)));
    }
    if (lane_index() == 0) atomic_max(reinterpret_cast<int*>(job.amax), static_cast<int>(largest));
  }

  // No tile is wider or taller than the block has threads.
  RIDGE_DEVICE void sum_lines(const Tile& tile, Index slot) const {
    const bool down = job.sums_columns;
    const int line = thread_index();
    barrier();
    if (line >= (down ? tile.cols : tile.rows)) return;
    float sum = 0;
    RIDGE_ROLLED for (int e = 0; e < (down ? tile.rows : tile.cols); ++e) {
      sum += load(tile.at(down ? e : line, down ? line : e));
    }
    const Index part =
        slot * parts_each + (down ? tile.top >> tile.log_height : tile.left >> tile.log_width);
    store(parts + part * (down ? job.n : job.m) + (down ? tile.left : tile.top) + line, sum);
  }
};

}  // namespace ridge::cuda
