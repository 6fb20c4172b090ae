// The gates are in assembly because they must pass on any routine's arguments untouched.
#include "fronts/loader/gates.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#define RIDGE_GATE_COUNT 8192
#define RIDGE_GATE_BYTES 144
#define RIDGE_QUOTED(number) #number
#define RIDGE_TEXT(number) RIDGE_QUOTED(number)

namespace ridge::loader {
static_assert(sizeof(Gate) == RIDGE_GATE_BYTES);
constexpr std::size_t kEntryBytes = 16;

extern "C" {
__attribute__((used)) Gate ridge_gates[RIDGE_GATE_COUNT];
// Entry i jumps to ridge_gates[i].destination, with the gate's address in a scratch register.
__attribute__((visibility("hidden"))) extern char ridge_gate_entries[];
// The first destination. It calls ridge_gate_decide, and goes on to where that says.
__attribute__((visibility("hidden"))) extern char ridge_gate_first_call[];
__attribute__((visibility("hidden"))) extern char ridge_gate_watched_call[];

__attribute__((used)) void* ridge_gate_decide(Gate* gate) {
  // Deciding needs the loader's lock, and a constructor that holds it may be waiting for this
  // thread.
  // And a call that deciding itself leads to is not the program's.
  static constinit thread_local bool is_deciding __attribute__((tls_model("initial-exec"))) = false;
  if (openings > own_openings || std::exchange(is_deciding, true)) return gate->original;
  const int error = errno;
  void* const destination = choose_destination(*gate);
  gate->destination = destination;
  is_deciding = false;
  errno = error;
  return destination;
}
}

// No routine has more than four floating-point arguments.
// clang-format off
#ifdef __x86_64__
asm(R"(
  .pushsection .text
  .p2align 4
ridge_gate_entries:
  .set ridge_offset, 0
  .rept )" RIDGE_TEXT(RIDGE_GATE_COUNT) R"(
  endbr64
  lea ridge_gates + ridge_offset(%rip), %r11
  jmp *(%r11)
  .p2align 4
  .set ridge_offset, ridge_offset + )" RIDGE_TEXT(RIDGE_GATE_BYTES) R"(
  .endr
ridge_gate_first_call:
  endbr64
  .irp register, rdi, rsi, rdx, rcx, r8, r9, r11
  push %\register
  .endr
  sub $32, %rsp
  .irp i, 0, 1, 2, 3
  movsd %xmm\i, 8 * \i(%rsp)
  .endr
  mov %r11, %rdi
  call ridge_gate_decide
  .irp i, 0, 1, 2, 3
  movsd 8 * \i(%rsp), %xmm\i
  .endr
  add $32, %rsp
  .irp register, r11, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .endr
  jmp *%rax
ridge_gate_watched_call:
  endbr64
  movq %r11, %xmm7
  jmp *8(%r11)
  .popsection
)");
#else
asm(R"(
  .pushsection .text
  .p2align 4
ridge_gate_entries:
  .set ridge_offset, 0
  .rept )" RIDGE_TEXT(RIDGE_GATE_COUNT) R"(
  adrp x16, ridge_gates + ridge_offset
  add x16, x16, :lo12:ridge_gates + ridge_offset
  ldar x17, [x16]
  br x17
  .set ridge_offset, ridge_offset + )" RIDGE_TEXT(RIDGE_GATE_BYTES) R"(
  .endr
ridge_gate_first_call:
  stp x8, x30, [sp, -128]!
  str x16, [sp, 112]
  .irp i, 0, 1, 2, 3, 4, 5, 6, 7
  str x\i, [sp, 16 + 8 * \i]
  .endr
  stp d0, d1, [sp, 80]
  stp d2, d3, [sp, 96]
  mov x0, x16
  bl ridge_gate_decide
  mov x17, x0
  .irp i, 0, 1, 2, 3, 4, 5, 6, 7
  ldr x\i, [sp, 16 + 8 * \i]
  .endr
  ldp d0, d1, [sp, 80]
  ldp d2, d3, [sp, 96]
  ldr x16, [sp, 112]
  ldp x8, x30, [sp], 128
  br x17
ridge_gate_watched_call:
  fmov d7, x16
  ldr x17, [x16, 8]
  br x17
  .popsection
)");
#endif
// clang-format on

void* open_gate(void* original, const char* symbol, const decltype(Gate::handlers)& handlers) {
  const std::size_t start = std::bit_cast<std::uintptr_t>(original) * 0x9E3779B97F4A7C15 >> 32;
  Gate* gate = nullptr;
  for (std::size_t i = 0; i < RIDGE_GATE_COUNT && gate == nullptr; ++i) {
    Gate& other = ridge_gates[(start + i) % RIDGE_GATE_COUNT];
    if (!other.is_open ||
        (other.original == original && std::strcmp(other.symbol.data(), symbol) == 0))
      gate = &other;
  }
  if (gate == nullptr) return nullptr;
  if (!gate->is_open) {
    gate->original = original;
    std::string_view(symbol).copy(gate->symbol.data(), gate->symbol.size() - 1);
    Spelling(symbol).routine.copy(gate->routine.data(), gate->routine.size() - 1);
  }
  gate->handlers = handlers;
  // An old gate decides again, since another library may have been loaded where its own was.
  gate->destination = ridge_gate_first_call;
  gate->is_open = true;
  return ridge_gate_entries + (gate - ridge_gates) * kEntryBytes;
}

std::span<const Gate> all_gates() { return ridge_gates; }

void* through_watcher(Gate& gate, void* watcher) {
  gate.watcher = watcher;
  return ridge_gate_watched_call;
}

bool is_gate(const void* address) {
  const auto number = [](const void* pointer) { return std::bit_cast<std::uintptr_t>(pointer); };
  return number(address) - number(ridge_gate_entries) < RIDGE_GATE_COUNT * kEntryBytes;
}

}  // namespace ridge::loader
