// A core's scalar code only queues instructions for four pipes, which run at once and track no
// dependence: MTE2 fills L1 from global memory, MTE1 fills L0A and L0B from L1, M adds their
// product to L0C, and FIX writes that out. Every buffer has two slots, so that one is filled while
// the other is used. For each slot, one flag says "filled" to its reader and one "free" to its
// writer; a flag X_Y is raised by pipe X and awaited by pipe Y.
//
// All buffers hold strips of 8 columns (16 in L0C), each stored by rows, with the rows rounded up
// to whole fractals. Both operands have their terms along the columns, so L1 needs no transposing.
#include <kernel_operator.h>

#include "device/ascend/cube.h"
#include "device/ascend/syntax.h"

namespace ridge::ascend {

using namespace AscendC;
using std::int64_t;

constexpr int kStrip = 8;
constexpr int kStep = 32;  // Terms in L0A and L0B.
constexpr int kSlots = 2;

__aicore__ inline int at_most(int64_t size, int most) { return size < most ? int(size) : most; }
__aicore__ inline int fractals(int rows) { return (rows + kFractal - 1) / kFractal; }
__aicore__ inline int padded(int rows) { return fractals(rows) * kFractal; }

// Room for `terms` of each of a tile's lines: the buffer's part number `index` of that size.
__aicore__ inline LocalTensor<float> part(TPosition buffer, int index, int terms) {
  const int size = kTile * terms, address = index * size * int(sizeof(float));
  return LocalTensor<float>(buffer, address, size);
}

template <class Copy>
__aicore__ inline void copy_in(LocalTensor<float> to, __gm__ float* from, Copy copy, int64_t pitch,
                               int lines, int terms) {
  GlobalTensor<float> source;
  source.SetGlobalBuffer(from);
  copy.nValue = lines;
  copy.dValue = terms;
  copy.srcDValue = pitch;
  copy.dstNzC0Stride = padded(lines);
  copy.dstNzNStride = 1;
  DataCopy(to, source, copy);
}

// A copy can transpose on the way in, so a symmetric matrix is read where it lies, but for the
// tiles on its diagonal.
__aicore__ inline void fetch(LocalTensor<float> to, Lines x, __gm__ float* data,
                             __gm__ float* diagonal, int64_t line, int lines, int64_t term,
                             int terms) {
  const int64_t i = x.first_line + line, p = x.first_term + term;
  Nd2NzParams straight;
  Dn2NzParams turned;
  straight.ndNum = 1;
  turned.dnNum = 1;
  if (x.lay >= Lay::upper && i == p) {
    copy_in(to, diagonal + line * kTile, straight, kTile, lines, terms);
  } else if (x.lay == Lay::by_lines || x.lay == (i > p ? Lay::upper : Lay::lower)) {
    copy_in(to, data + i * x.pitch + p, straight, x.pitch, lines, terms);
  } else {
    copy_in(to, data + p * x.pitch + i, turned, x.pitch, lines, terms);
  }
}

__aicore__ inline void load_step(LocalTensor<float> to, LocalTensor<float> from, int lines,
                                 int term, int terms) {
  LoadData2DParamsV2 load;
  load.mStep = fractals(lines);
  load.kStartPosition = term / kStrip;
  load.kStep = (terms + kStrip - 1) / kStrip;
  load.srcStride = fractals(lines);
  load.dstStride = fractals(lines);
  LoadData(to, from, load);
}

// Adds the product of what a slot of L1 holds to `sums`.
__aicore__ inline void accumulate(LocalTensor<float> sums, LocalTensor<float> left,
                                  LocalTensor<float> right, int rows, int cols, int terms,
                                  bool is_first, int& l0) {
  for (int term = 0; term < terms; term += kStep, l0 ^= 1) {
    const LocalTensor<float> a = part(TPosition::A2, l0, kStep), b = part(TPosition::B2, l0, kStep);
    const int depth = at_most(terms - term, kStep);
    WaitFlag<HardEvent::M_MTE1>(l0);
    load_step(a, left, rows, term, depth);
    load_step(b, right, cols, term, depth);
    SetFlag<HardEvent::MTE1_M>(l0);
    WaitFlag<HardEvent::MTE1_M>(l0);
    MmadParams shape;
    shape.m = rows;
    shape.n = cols;
    shape.k = depth;
    shape.cmatrixInitVal = is_first && term == 0;
    shape.disableGemv = true;  // Or a single row would be expected in another layout.
    Mmad(sums, a, b, shape);
    // A product of few fractals may still be under way when the next one reads its sums.
    if ((rows / kFractal) * (cols / kFractal) < 10) PipeBarrier<PIPE_M>();
    SetFlag<HardEvent::M_MTE1>(l0);
  }
}

__aicore__ inline void write_out(__gm__ float* to, int64_t pitch, LocalTensor<float> sums, int rows,
                                 int cols) {
  GlobalTensor<float> target;
  target.SetGlobalBuffer(to);
  FixpipeParamsArch3510<CO2Layout::ROW_MAJOR> copy;
  copy.mSize = rows;
  copy.nSize = padded(cols);
  copy.srcStride = padded(rows);
  copy.dstStride = pitch;
  Fixpipe<float, float, CFG_ROW_MAJOR>(target, sums, copy);
}

__global__ __cube__ void multiply_tiles(CubeProduct job, __gm__ float* left, __gm__ float* right,
                                        __gm__ float* diagonal, __gm__ std::uint32_t* alpha,
                                        __gm__ float* product) {
  // Earlier kernels leave their modes behind. HF32 would round the operands, and a clear bit 48
  // would saturate the sums.
  InitSocState();
  SetHF32Mode(HF32Mode::DISABLE);
  const auto saturation = GetCtrlSpr<48, 48>();
  SetCtrlSpr<48, 48>(1);
  for (int slot = 0; slot < kSlots; ++slot) {
    SetFlag<HardEvent::MTE1_MTE2>(slot);
    SetFlag<HardEvent::M_MTE1>(slot);
    SetFlag<HardEvent::FIX_M>(slot);
  }
  const bool is_zero = alpha != nullptr && RIDGE_LOAD(alpha, __LINE__) << 1 == 0;
  const int64_t across = (job.right.count + kTile - 1) / kTile;
  const int64_t tiles = is_zero ? 0 : (job.left.count + kTile - 1) / kTile * across;
  int l1 = 0, l0 = 0, l0c = 0;
  for (int64_t tile = GetBlockIdx(); tile < tiles; tile += GetBlockNum(), l0c ^= 1) {
    const int64_t i = tile / across * kTile, j = tile % across * kTile;
    const int rows = at_most(job.left.count - i, kTile), cols = at_most(job.right.count - j, kTile);
    const LocalTensor<float> sums = part(TPosition::CO1, l0c, kTile);
    WaitFlag<HardEvent::FIX_M>(l0c);
    for (int64_t term = 0; term < job.depth; term += kTile, l1 ^= 1) {
      const LocalTensor<float> a = part(TPosition::A1, l1, kTile);
      const LocalTensor<float> b = part(TPosition::B1, kSlots + l1, kTile);
      const int terms = at_most(job.depth - term, kTile);
      WaitFlag<HardEvent::MTE1_MTE2>(l1);
      fetch(a, job.left, left, diagonal, i, rows, term, terms);
      fetch(b, job.right, right, diagonal, j, cols, term, terms);
      SetFlag<HardEvent::MTE2_MTE1>(l1);
      WaitFlag<HardEvent::MTE2_MTE1>(l1);
      accumulate(sums, a, b, rows, cols, terms, term == 0, l0);
      SetFlag<HardEvent::MTE1_MTE2>(l1);
    }
    SetFlag<HardEvent::M_FIX>(l0c);
    WaitFlag<HardEvent::M_FIX>(l0c);
    write_out(product + i * job.pitch + j, job.pitch, sums, rows, cols);
    SetFlag<HardEvent::FIX_M>(l0c);
  }
  // A flag that was left up would harm the next kernel.
  for (int slot = 0; slot < kSlots; ++slot) {
    WaitFlag<HardEvent::MTE1_MTE2>(slot);
    WaitFlag<HardEvent::M_MTE1>(slot);
    WaitFlag<HardEvent::FIX_M>(slot);
  }
  PipeBarrier<PIPE_ALL>();
  SetCtrlSpr<48, 48>(saturation);
}

void multiply_on_cube(void* stream, int cores, const CubeProduct& job, const float* left,
                      const float* right, const float* diagonal, const void* alpha,
                      float* product) {
  auto* const bits = static_cast<std::uint32_t*>(const_cast<void*>(alpha));
  auto *const a = const_cast<float*>(left), *const b = const_cast<float*>(right);
  RIDGE_LAUNCH(multiply_tiles, cores, 0, stream)
  (job, a, b, const_cast<float*>(diagonal), bits, product);
}

}  // namespace ridge::ascend
