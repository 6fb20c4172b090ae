// What each instruction of a Cube core does, checks and counts. Where Huawei's manuals and samples
// disagree, the stricter rule is modelled. What the chip leaves undefined is NaN.
#include <span>

#include "core.h"
#include "pipes.h"

namespace ridge::model::cube {
namespace {

using emulator::Address;
using emulator::machine;

constexpr float kUndefined = std::numeric_limits<float>::quiet_NaN();
constexpr Field kStrip = 8, kFractal = 16, kWideStrip = 16;

// Where (r, c) is, in strips that are `width` wide and `rows` tall.
Field nz(Field r, Field c, Field rows, Field width = kStrip) {
  return c / width * rows * width + r * width + c % width;
}
Field padded(Field size, Field unit = kFractal) { return (size + unit - 1) / unit * unit; }

void limit(const char* name, Field value, Field least, Field most) {
  if (value >= least && value <= most) return;
  emulator::fault(0, "Cube: %s is %td; expected %td to %td", name, value, least, most);
}
#define LIMIT(field, least, most) limit(#field, field, least, most)

struct Buffer {
  explicit Buffer(int kibibytes) : values(kibibytes << 8), uses(kibibytes << 5) {}
  std::vector<float> values;
  std::vector<Pipes::Uses> uses;
};

struct Core {
  std::array<Buffer, 4> buffers{Buffer(512), Buffer(64), Buffer(64), Buffer(256)};
  Pipes pipes;
  bool is_initialised, has_hf32;
  Field control_bit;
  Index launch;
  /// By its first byte, the end of each run of global memory that this launch wrote, and the core.
  std::map<Address, std::pair<Address, Field>> written;
};
auto& core = *new Core{};

// A1 and B1 are one buffer.
Buffer& buffer_of(const Local& x) { return core.buffers[std::max(int(x.position) - 1, 0)]; }

void check(const Local& x, TPosition position, Field alignment) {
  require(&buffer_of(x) == &buffer_of({position, 0, 0}), "a tensor is in the wrong buffer");
  require(x.byte_address % alignment == 0, "a tensor is misaligned");
  require(x.byte_address >= 0 && x.byte_address / 4 + x.count <= std::ssize(buffer_of(x).values),
          "a tensor runs past its buffer");
}

enum class Use : std::uint8_t { read, write, large_mmad };

// Whole rows of a strip.
float* use(Use how, const Local& x, Field index, Field count) {
  require(index + count <= x.count, "an access runs past its tensor");
  Pipes::Uses* const first = &buffer_of(x).uses[(x.byte_address / 4 + index) / kStrip];
  for (Pipes::Uses& uses : std::span(first, count / kStrip)) {
    how == Use::read ? core.pipes.read(uses) : core.pipes.write(uses, how == Use::large_mmad);
  }
  return &element(x, index);
}

float* global(const float* first, Field count, bool is_write) {
  const auto begin = reinterpret_cast<Address>(first), end = begin + 4 * count;
  std::byte* const real = machine.memory.translate(begin, int(4 * count), is_write);
  require(real != nullptr && begin % 4 == 0, "an access to global memory is out of bounds");
  (is_write ? machine.counts.sectors_written : machine.counts.sectors_read) +=
      Index((end + 31) / 32 - begin / 32);
  if (is_write) {
    const auto after = core.written.lower_bound(end);
    if (after != core.written.begin() && std::prev(after)->second.first > begin) {
      require(std::prev(after)->second.second == GetBlockIdx(), "two cores write one word");
      require(false, "a core writes one word twice");
    }
    core.written[begin] = {end, GetBlockIdx()};
  }
  return reinterpret_cast<float*>(real);
}

void issue(Pipe pipe) {
  require(core.is_initialised, "InitSocState has not been called");
  core.pipes.issue(pipe);
}

void copy_to_strips(const Local& to, const Global& from, const ToStrips& copy, bool turns) {
  issue(PIPE_MTE2);
  check(to, TPosition::A1, 32);
  LIMIT(copy.nValue, 1, 16384);
  LIMIT(copy.dValue, 1, 65535);
  LIMIT(copy.srcDValue, 1, turns ? (Field{1} << 40) - 1 : 65535);
  LIMIT(copy.dstNzC0Stride, copy.nValue, 16384);
  LIMIT(copy.dstNzNStride, 1, 1);
  const Field rows = copy.nValue, cols = copy.dValue, height = copy.dstNzC0Stride;
  const Field spoilt = std::min(padded(rows), height);
  for (Field c = 0; c < cols; c += kStrip) {
    float* const strip = use(Use::write, to, nz(0, c, height), spoilt * kStrip);
    std::fill(std::fill_n(strip, rows * kStrip, 0.0F), strip + spoilt * kStrip, kUndefined);
  }
  float* const l1 = &element(to, 0);
  const Field length = turns ? rows : cols;
  for (Field line = 0; line < (turns ? cols : rows); ++line) {
    const float* const source = global(from.data + line * copy.srcDValue, length, false);
    for (Field i = 0; i < length; ++i) {
      l1[turns ? nz(i, line, height) : nz(line, i, height)] = source[i];
    }
  }
}

}  // namespace

void begin_core(Index launch) {
  for (Buffer& buffer : core.buffers) {
    std::ranges::fill(buffer.values, kUndefined);
    std::memset(buffer.uses.data(), 0, std::span(buffer.uses).size_bytes());
  }
  core.pipes = {};
  core.is_initialised = false, core.has_hf32 = true, core.control_bit = 0;
  if (launch != core.launch) core.written.clear(), core.launch = launch;
}
void end_core() {
  core.pipes.check_exit();
  require(core.control_bit == 0, "the control register is not restored");
}

float& element(const Local& x, Field index) {
  return buffer_of(x).values[x.byte_address / 4 + index];
}
Field GetBlockIdx() { return cuda::native::block(); }
Field GetBlockNum() { return cuda::native::blocks(); }
void InitSocState() { core.is_initialised = true; }
void SetHF32Mode(HF32Mode) { core.has_hf32 = false; }
template <>
RIDGE_API Field GetCtrlSpr<48, 48>() {
  return core.control_bit;
}
template <>
RIDGE_API void SetCtrlSpr<48, 48>(Field value) {
  require(core.pipes.are_idle(), "the control register changes with no barrier on all pipes");
  core.control_bit = value;
}
void set_flag(HardEvent event, Field id) { core.pipes.set(event, id); }
void wait_flag(HardEvent event, Field id) { core.pipes.wait(event, id); }
void pipe_barrier(Pipe pipe) { core.pipes.barrier(pipe); }

void DataCopy(const Local& to, const Global& from, const Nd2NzParams& copy) {
  LIMIT(copy.ndNum, 1, 1);
  copy_to_strips(to, from, copy, false);
}
void DataCopy(const Local& to, const Global& from, const Dn2NzParams& copy) {
  LIMIT(copy.dnNum, 1, 1);
  copy_to_strips(to, from, copy, true);
}

// Rows count in fractals of 16, and columns in strips.
void LoadData(const Local& to, const Local& from, const LoadData2DParamsV2& load) {
  issue(PIPE_MTE1);
  check(from, TPosition::A1, 32);
  check(to, to.position == TPosition::B2 ? TPosition::B2 : TPosition::A2, 512);
  LIMIT(load.mStartPosition, 0, 65535);
  LIMIT(load.kStartPosition, 0, 65535);
  LIMIT(load.mStep, 1, 255);
  LIMIT(load.kStep, 1, 255);
  LIMIT(load.srcStride, 1, 65535);
  LIMIT(load.dstStride, load.mStep, 65535);
  const Field count = load.mStep * kFractal * kStrip;
  for (Field c = 0; c < load.kStep * kStrip; c += kStrip) {
    const Field start = nz(load.mStartPosition * kFractal, load.kStartPosition * kStrip + c,
                           load.srcStride * kFractal);
    const float* const source = use(Use::read, from, start, count);
    std::copy_n(source, count, use(Use::write, to, nz(0, c, load.dstStride * kFractal), count));
  }
}

// The chip's order of summation is not documented, so no test may depend on this one.
void Mmad(const Local& c, const Local& a, const Local& b, const MmadParams& shape) {
  issue(PIPE_M);
  require(!core.has_hf32, "HF32 may be on, and would round the operands");
  require(core.control_bit == 1, "control bit 48 is clear, so sums would saturate");
  check(c, TPosition::CO1, 1024);
  check(a, TPosition::A2, 512);
  check(b, TPosition::B2, 512);
  LIMIT(shape.m, 1, 4095);
  LIMIT(shape.n, 1, 4095);
  LIMIT(shape.k, 1, 4095);
  const Field m = shape.m, n = shape.n, k = shape.k, rows = padded(m), cols = padded(n);
  const bool is_large = (m / kFractal) * (n / kFractal) >= 10,
             is_row = m == 1 && !shape.disableGemv;
  const float* const left = use(Use::read, a, 0, rows * padded(k, kStrip));
  const float* const right = use(Use::read, b, 0, cols * padded(k, kStrip));
  float* const sums = use(is_large ? Use::large_mmad : Use::write, c, 0, rows * cols);
  if (shape.cmatrixInitVal) std::fill_n(sums, rows * cols, 0.0F);
  for (Field j = 0; j < n; j += kWideStrip) {
    float* const strip = sums + nz(0, j, rows, kWideStrip);
    for (Field p = 0; p < k; ++p) {
      std::array<float, kWideStrip> terms;
      for (Field u = 0; u < kWideStrip; ++u) {
        terms[u] = j + u < n ? right[nz(j + u, p, cols)] : kUndefined;
      }
      for (Field i = 0; i < m; ++i) {
        const float factor = left[is_row ? p : nz(i, p, rows)];
        for (Field u = 0; u < kWideStrip; ++u) strip[i * kWideStrip + u] += factor * terms[u];
      }
    }
    std::fill(strip + m * kWideStrip, strip + rows * kWideStrip, kUndefined);
  }
  machine.counts.tensor_fmas += m * n * k;
}

template <>
RIDGE_API void Fixpipe<float, float, CFG_ROW_MAJOR>(const Global& to, const Local& from,
                                                    const ToRows& copy) {
  issue(PIPE_FIX);
  check(from, TPosition::CO1, 64);
  LIMIT(copy.mSize, 1, 65535);
  LIMIT(copy.nSize, 1, 4095);
  LIMIT(copy.nSize % kFractal, 0, 0);
  LIMIT(copy.srcStride, copy.mSize, 65535);
  LIMIT(copy.dstStride, copy.nSize, 0xFFFFFFFF);
  for (Field i = 0; i < copy.mSize; ++i) {
    float* const row = global(to.data + i * copy.dstStride, copy.nSize, true);
    for (Field j = 0; j < copy.nSize; j += kWideStrip) {
      const Field start = nz(i, j, copy.srcStride, kWideStrip);
      std::copy_n(use(Use::read, from, start, kWideStrip), kWideStrip, row + j);
    }
  }
}

}  // namespace ridge::model::cube
