// The pool and the topology, linked in directly. TSan selects these tests by the word Threads.
#include <gtest/gtest.h>
#include <ridge/threads.h>

#include <cfenv>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "cpu/runtime/lease.h"
#include "cpu/runtime/placement.h"
#include "job/backend.h"

namespace ridge::cpu {
namespace {

[[maybe_unused]] const int kDescribed = setenv("RIDGEBLAS_MACHINE", "cores=8, domains=2", 1);
const Backend kEight = [] {
  Backend backend;
  backend.threads = 8;
  return backend;
}();

Topology imitating(const char* text) {
  Topology topology;
  topology.imitate(described({}, text).value_or(Machine{}));
  return topology;
}

std::vector<std::uint16_t> members_of(const Topology& topology, int caller, int wanted,
                                      int busy_below = 0) {
  std::vector<std::uint16_t> members(wanted, caller);
  members.resize(choose_members(topology, members, [&](int core) { return core >= busy_below; }));
  return members;
}

TEST(Machine, IsDescribedAsPeopleType) {
  const Machine machine =
      described({}, " ISA = AVX2 ,l2=2M, Cores=64 ,nodes=2,\r\n").value_or(Machine{});
  EXPECT_EQ(std::tuple(machine.isa, machine.l2, machine.cores, machine.domains, machine.nodes),
            std::tuple(Isa::avx2, 2 << 20, 64, 2, 2));
  for (const char* text : {"cores", "cores=0", "cores=1025", "l2=1kk", "isa=sve", "sockets=2"}) {
    EXPECT_FALSE(described({}, text)) << text;
  }
}

// Two nodes of two domains of two cores, whose second threads are numbered after all of the first.
TEST(Topology, IsReadFromTheKernelsFiles) {
  const auto root =
      std::filesystem::path(testing::TempDir()) / ("system" + std::to_string(getpid()));
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  };
  const auto both = [](int first, int last) {
    using std::to_string;
    return to_string(first) + "-" + to_string(last) + "," + to_string(first + 8) + "-" +
           to_string(last + 8);
  };
  Topology topology;
  for (int cpu = 0; cpu < 16; ++cpu) {
    const std::string folder = "cpu/cpu" + std::to_string(cpu);
    write(folder + "/cache/index3/shared_cpu_list", both(cpu & 6, (cpu & 6) + 1));
    write(folder + "/topology/thread_siblings_list", both(cpu % 8, cpu % 8));
    if (cpu != 2) CPU_SET_S(cpu, sizeof topology.allowed, topology.allowed.sets);
  }
  write("node/online", "0,3"), write("node/node0/cpulist", both(0, 3)),
      write("node/node3/cpulist", both(4, 7));
  topology.read(root.c_str());
  std::filesystem::remove_all(root);
  ASSERT_EQ(topology.count, 15);
  for (const Topology::Core& core : std::span(topology.cores.data(), 15)) {
    EXPECT_EQ(std::tuple(core.node, core.domain, core.is_sibling),
              std::tuple(core.cpu % 8 / 4, core.cpu % 8 / 2, core.cpu >= 8 && core.cpu != 10))
        << core.cpu;
  }
  // A whole core on another node comes before a second thread of the caller's.
  for (const int member : members_of(topology, 0, 8))
    EXPECT_FALSE(topology.cores[member].is_sibling);
}

TEST(Placement, FillsTheCallersDomainAndThenItsNode) {
  const Topology topology = imitating("cores=256, domains=32, nodes=4");
  for (const int member : members_of(topology, 72, 8)) EXPECT_EQ(topology.cores[member].domain, 9);
  for (const int member : members_of(topology, 72, 64)) EXPECT_EQ(topology.cores[member].node, 1);
  EXPECT_EQ(members_of(topology, 72, 256).size(), 256U);
  EXPECT_EQ(members_of(topology, 72, 256, 200).size(), 57U);
}

TEST(Placement, WakesEachMemberOnceByAShallowTreeThatEntersEachDomainOnce) {
  const Topology topology = imitating("cores=256, domains=32, nodes=4");
  for (const int size : {2, 3, 16, 61, 256}) {
    const std::vector<std::uint16_t> members = members_of(topology, 72, size);
    const auto domain = [&](int rank) { return topology.cores[members[rank]].domain; };
    std::vector<int> woken_at(size, -1), entries(32);
    woken_at[0] = 0;
    for (int rank = 0; rank < size; ++rank) {
      ASSERT_GE(woken_at[rank], 0) << rank << " of " << size;
      int time = woken_at[rank];
      for_each_child(topology, members, rank, [&](int child) {
        EXPECT_EQ(std::exchange(woken_at[child], ++time), -1);
        entries[domain(child)] += domain(child) != domain(rank);
      });
    }
    EXPECT_LE(std::ranges::max(woken_at), std::log2(size) + 2);
    EXPECT_LE(std::ranges::max(entries), 1);
  }
}

TEST(PoolThreads, DoEachCellOnce) {
  const Lease lease(kEight, 100);
  ASSERT_EQ(lease.size(), 8);
  for (const Index cells : {0, 1, 7, 8, 65, 5000}) {
    std::vector<int> done(cells);
    lease.run(cells, [&](Index cell, int) { ++done[cell]; });
    EXPECT_EQ(std::ranges::count(done, 1), cells);
  }
}

// With fixed cells, these would never end.
TEST(PoolThreads, ClaimTheCellsOfAMemberThatIsHeldUp) {
  const Lease lease(kEight, 2);
  for (const Index slow : {0, 8}) {
    std::latch others(15);
    lease.run(16, [&](Index cell, int) { cell == slow ? others.wait() : others.count_down(); });
    EXPECT_TRUE(others.try_wait());
  }
}

TEST(PoolThreads, AreSharedByTwoCallers) {
  const Lease first(kEight, 3);
  std::thread([] { EXPECT_EQ(Lease(kEight, 8).size(), 4); }).join();
  // Both go on at once, again and again.
  const auto call = [](const Lease& lease) {
    for (int turn = 0; turn < 200; ++turn) {
      std::atomic<int> sum = 0;
      lease.run(40, [&](Index cell, int) { sum += static_cast<int>(cell); });
      EXPECT_EQ(sum, 780);
    }
  };
  const std::jthread other([&] { call(Lease(kEight, 8)); });
  call(first);
}

TEST(PoolThreads, SplitIntoTwoLeasesThatRunSideBySide) {
  const Lease lease(kEight, 8);
  int sizes[2] = {};
  std::vector<int> done[2] = {std::vector<int>(50), std::vector<int>(50)};
  lease.split(3, [&](Index half) {
    const Lease part(kEight, 8);  // As any job would.
    sizes[half] = part.size();
    part.run(50, [&](Index cell, int member) { done[half][cell] += member < part.size(); });
  });
  EXPECT_EQ(std::pair(sizes[0], sizes[1]), std::pair(3, 5));
  EXPECT_EQ(std::ranges::count(done[0], 1) + std::ranges::count(done[1], 1), 100);
  int halves = 0;
  Lease(kEight, 1).split(1, [&](Index) { halves += Lease(kEight, 8).size(); });
  EXPECT_EQ(halves, 2);
}

thread_local bool is_hosts = false;

TEST(PoolThreads, AreTheHostsIfItLendsThem) {
  ridgeblas_lend_threads([](int count, void (*task)(void*, int), void* argument) {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i) {
      threads.emplace_back([=] {
        is_hosts = true;
        std::fesetround(FE_TONEAREST);
        task(argument, i);
        EXPECT_EQ(std::fegetround(), FE_TONEAREST);
        EXPECT_EQ(std::fetestexcept(FE_OVERFLOW), 0);
      });
    }
  });
  const auto cells_on_hosts_threads = [] {
    std::atomic<int> count = 0;
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(FE_UPWARD);
    Lease(kEight, 4).run(12, [&](Index, int) {
      count += is_hosts;
      EXPECT_EQ(std::fegetround(), FE_UPWARD);
      std::feraiseexcept(FE_OVERFLOW);
    });
    std::fesetround(FE_TONEAREST);
    EXPECT_NE(std::fetestexcept(FE_OVERFLOW), 0);
    return count.load();
  };
  EXPECT_EQ(cells_on_hosts_threads(), 12);
  ridgeblas_lend_threads(nullptr);
  EXPECT_EQ(cells_on_hosts_threads(), 0);
}

}  // namespace
}  // namespace ridge::cpu
