#include "cpu/machine/machine.h"

#include <pthread.h>

#include <climits>
#include <tuple>

namespace ridge::cpu {
namespace {

constinit Topology topology;
constinit pthread_once_t topology_is_found =
    PTHREAD_ONCE_INIT;  // Unlike a lock, it outlives a fork.

// Splits off what comes before the first of `separators`.
std::string_view next_word(std::string_view& text, std::string_view separators) {
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return trimmed(word);
}

// Calls visit(cpu) for each in a file such as "0-3,8".
template <class Visit>
void for_each_listed(const char* root, const char* pattern, int number, Visit visit) {
  char name[64], path[PATH_MAX], buffer[2048];
  std::snprintf(name, sizeof name, pattern, number);
  std::snprintf(path, sizeof path, "%s/%s", root, name);
  for (std::string_view list = trimmed(read_file(path, buffer)); !list.empty();) {
    std::string_view range = next_word(list, ",");
    const long first = positive_number(next_word(range, "-"));
    for (long cpu = first; cpu <= std::max(first, positive_number(range)); ++cpu) visit(cpu);
  }
}

}  // namespace

std::optional<Machine> described(Machine machine, std::string_view text) {
  while (!text.empty()) {
    std::string_view value = next_word(text, ",");
    const std::string_view key = next_word(value, "=");
    if (key.empty() && value.empty()) continue;
    value = trimmed(value);
    const auto is = [&](const char* name) { return equal_in_any_case(key, name); };
    const std::size_t unit = std::min(value.find_first_of("kKmM"), value.size());
    const Index count = positive_number(value), size = positive_number(value.substr(0, unit));
    if (const auto isa = isa_named(value); is("isa") && isa) {
      machine.isa = *isa;
    } else if (is("dots") && equal_in_any_case(value, "off")) {
      machine.hides_dots = true;
    } else if (is("l2") && size > 0 && size <= INT_MAX && unit + 1 >= value.size()) {
      machine.l2 = size << (unit == value.size() ? 0 : (value[unit] | ' ') == 'k' ? 10 : 20);
    } else if ((is("cores") || is("domains") || is("nodes")) && count > 0 &&
               count <= kMostThreads) {
      (is("cores") ? machine.cores : is("nodes") ? machine.nodes : machine.domains) = count;
    } else {
      return {};
    }
  }
  machine.domains = std::min(std::max(machine.domains, machine.nodes), machine.cores);
  machine.nodes = std::min(machine.nodes, machine.domains);
  return machine;
}

void Topology::read(const char* root) {
  is_real = true;
  count = 0;
  for (int cpu = 0; cpu < 8 * int{sizeof allowed} && count < kMostThreads; ++cpu) {
    if (!CPU_ISSET_S(cpu, sizeof allowed, allowed.sets)) continue;
    // A group goes by its first CPU that we may use.
    const auto first_in = [&](const char* pattern, long otherwise) {
      long first = -1;
      for_each_listed(root, pattern, cpu, [&](long other) {
        if (first < 0 && CPU_ISSET_S(other, sizeof allowed, allowed.sets)) first = other;
      });
      return static_cast<std::uint16_t>(first < 0 ? otherwise : first);
    };
    cores[count++] = {0, first_in("cpu/cpu%d/cache/index3/shared_cpu_list", 0),
                      static_cast<std::uint16_t>(cpu),
                      first_in("cpu/cpu%d/topology/thread_siblings_list", cpu) != cpu};
  }
  count = std::max(count, 1);
  const std::span<Core> all(cores.data(), count);
  for_each_listed(root, "node/online", 0, [&](long node) {
    for_each_listed(root, "node/node%d/cpulist", static_cast<int>(node), [&](long cpu) {
      const auto core = std::ranges::lower_bound(all, cpu, {}, &Core::cpu);
      if (core != all.end() && core->cpu == cpu) core->node = node;
    });
  });
  std::ranges::sort(all, {},
                    [](Core core) { return std::tuple(core.node, core.domain, core.cpu); });
  Core last = all[0], numbers{};
  for (Core& core : all) {
    numbers.node += core.node != last.node;
    numbers.domain += core.node != last.node || core.domain != last.domain;
    last = core;
    core.node = numbers.node;
    core.domain = numbers.domain;
  }
}

void Topology::imitate(const Machine& machine) {
  is_real = false;
  count = machine.cores;
  for (int i = 0; i < count; ++i) {
    const auto domain = static_cast<std::uint16_t>(i * machine.domains / count);
    cores[i] = {static_cast<std::uint16_t>(domain * machine.nodes / machine.domains), domain};
  }
}

Machine this_processor() {
  // The cores are 0 unless they are described.
  const Machine found{chosen_isa().value, std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L), 0};
  const auto wanted = described(found, environment("RIDGEBLAS_MACHINE"));
  if (wanted && wanted->isa == found.isa) return *wanted;
  static std::atomic_flag warned;
  warn_ignored(warned, "RIDGEBLAS_MACHINE",
               "some of l2=512k, cores=64, domains=8, nodes=2 and dots=off");
  return found;
}

const Topology& this_topology() {
  pthread_once(&topology_is_found, [] {
    topology.allowed = process_cpus();
    const Machine machine = this_processor();
    machine.cores > 0 ? topology.imitate(machine) : topology.read("/sys/devices/system");
  });
  return topology;
}

void forget_topology() { topology_is_found = PTHREAD_ONCE_INIT; }

Machine this_machine() {
  const Topology& found = this_topology();
  const Machine processor = this_processor();
  return {processor.isa, processor.l2, found.count, found.domains(),
          found.cores[found.count - 1].node + 1};
}

}  // namespace ridge::cpu
