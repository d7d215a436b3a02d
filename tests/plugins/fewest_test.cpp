#include <gtest/gtest.h>

#include <random>

#include "tests/support/test_node.h"

namespace qrmd {
namespace {

// Nodes, the distances among them, L3s and cores.
using Spread = std::array<std::size_t, 4>;

Spread spread_of(const Topology& topology, const CpuSet& cpus) {
  CpuSet caches;
  CpuSet cores;
  for (const CpuId cpu : cpus) {
    caches.insert(topology.cache(cpu).front());
    cores.insert(topology.siblings(cpu).front());
  }
  const NodeSet nodes = topology.nodes_of(cpus);
  return {nodes.size(), static_cast<std::size_t>(topology.span(nodes)), caches.size(),
          cores.size()};
}

// For each number of CPUs, the least spread of any subset of that size.
std::vector<Spread> search_every_subset(const Topology& topology, const CpuSet& free) {
  const std::vector<CpuId> ids(free.begin(), free.end());
  std::vector<Spread> least(ids.size() + 1, Spread{99});
  for (unsigned subset = 1; subset < 1U << ids.size(); ++subset) {
    CpuSet cpus;
    for (std::size_t bit = 0; bit < ids.size(); ++bit) {
      if ((subset >> bit & 1U) != 0) cpus.insert(ids[bit]);
    }
    least[cpus.size()] = std::min(least[cpus.size()], spread_of(topology, cpus));
  }
  return least;
}

TEST(Placement, IsAsTightAsAnExhaustiveSearchFinds) {
  std::mt19937 random{1};
  for (const auto* shape :
       {"pack:2 numa:2(memory=8GiB) l3:2 core:1 pu:2",
        "pack:2 numa:1(memory=8GiB) l3:3 core:2 pu:2",
        "pack:2 l3:1 numa:2(memory=8GiB) core:2 pu:2",
        "pack:1 numa:3(memory=8GiB) l3:2 core:3 pu:1", "numa:1(memory=8GiB) l3:4 core:3 pu:2"}) {
    for (int round = 0; round < 12; ++round) {
      TestNode node{shape};
      const Topology& topology = node.snapshot.topology();
      std::vector<CpuId> ids(topology.cpus().begin(), topology.cpus().end());
      std::ranges::shuffle(ids, random);
      CpuSet taken;
      for (const CpuId cpu : std::span{ids}.subspan(11)) taken.insert(cpu);
      node.occupy(to_string(taken));

      const auto least = search_every_subset(topology, topology.cpus() - taken);
      for (std::size_t count = 1; count < least.size(); ++count) {
        const auto cpus =
            cpu_list(node.place(pod("app", guaranteed(), static_cast<double>(count))));
        EXPECT_EQ(spread_of(topology, cpus), least[count])
            << shape << " without " << taken << ": " << cpus;
        node.remove("app");
      }
    }
  }
}

}  // namespace
}  // namespace qrmd
