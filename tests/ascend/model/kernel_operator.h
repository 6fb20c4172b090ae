// Stands for Huawei's header of this name: what the back end uses of a Cube core. cube.cpp says
// what each call does. Fields are wider than the chip's, so that a value that would not fit is
// seen.
#pragma once

#include "keywords.h"

#ifdef RIDGE_MODEL_SIMT
#error "SIMT code and Cube code cannot be in one file."
#endif
#define RIDGE_MODEL_CUBE

#ifdef __CUDA__
extern "C" int cudaConfigureCall(unsigned cores, void*, void* stream);
#endif

enum Pipe { PIPE_MTE2, PIPE_MTE1, PIPE_M, PIPE_FIX, PIPE_ALL };

#pragma GCC visibility push(default)
namespace ridge::model::cube {

using Field = std::int64_t;

enum class TPosition { A1, B1, A2, B2, CO1 };
enum class HardEvent { MTE2_MTE1, MTE1_MTE2, MTE1_M, M_MTE1, M_FIX, FIX_M };
enum class HF32Mode { DISABLE };
enum class CO2Layout { ROW_MAJOR };
inline constexpr CO2Layout CFG_ROW_MAJOR = CO2Layout::ROW_MAJOR;

template <class T>
struct GlobalTensor {
  __aicore__ void SetGlobalBuffer(T* address) { data = address; }
  T* data = nullptr;
};
template <class T>
struct LocalTensor {
  __aicore__ LocalTensor(TPosition position, Field byte_address, Field count)
      : position(position), byte_address(byte_address), count(count) {}
  TPosition position;
  Field byte_address, count;
};
using Global = GlobalTensor<float>;
using Local = LocalTensor<float>;

struct ToStrips {
  Field nValue = 0, dValue = 0, srcDValue = 0, dstNzC0Stride = 0, dstNzNStride = 0;
};
struct Nd2NzParams : ToStrips {
  Field ndNum = 0;
};
struct Dn2NzParams : ToStrips {
  Field dnNum = 0;
};
struct LoadData2DParamsV2 {
  Field mStartPosition = 0, kStartPosition = 0, mStep = 0, kStep = 0, srcStride = 0, dstStride = 0;
};
struct MmadParams {
  Field m = 0, n = 0, k = 0;
  bool cmatrixInitVal = true, disableGemv = false;
};
template <CO2Layout>
struct FixpipeParamsArch3510 {
  Field mSize = 0, nSize = 0, srcStride = 0, dstStride = 0;
};
using ToRows = FixpipeParamsArch3510<CO2Layout::ROW_MAJOR>;

__aicore__ Field GetBlockIdx();
__aicore__ Field GetBlockNum();
__aicore__ void InitSocState();
__aicore__ void SetHF32Mode(HF32Mode mode);
__aicore__ void DataCopy(const Local& to, const Global& from, const Nd2NzParams& copy);
__aicore__ void DataCopy(const Local& to, const Global& from, const Dn2NzParams& copy);
__aicore__ void LoadData(const Local& to, const Local& from, const LoadData2DParamsV2& load);
__aicore__ void Mmad(const Local& c, const Local& a, const Local& b, const MmadParams& shape);

// These have only the instances that the model knows.
template <class To, class From, CO2Layout>
__aicore__ void Fixpipe(const Global& to, const Local& from, const ToRows& copy);
template <int kFirstBit, int kLastBit>
__aicore__ Field GetCtrlSpr();
template <int kFirstBit, int kLastBit>
__aicore__ void SetCtrlSpr(Field value);

// The model's own.
__aicore__ void set_flag(HardEvent event, Field id);
__aicore__ void wait_flag(HardEvent event, Field id);
__aicore__ void pipe_barrier(Pipe pipe);
/// An element of a buffer of the core that is running.
float& element(const Local& tensor, Field index);

template <HardEvent kEvent>
__aicore__ void SetFlag(Field id) {
  set_flag(kEvent, id);
}
template <HardEvent kEvent>
__aicore__ void WaitFlag(Field id) {
  wait_flag(kEvent, id);
}
template <Pipe kPipe>
__aicore__ void PipeBarrier() {
  pipe_barrier(kPipe);
}

}  // namespace ridge::model::cube
#pragma GCC visibility pop

namespace AscendC = ridge::model::cube;
