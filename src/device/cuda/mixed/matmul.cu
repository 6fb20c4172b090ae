// matmul: slabs of A and B feed a core, whose sums go through the epilogue. Four kernels serve all
// types: on tensor cores or by multiply-adds, each with a large tile and with a thin one.
#include "device/cuda/mixed/cores.h"
#include "device/cuda/mixed/epilogue.h"

namespace ridge::cuda {
namespace {

using mixed::Matmul;

// With the parts of a bias gradient, this is within what a context has from the start.
constexpr Index kMostSliceBytes = 3 << 20;

template <class Core>
struct Multiply {
  static constexpr int kThreads = kMatmulThreads;
  static constexpr int kBlocksPerCore = Core::kBlocksPerCore;
  using Shape = typename Core::Shape;
  static constexpr Index kDepth = Shape::kDepth;
  // The tile of sums takes the place of the slabs.
  struct Shared {
    typename Core::A a;
    typename Core::B b;
  };
  static_assert(sizeof(Shared) >= Core::kSumWords * sizeof(float) &&
                sizeof(Shared) <= kMostSharedBytes);

  SlabSource sources[2];  // A and B.
  Half type;
  Tiling tiling;
  // With more than one slice of k, each is a member of the epilogue's D, and is stored as it is.
  int slices;
  Index slice_depth;
  Epilogue epilogue;
  Index first_member = 0;

  RIDGE_DEVICE void multiply(Core& core, const Tile& tile, int step) const {
    const auto a = shared<Shared>()->a.ready(sources[0], step);
    const auto b = shared<Shared>()->b.ready(sources[1], step);
    const bool b_is_down = sources[1].elements.is_down();
    if constexpr (!Core::kIsThin) {
      if (sources[0].elements.is_down()) {
        return b_is_down ? core.template multiply<true, true>(a, b, tile, type)
                         : core.template multiply<true, false>(a, b, tile, type);
      }
    }
    return b_is_down ? core.template multiply<false, true>(a, b, tile, type)
                     : core.template multiply<false, false>(a, b, tile, type);
  }

  // The first two steps only fetch. By the last barrier of a step, all are done with the slot that
  // its fetch fills: it has been multiplied in the step before, or widened in this one.
  RIDGE_DEVICE void accumulate(Core& core, const Tile& tile, Index index, Index begin,
                               Index end) const {
    Shared& slabs = *shared<Shared>();
    const void* const a = sources[0].elements.member(index);
    const void* const b = sources[1].elements.member(index);
    const auto feed = [&](int side) {
      const bool is_a = side == 0;
      return Feed<Shape>{
          sources[side],
          is_a ? a : b,
          is_a ? tile.top : tile.left,
          is_a ? tile.rows : tile.cols,
          {is_a ? Core::kLogHeight : Core::kLogWidth, sources[side].elements.is_down()},
          is_a ? slabs.a.chunks : slabs.b.chunks,
          is_a ? slabs.a.scales[0] : slabs.b.scales[0]};
    };
    ScalesInFlight<Shape, Core::kLogHeight> a_scales;
    ScalesInFlight<Shape, Core::kLogWidth> b_scales;
    const int terms = sources[0].is_split || sources[1].is_split ? 2 : 1;
    int step = 4;  // Only its remainders by 2 and 3 matter.
    RIDGE_ROLLED for (Index k = begin - 2 * kDepth; k < end; k += kDepth) {
      await_copies<1>();
      a_scales.share(sources[0].scales, slabs.a);
      b_scales.share(sources[1].scales, slabs.b);
      RIDGE_ROLLED for (int term = 0; term < terms; ++term) {
        barrier();
        if (k >= begin && !(sources[0].is_native && sources[1].is_native)) {
          RIDGE_ROLLED for (int side = 0; side < 2; ++side) { feed(side).widen(step, type, term); }
          barrier();
        }
        if (term == terms - 1) {
          if (k + kDepth >= begin) {
            a_scales.fetch(sources[0].scales, index, tile.top, tile.rows, k + kDepth, end);
            b_scales.fetch(sources[1].scales, index, tile.left, tile.cols, k + kDepth, end);
          }
          RIDGE_ROLLED for (int side = 0; side < 2 && k + 2 * kDepth < end; ++side) {
            feed(side).fetch(step + 2, k + 2 * kDepth, end);
          }
          commit_copies();
        }
        if (k >= begin) multiply(core, tile, step);
      }
      step = step == 5 ? 0 : step + 1;
    }
  }

  RIDGE_DEVICE void operator()() const {
    const Matmul& job = epilogue.job;
    const Tile tile = tiling.at(block_index() % tiling.count(), Core::kLogHeight, Core::kLogWidth);
    const int part = block_index() / tiling.count();
    const Index index = first_member + part / slices;
    const Index begin = part % slices * slice_depth;
    Core core;
    if (job.factors<Global>().product != 0) {
      accumulate(core, tile, index, begin, least(begin + slice_depth, job.k));
    }
    barrier();
    core.deliver(tile);
    epilogue(tile, slices > 1 ? mixed::Factors{1, 0, 1, 1} : job.factors<Global>(),
             slices > 1 ? part : index, part);
  }
};

// Adds up each member's `slices` matrices of the workspace in order, and runs the epilogue on that.
struct AddSlices {
  static constexpr int kThreads = kMatmulThreads;
  static constexpr int kBlocksPerCore = 4;
  static constexpr int kLogHeight = 2;
  static constexpr int kLogWidth = 7;
  struct Shared {
    float words[1 << (kLogHeight + kLogWidth)];
  };
  Epilogue epilogue;
  Index slices;
  Tiling tiling{epilogue.job.m, epilogue.job.n, kLogHeight, kLogWidth};
  const float* sums = nullptr;
  Index first_member = 0;

  RIDGE_DEVICE void operator()() const {
    const Tile tile = tiling.at(block_index() % tiling.count(), kLogHeight, kLogWidth);
    const int slot = block_index() / tiling.count();
    const float* from =
        sums + (slot * slices * tiling.rows + tile.top) * tiling.cols + tile.left + thread_index();
    float totals[1 << kLogHeight] = {};
    for (Index slice = 0; slice < slices; ++slice, from += tiling.rows * tiling.cols) {
      RIDGE_UNROLLED for (int i = 0; i < 1 << kLogHeight; ++i) {
        totals[i] += load_if(i < tile.rows && thread_index() < tile.cols, from + i * tiling.cols);
      }
    }
    RIDGE_UNROLLED for (int i = 0; i < 1 << kLogHeight; ++i) {
      store(tile.at(i, thread_index()), totals[i]);
    }
    epilogue(tile, epilogue.job.factors<Global>(), first_member + slot, slot);
  }
};

// The job with no output but its sums, which go by rows to the workspace.
Matmul into_workspace(Matmul job, float* sums) {
  job.c = job.bias = job.pre_activation = job.gradient_at = job.bias_gradient = {};
  job.activation = {};
  job.amax = nullptr;
  job.d = {.data = sums,
           .row_step = job.n,
           .col_step = 1,
           .batch_step = job.m * job.n,
           .is_present = true};
  return job;
}

// The job whose D is the bias gradient, as a row.
Matmul for_bias_gradient(const Matmul& job) {
  Matmul row;
  row.m = row.k = 1;
  row.n = job.sums_columns ? job.n : job.m;
  row.d = job.sums_columns ? job.bias_gradient : job.bias_gradient.transposed();
  return row;
}

// A small D with a long k would leave most of the GPU idle. The sizes alone fix the slices.
template <class Core>
Index slice_depth(const Matmul& job, Index tiles) {
  constexpr Index kDepth = Core::Shape::kDepth;
  const Index to_fill = least(Core::kBlocksPerCore * 128 / tiles / job.count, 128);
  const Index that_fit = kMostSliceBytes / Index{sizeof(float)} / job.m / job.n / job.count;
  const Index slices = most(least(least(to_fill, that_fit), job.k / (4 * kDepth)), 1);
  return ceil_div(most(job.k, 1), slices * kDepth) * kDepth;
}

template <class Core>
void multiply(Queue& queue, const Matmul& job, Encoding type) {
  const Tiling tiling(job.m, job.n, Core::kLogHeight, Core::kLogWidth);
  const Index depth = slice_depth<Core>(job, tiling.count());
  const auto slices = static_cast<int>(ceil_div(most(job.k, 1), depth));
  const bool is_sliced = slices > 1;
  AddSlices add_slices{Epilogue(job), slices};
  const Tiling& last = is_sliced ? add_slices.tiling : tiling;
  AddSlices add_parts{Epilogue(for_bias_gradient(job)), job.sums_columns ? last.down : last.across};

  const Index sum_words = is_sliced ? slices * job.m * job.n : 0;
  const Index part_words =
      job.bias_gradient.is_present ? add_parts.slices * add_parts.tiling.cols : 0;
  const Index at_once = members_at_once(job.count, (sum_words + part_words) * Index{sizeof(float)},
                                        most(Index{tiling.count()} * slices, last.count()));
  auto* const sums = queue.workspace<float>(at_once * (sum_words + part_words));
  if (job.only_reserves) return;
  if (part_words > 0) {
    add_parts.sums = add_slices.epilogue.parts = sums + at_once * sum_words;
    add_slices.epilogue.parts_each = add_parts.slices;
  }
  add_slices.sums = sums;

  const mixed::Scaled b = job.b.transposed();
  Multiply<Core> kernel{
      {{job.a, job.m, job.k, type, !Core::kIsThin && runs_down(job.a.elements, job.m, job.k)},
       {b, job.n, job.k, type, runs_down(b.elements, job.n, job.k)}},
      type == Encoding::float16 ? Half::f16 : Half::bf16,
      tiling,
      slices,
      depth,
      is_sliced ? Epilogue(into_workspace(job, sums)) : add_slices.epilogue};

  if (job.amax != nullptr) runtime().fill(queue.stream(), job.amax, 0, sizeof(float));
  for (Index first = 0; first < job.count; first += at_once) {
    const Index members = least(at_once, job.count - first);
    kernel.first_member = add_slices.first_member = add_parts.first_member = first;
    launch(queue.stream(), members * slices * tiling.count(), kernel);
    if (is_sliced) launch(queue.stream(), members * add_slices.tiling.count(), add_slices);
    if (part_words > 0) launch(queue.stream(), members * add_parts.tiling.count(), add_parts);
  }
}

// The type that both operands are widened to. Only bfloat16 has the range that MX scales need.
Encoding common_type(const Matmul& job) {
  const auto either_is = [&](Encoding encoding) {
    return job.a.elements.encoding == encoding || job.b.elements.encoding == encoding;
  };
  if (either_is(Encoding::wide)) return Encoding::wide;
  const bool needs_range =
      either_is(Encoding::bfloat16) || job.a.scales.is_present || job.b.scales.is_present;
  return either_is(Encoding::float16) && !needs_range ? Encoding::float16 : Encoding::bfloat16;
}

}  // namespace

void run(Queue& queue, const Matmul& given) {
  const Matmul job = given.m <= given.n ? given : given.transposed();
  const Encoding type = common_type(job);
  // A few thin tiles also beat one large tile that is nearly all padding.
  const bool is_thin = job.m <= 8 || job.n <= 32;
  if (type == Encoding::wide) {
    return is_thin ? multiply<FloatCore<true>>(queue, job, type)
                   : multiply<FloatCore<false>>(queue, job, type);
  }
  is_thin ? multiply<TensorCore<true>>(queue, job, type)
          : multiply<TensorCore<false>>(queue, job, type);
}

}  // namespace ridge::cuda
