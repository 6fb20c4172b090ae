// Which workers a call takes, and who wakes whom.
#pragma once

#include <span>

#include "cpu/machine/machine.h"

namespace ridge::cpu {

/// Fills `members` after the first, which is the caller's core, with those that take(core) grants,
/// and returns how many there then are. It prefers whole cores, and then the caller's domain and
/// node. The members of a domain end up next to each other, and so get neighbouring cells.
template <class Take>
int choose_members(const Topology& topology, std::span<std::uint16_t> members, Take take) {
  const Topology::Core home = topology.cores[members[0]];
  const auto distance = [&](int core) {
    const Topology::Core other = topology.cores[core];
    return (other.domain != home.domain) + (other.node != home.node);
  };
  const int wanted = static_cast<int>(members.size());
  int size = 1;
  for (int tier = 0; tier < 6 && size < wanted; ++tier) {
    for (int core = 0; core < topology.count && size < wanted; ++core) {
      const bool is_due = 3 * topology.cores[core].is_sibling + distance(core) == tier;
      if (is_due && core != members[0] && take(core)) members[size++] = core;
    }
  }
  std::ranges::sort(members.subspan(1, size - 1), {},
                    [&](int core) { return std::pair(distance(core), core); });
  return size;
}

/// Calls wake(other) for those that member `rank` wakes. Each hands half of its members to another,
/// and keeps a domain's together, so that one call from outside reaches each domain.
template <class Wake>
void for_each_child(const Topology& topology, std::span<const std::uint16_t> members, int rank,
                    Wake wake) {
  const auto domain = [&](int i) { return topology.cores[members[i]].domain; };
  for (int begin = 0, end = static_cast<int>(members.size()); end - begin > 1;) {
    int middle = (begin + end) / 2;
    if (domain(begin) != domain(end - 1)) {
      const int step = domain(middle) == domain(begin) ? 1 : -1;
      while (domain(middle - 1) == domain(middle)) middle += step;
    }
    if (begin == rank) wake(middle);
    (rank < middle ? end : begin) = middle;
  }
}

}  // namespace ridge::cpu
