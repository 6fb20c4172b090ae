#include "emulator/traffic.h"

#include <algorithm>

namespace ridge::emulator {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kBanks = 32;

// Leaves each value from `first` on once, and returns how many those are.
Index keep_distinct(std::vector<Address>& values, Index first) {
  if (!std::is_sorted(values.begin() + first, values.end())) {
    std::sort(values.begin() + first, values.end());
  }
  values.erase(std::unique(values.begin() + first, values.end()), values.end());
  return std::ssize(values) - first;
}

}  // namespace

void Traffic::note(int thread, int line, bool is_write, int bytes, Address address) {
  std::vector<Log>& logs = logs_[thread / 32];
  auto log = std::find_if(logs.begin(), logs.end(), [&](const Log& other) {
    return other.line == line && other.is_write == is_write && other.bytes == bytes;
  });
  if (log == logs.end()) log = logs.insert(log, Log{line, is_write, bytes});
  const std::size_t occurrence = log->made[thread % 32]++;
  if (occurrence == log->instructions.size()) log->instructions.emplace_back();
  log->instructions[occurrence][thread % 32] = address;
}

void Traffic::count_sectors(const Log& log, const Instruction& instruction, Counts& counts) {
  std::vector<Address>& sectors = sectors_[log.is_write];
  const Index before = std::ssize(sectors);
  for (const Address address : instruction) {
    if (address != 0 && address < kShared) sectors.push_back(address / kSectorBytes);
  }
  (log.is_write ? counts.sectors_written : counts.sectors_read) += keep_distinct(sectors, before);
}

// The banks serve 128 bytes a pass: a whole warp's words, half a warp's pairs, a quarter's quads.
// Accesses are aligned, so two of one size share all of their banks or none.
void Traffic::count_banks(const Log& log, const Instruction& instruction, Counts& counts) {
  const int words = std::max(log.bytes / 4, 1);
  for (int first = 0; first < 32; first += 32 / words) {
    std::array<std::array<Address, 32>, kBanks> wanted;
    std::array<int, kBanks> depth{};
    int passes = 1;
    for (int lane = first; lane < first + 32 / words; ++lane) {
      if (instruction[lane] < kShared) continue;
      (log.is_write ? counts.shared_words_written : counts.shared_words_read) += words;
      const Address word = instruction[lane] / 4;
      Address* const begin = wanted[word % kBanks].data();
      int& size = depth[word % kBanks];
      if (std::find(begin, begin + size, word) == begin + size) begin[size++] = word;
      passes = std::max(passes, size);
    }
    if (passes == 1) continue;
    (log.is_write ? counts.write_conflicts : counts.read_conflicts) += passes - 1;
    counts.conflicts_by_line[log.line] += passes - 1;
  }
}

void Traffic::finish_warp(int warp, Counts& counts) {
  for (Log& log : logs_[warp]) {
    if (log.instructions.empty()) continue;
    for (const Instruction& instruction : log.instructions) {
      count_sectors(log, instruction, counts);
      count_banks(log, instruction, counts);
    }
    log.instructions.clear();
    log.made = {};
  }
}

void Traffic::finish_block(Counts& counts) {
  for (int warp = 0; warp < std::ssize(logs_); ++warp) finish_warp(warp, counts);
  counts.block_sectors_read += keep_distinct(sectors_[0], 0);
  counts.block_sectors_written += keep_distinct(sectors_[1], 0);
  for (std::vector<Address>& sectors : sectors_) sectors.clear();
}

}  // namespace ridge::emulator
