// One C++ function can pass on any routine's arguments: both ABIs fill the integer and
// floating-point registers apart from each other, and a callee ignores the words that it does not
// expect.
#include "fronts/loader/watch.h"

#include <bit>
#include <chrono>
#include <utility>

#include "fronts/loader/hosts.h"

namespace ridge::loader {
namespace {

// More than LAPACK's longest list, with the lengths of its strings.
constexpr std::size_t kMostWords = 48;
template <std::size_t>
using Word = std::uintptr_t;
// In the registers of any real or complex result.
struct Reals {
  double first, second;
};

constinit thread_local int depth __attribute__((tls_model("initial-exec"))) = 0;

template <class Result, std::size_t... kWord>
Result pass_on(Word<kWord>... words, double a, double b, double c, double d, double, double, double,
               double gate_bits) {
  const Gate& gate = *std::bit_cast<const Gate*>(gate_bits);
  const auto call = [&] {
    return reinterpret_cast<Result (*)(Word<kWord>..., double, double, double, double)>(
        gate.target)(words..., a, b, c, d);
  };
  if (limits_threads(gate.symbol.data())) {
    limit_threads(gate.symbol.data(), static_cast<int>(std::array{words...}[0]));
    return call();
  }
  if (depth != 0) return call();  // LAPACK's own calls are part of its time.
  ++depth;
  const auto start = std::chrono::steady_clock::now();
  const Result result = call();
  const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
  --depth;
  if (ridgeblas_note_time != nullptr) ridgeblas_note_time(gate.routine.data(), taken.count());
  return result;
}

template <class Result, std::size_t... kWord>
void* passing_on(std::index_sequence<kWord...>) {
  return reinterpret_cast<void*>(pass_on<Result, kWord...>);
}

}  // namespace

void* watch(Gate& gate, void* target) {
  // Besides i?amax and its like, only some of LAPACK's helpers return an integer.
  const std::string_view routine = gate.routine.data();
  const bool returns_integer = routine.starts_with('i') || limits_threads(gate.symbol.data()) ||
                               routine.ends_with("isnan") || routine.ends_with("laneg");
  constexpr auto kWords = std::make_index_sequence<kMostWords>();
  gate.target = target;
  return through_watcher(gate,
                         returns_integer ? passing_on<long>(kWords) : passing_on<Reals>(kWords));
}

}  // namespace ridge::loader
