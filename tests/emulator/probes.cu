#include "emulator/probes.h"

#include "device/cuda/dialect.h"
#include "emulator/buffer.h"

namespace ridge::emulator {
namespace {

using namespace cuda;
using Word = std::uint32_t;

struct Probes {
  static constexpr int kThreads = kWarp;
  struct Shared {
    alignas(16) Word words[kProbeWords];
  };
  Probe probe;
  const Word* in;
  Word* out;

  // From global memory by each route, and through shared memory to another lane.
  template <class T>
  RIDGE_DEVICE void move(int first) const {
    const T* from = reinterpret_cast<const T*>(in) + lane_index();
    T* to = reinterpret_cast<T*>(out + first) + lane_index();
    T* staged = shared<T>();
    store(staged + lane_index(),
          lane_index() % 2 == 0 ? load<Route::input>(from) : load<Route::fresh>(from + kWarp));
    warp_barrier();
    store_if(lane_index() != 5, to,
             load_if(lane_index() != 9, staged + (lane_index() + 3) % kWarp));
    barrier();
  }

  RIDGE_DEVICE void shuffles() const {
    const int lane = lane_index();
    const Word word = load(in + lane);
    store(out + lane, shuffle(word, static_cast<int>(word % 64)));
    store(out + 32 + lane, ballot(word % 2 == 0));
    store(as_pack<4>(out + 64) + lane, shuffle_xor(load(as_pack<4>(in) + lane), 13));
  }

  template <class T>
  RIDGE_DEVICE void arithmetic(int first) const {
    // Without the exponent's top bit no result is NaN, whose payload is the hardware's affair.
    const auto number = [&](int index) {
      auto words = load(as_pack<sizeof(T) / 4>(in) + 3 * lane_index() + index);
      words[sizeof(T) / 4 - 1] &= 0xBFFFFFFF;
      return bits_as<T>(words);
    };
    const T a = number(0), b = number(1), c = number(2);
    T* to = reinterpret_cast<T*>(out + first) + 4 * lane_index();
    store(to, cuda::fma(a, b, c));
    store(to + 1, cuda::fma(a, b, -(a * b)) + (a * b + c));
    store(to + 2, a / b);
    store(to + 3, std::sqrt(std::abs(c)));
  }

  // Half of the first factors are subnormal, and again no result is NaN.
  RIDGE_DEVICE void pairs(Half type, int first) const {
    const Word a = load(in + lane_index()) & (lane_index() % 2 == 0 ? 0xBFFFBFFF : 0x807F807F);
    const Word b = load(in + kWarp + lane_index()) & 0xFBFFFBFF;
    store(out + first + lane_index(), multiply_pairs(type, a, b));
  }

  RIDGE_DEVICE void atomics() const {
    int* counters = reinterpret_cast<int*>(out);
    const int value = static_cast<int>(load(in + lane_index()));
    atomic_add(counters, value);
    atomic_max(counters + 1, value);
    const int ticket = atomic_add(counters + 2, 1);
    store(counters + 32 + ticket, ticket);
    fence();
    barrier();
    if (lane_index() == 7) publish(counters + 3, 41);
    barrier();
    store(counters + 64 + lane_index(), await(counters + 3, 40));
  }

  RIDGE_DEVICE void async_copies() const {
    const Index lane = lane_index();
    Word* staged = shared<Word>();
    copy_async<16>(staged + 4 * lane, in + 4 * lane, lane % 17);
    commit_copies();
    copy_async<8>(staged + 128 + 2 * lane, in + 2 * lane, lane % 9);
    copy_async<4>(staged + 192 + lane, in + lane, lane % 5);
    commit_copies();
    await_copies<1>();
    store(as_pack<4>(out) + lane, load(as_pack<4>(staged) + lane));
    await_copies<0>();
    barrier();
    for (Index word = 128 + lane; word < 224; word += kWarp) store(out + word, load(staged + word));
  }

  RIDGE_DEVICE void matrices() const {
    const Index lane = lane_index();
    Fragment4* rows = shared<Fragment4>();
    for (Index row = lane; row < 64; row += kWarp) store(rows + row, load(as_pack<4>(in) + row));
    barrier();
    if (probe == Probe::matrices) {
      store(as_pack<4>(out) + lane, load_matrices(rows + 5 * lane % 64, false));
      store(as_pack<4>(out) + 32 + lane, load_matrices(rows + 5 * lane % 64, true));
      return;
    }
    const Fragment4 a = load_matrices(rows + lane % 16 * 2 + lane / 16, false);
    const Fragment4 b = load_matrices(rows + 32 + lane % 16 * 2 + lane / 16, true);
    RIDGE_UNROLLED for (int half = 0; half < 2; ++half) {
      const auto place = [&](int i) {
        return (lane / 4 + Index{8} * (i / 2)) * 16 + Index{8} * half + 2 * (lane % 4) + i % 2;
      };
      Pack<float, 4> sum;
      RIDGE_UNROLLED for (int i = 0; i < 4; ++i) sum[i] = bits_as<float>(load(in + 256 + place(i)));
      mma(probe == Probe::mma_f16 ? Half::f16 : Half::bf16, sum, a, {b[2 * half], b[2 * half + 1]});
      RIDGE_UNROLLED for (int i = 0; i < 4; ++i) store(out + place(i), bits_as<Word>(sum[i]));
    }
  }

  RIDGE_DEVICE void operator()() const {
    switch (probe) {
      case Probe::moves:
        move<std::uint8_t>(0), move<std::uint16_t>(32), move<float>(64), move<double>(128);
        return move<Fragment4>(256);
      case Probe::shuffles:
        return shuffles();
      case Probe::arithmetic:
        pairs(Half::f16, 384), pairs(Half::bf16, 416);
        return arithmetic<float>(0), arithmetic<double>(128);
      case Probe::atomics:
        return atomics();
      case Probe::async_copies:
        return async_copies();
      default:
        return matrices();
    }
  }
};

}  // namespace

void ridge_probe(Probe probe, const Words& in, Words& out) {
  const Buffer from(runtime(), in);
  const Buffer to(runtime(), Words(kProbeWords));
  launch(nullptr, 1, Probes{probe, from.data(), to.data()});
  out = to.values();
}

}  // namespace ridge::emulator
