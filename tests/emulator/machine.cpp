#include "emulator/machine.h"

#include <cxxabi.h>

#include <climits>
#include <cstdarg>
#include <cstdio>
#include <numeric>
#include <utility>

#include "emulator/fiber.h"

ridge::cuda::native::Registers ridge::cuda::native::registers;

namespace ridge::emulator {

Machine& machine = *new Machine;

namespace {

using cuda::native::registers;

constexpr std::size_t kMostLiveBlocks = 4;

const cuda::Launch* current_launch;
auto& host = *new Fiber;
auto& fibers = *new std::vector<std::unique_ptr<Fiber>>;
auto& idle_fibers = *new std::vector<Fiber*>;
auto& blocks = *new std::array<Block, kMostLiveBlocks>;
std::array<char, 400> report;  // Not a string: a faulting thread's stack is never unwound.
std::uint64_t random_state = 1;

void run_threads();

Fiber* take_fiber() {
  if (idle_fibers.empty()) {
    return fibers.emplace_back(std::make_unique<Fiber>(run_threads, fibers.size())).get();
  }
  Fiber* fiber = idle_fibers.back();
  idle_fibers.pop_back();
  return fiber;
}

// Gives way to the block's next thread, or to the host if there is none. A thread that starts
// takes the fiber that was last given up, so one that never waits costs no switch.
__attribute__((always_inline)) inline void give_way(Fiber& running) {
  std::vector<Thread*>& ready = machine.block->ready;
  Fiber* next = &host;
  if (!ready.empty()) {
    Thread* thread = machine.thread = ready.back();
    ready.pop_back();
    registers.thread = thread->index;
    if (thread->fiber == nullptr) thread->fiber = take_fiber();
    next = thread->fiber;
  }
  if (next != &running) running.switch_to(*next);
}

void run_threads() {
  for (;;) {
    reinterpret_cast<void (*)(const void*)>(const_cast<void*>(current_launch->function))(
        current_launch->argument);
    Thread& thread = *machine.thread;
    if (!thread.copies.empty()) land_copies(INT_MAX);
    --machine.block->unfinished;
    idle_fibers.push_back(thread.fiber);
    give_way(*thread.fiber);
  }
}

// Puts 0, 1, ... in the order that the settings ask for.
template <class Numbers>
void arrange(Numbers& numbers, std::size_t size) {
  std::iota(numbers.begin(), numbers.begin() + size, 0);
  if (machine.settings.order == Order::backwards) {
    std::reverse(numbers.begin(), numbers.begin() + size);
  } else if (machine.settings.order == Order::shuffled) {
    for (; size > 1; --size) std::swap(numbers[size - 1], numbers[random_below(size)]);
  }
}

void pass_barrier(Block& block) {
  machine.time += kTick;
  block.races.barrier(machine.time);
  for (Warp& warp : block.warps) warp.time = machine.time;
  block.ready = block.order;
}

void start(Block& block, int index) {
  const cuda::Launch& launch = *current_launch;
  block.index = index;
  block.unfinished = launch.threads;
  block.threads.resize(launch.threads);
  block.warps.resize(launch.threads / kWarp);
  block.order.resize(launch.threads);
  block.warp_order.resize(block.warps.size());
  block.shared.assign(launch.shared_bytes, std::byte{0xFF});

  std::array<int, kWarp> warps;
  std::array<int, kWarp> lanes;
  Thread** place = block.order.data() + launch.threads;
  arrange(warps, block.warps.size());
  for (std::size_t w = 0; w < block.warps.size(); ++w) {
    arrange(lanes, kWarp);
    for (const int lane : lanes) {
      Thread& thread = block.threads[warps[w] * kWarp + lane];
      thread.index = warps[w] * kWarp + lane;
      thread.fiber = nullptr;
      thread.collectives = thread.copy_groups = 0;
      *--place = &thread;
    }
    block.warp_order[warps[w]] = place;
  }
  pass_barrier(block);
}

bool can_run(Block& block) {
  std::erase_if(block.spinning, [&](const Spinner& spinner) {
    if (*spinner.flag >= spinner.least) block.ready.push_back(spinner.thread);
    return *spinner.flag >= spinner.least;
  });
  return !block.ready.empty();
}

[[noreturn]] void fail(const std::string& what) {
  char* name = abi::__cxa_demangle(current_launch->name, nullptr, nullptr, nullptr);
  const std::string message = std::string("CUDA emulator: ") +
                              (name != nullptr ? name : current_launch->name) + ": " + what;
  std::free(name);
  idle_fibers.clear();
  fibers.clear();
  blocks = {};
  report[0] = '\0';
  throw Error(message);
}

[[noreturn]] void fail_stuck(const Block& block) {
  const std::string where = "block " + std::to_string(block.index) + ": ";
  if (!block.spinning.empty()) fail(where + "deadlock: no running block sets the awaited flag");
  const auto describe = [&](const Meeting& meeting, const char* kind, std::size_t expected) {
    return where + "divergent " + kind + ": only " + std::to_string(meeting.arrived) + " of " +
           std::to_string(expected) + " threads reach line " + std::to_string(meeting.site);
  };
  for (const Warp& warp : block.warps) {
    if (warp.meeting.arrived > 0) fail(describe(warp.meeting, "warp instruction", kWarp));
  }
  fail(describe(block.barrier, "barrier", block.threads.size()));
}

// Until the block ends, waits for another, or lets others run.
void resume(Block& block) {
  machine.block = &block;
  registers.block = block.index;
  give_way(host);
  if (report[0] != '\0') fail(report.data());
  if (block.unfinished == 0 && machine.settings.counts_traffic) {
    block.traffic.finish_block(machine.counts);
  }
}

bool arrives_last(Meeting& meeting, int expected, Site site, const char* kind) {
  if (meeting.arrived > 0 && meeting.site != site) [[unlikely]] {
    fault(site, "divergent %s: other threads wait at line %d", kind, meeting.site);
  }
  meeting.site = site;
  if (++meeting.arrived < expected) return false;
  meeting.arrived = 0;
  return true;
}

void run_blocks(const std::vector<int>& order) {
  // A further block starts only while the others wait or have let it, so most kernels keep one.
  const std::size_t places = machine.settings.order == Order::shuffled ? kMostLiveBlocks : 1;
  for (std::size_t place = 0; place < places; ++place) {
    blocks[place].races.prepare(current_launch->shared_bytes);
  }
  for (auto next = order.begin();;) {
    std::array<Block*, kMostLiveBlocks> choices;
    std::size_t count = 0;
    Block* stuck = nullptr;
    bool may_start = next != order.end();
    for (std::size_t place = 0; place < places; ++place) {
      Block& block = blocks[place];
      if (block.unfinished == 0 ? std::exchange(may_start, false) : can_run(block)) {
        choices[count++] = &block;
      } else if (block.unfinished > 0) {
        stuck = &block;
        if (block.spinning.empty()) fail_stuck(block);
      }
    }
    if (count == 0 && stuck != nullptr) fail_stuck(*stuck);
    if (count == 0) return;
    Block& block = *choices[random_below(count)];
    if (block.unfinished == 0) start(block, *next++);
    resume(block);
  }
}

// Turns the counts of a sample of blocks into those of the launch, and adds that to `total`.
void add_launch(Counts& total, Counts launch, double scale) {
  for (Index Counts::*count :
       {&Counts::fmas, &Counts::tensor_fmas, &Counts::sectors_read, &Counts::sectors_written,
        &Counts::block_sectors_read, &Counts::block_sectors_written, &Counts::shared_words_read,
        &Counts::shared_words_written, &Counts::read_conflicts, &Counts::write_conflicts}) {
    total.*count += launch.*count = std::llround(static_cast<double>(launch.*count) * scale);
  }
  for (auto& [line, conflicts] : launch.conflicts_by_line) {
    total.conflicts_by_line[line] += conflicts =
        std::llround(static_cast<double>(conflicts) * scale);
  }
  total.launches += launch.launches = 1;
  if (machine.settings.counts_traffic) total.by_launch.push_back(std::move(launch));
}

}  // namespace

void reseed() { random_state = machine.settings.seed; }

unsigned random_below(std::size_t bound) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (random_state >> 32) * bound >> 32;
}

void run(const cuda::Launch& launch) {
  current_launch = &launch;
  registers.blocks = static_cast<int>(launch.blocks);
  registers.arena = reinterpret_cast<void*>(machine.arena);  // NOLINT(performance-no-int-to-ptr)
  const int step = machine.settings.one_block_in;
  std::vector<int> order((launch.blocks - 1) / step + 1);
  arrange(order, order.size());
  for (int& index : order) index = index * step + (registers.blocks - 1) % step;

  Counts total = std::exchange(machine.counts, {});
  registers.fmas = 0;
  run_blocks(order);
  machine.counts.fmas = registers.fmas;
  add_launch(total, std::move(machine.counts),
             static_cast<double>(launch.blocks) / static_cast<double>(order.size()));
  machine.counts = std::move(total);
}

void fault(Site site, const char* format, ...) {
  const int used = std::snprintf(report.data(), report.size(),
                                 "block %d, thread %d, line %d: ", machine.block->index,
                                 machine.thread->index, site);
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(report.data() + used, report.size() - used, format, arguments);
  va_end(arguments);
  machine.thread->fiber->switch_to(host);
  std::abort();
}

void meet_block(Site site) {
  Block& block = *machine.block;
  if (arrives_last(block.barrier, current_launch->threads, site, "barrier")) {
    for (int warp = 0; machine.settings.counts_traffic && warp < std::ssize(block.warps); ++warp) {
      block.traffic.finish_warp(warp, machine.counts);
    }
    pass_barrier(block);
  }
  give_way(*machine.thread->fiber);
}

void meet_warp(Site site, bool orders_memory) {
  if (arrives_last(warp().meeting, kWarp, site, "warp instruction")) {
    Block& block = *machine.block;
    const int index = machine.thread->index / kWarp;
    if (machine.settings.counts_traffic) block.traffic.finish_warp(index, machine.counts);
    if (orders_memory) warp().time = machine.time += kTick;
    // On top, so that one warp runs as far ahead of the others as it can.
    block.ready.insert(block.ready.end(), block.warp_order[index], block.warp_order[index] + kWarp);
  }
  give_way(*machine.thread->fiber);
}

void spin(const int* flag, int least) {
  while (*flag < least) {
    machine.block->spinning.push_back({machine.thread, flag, least});
    give_way(*machine.thread->fiber);
  }
}

void let_other_blocks_run() {
  if (machine.settings.order != Order::shuffled) return;
  machine.block->ready.push_back(machine.thread);
  machine.thread->fiber->switch_to(host);
}

}  // namespace ridge::emulator
