#include <kernel_operator.h>

#include "device/ascend/syntax.h"
#include "probes.h"

namespace ridge::ascend {

using namespace AscendC;

__global__ __cube__ void square_rows(__gm__ float* x, long pitch, int rows, __gm__ float* product) {
  InitSocState();
  SetHF32Mode(HF32Mode::DISABLE);
  const auto saturation = GetCtrlSpr<48, 48>();
  SetCtrlSpr<48, 48>(1);
  const LocalTensor<float> l1(TPosition::A1, 0, 512), sums(TPosition::CO1, 0, 4096);
  const LocalTensor<float> left(TPosition::A2, 0, 512), right(TPosition::B2, 0, 512);
  const int fractals = (rows + 15) / 16, padded = 16 * fractals;
  GlobalTensor<float> source, target;
  source.SetGlobalBuffer(x), target.SetGlobalBuffer(product);
  Nd2NzParams in;
  in.ndNum = 1, in.nValue = rows, in.dValue = 8, in.srcDValue = pitch;
  in.dstNzC0Stride = padded, in.dstNzNStride = 1;
  LoadData2DParamsV2 load;
  load.mStep = fractals, load.kStep = 1, load.srcStride = fractals, load.dstStride = fractals;
  MmadParams shape;
  shape.m = rows, shape.n = rows, shape.k = 8, shape.disableGemv = true;
  FixpipeParamsArch3510<CO2Layout::ROW_MAJOR> out;
  out.mSize = rows, out.nSize = rows, out.srcStride = padded, out.dstStride = rows;
  DataCopy(l1, source, in), PipeBarrier<PIPE_ALL>();
  LoadData(left, l1, load), LoadData(right, l1, load), PipeBarrier<PIPE_ALL>();
  Mmad(sums, left, right, shape), PipeBarrier<PIPE_ALL>();
  Fixpipe<float, float, CFG_ROW_MAJOR>(target, sums, out), PipeBarrier<PIPE_ALL>();
  SetCtrlSpr<48, 48>(saturation);
}

void probe_cube(void* stream, float* x, long pitch, int rows, float* product) {
  RIDGE_LAUNCH(square_rows, 1, 0, stream)(x, pitch, rows, product);
}

}  // namespace ridge::ascend
