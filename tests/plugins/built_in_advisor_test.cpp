#include <gtest/gtest.h>

#include "plugins/advisor/built_in.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;

constexpr NumaId node0{0};
constexpr NumaId node1{1};

// Nodes {0-3} and {4-7} of 10 GiB, idle and free until a test says otherwise. CPU 0 is reserved.
class BuiltInAdvisor : public testing::Test {
 protected:
  BuiltInAdvisor() {
    busy("0-7", 0);
    for (const NumaId id : {node0, node1}) sample.memory[id] = {gib(10), gib(10), {}};
  }

  void busy(std::string_view cpus, std::int64_t millis) {
    for (const CpuId cpu : cpu_list(cpus)) (*sample.busy)[cpu] = MilliCpu{millis};
  }

  void admit(Rules rules, const CpuGrant& cpu, const MemoryGrant& memory) {
    snapshot.put({.intent = {.uid = {"pod"}, .rules = std::move(rules)},
                  .admitted = sample.at,
                  .cpu = {cpu},
                  .memory = {memory}});
  }

  void advise(int rounds = 30) {
    for (int round = 0; round < rounds; ++round) {
      const auto memory = advise_memory(snapshot, sample, 0.1);
      const auto cpu = advise_cpu(snapshot, sample, 0.1).value();
      snapshot.measured.edit() = {cpu.headroom, memory.headroom, memory.obtainable};
    }
  }

  std::int64_t cpu(NumaId id) const { return snapshot.measured->cpu_headroom->at(id).value; }
  Bytes memory(NumaId id) const { return snapshot.measured->memory_headroom->at(id); }

  Snapshot snapshot{
      make_machine("numa:2(memory=10GiB) core:4 pu:1", {.reserved_cpus = cpu_list("0")})};
  Sample sample{.at = Time{1000h}, .busy = std::map<CpuId, MilliCpu>{}};
};

TEST_F(BuiltInAdvisor, LendsAnIdleMachineLessTheMarginAndTheReservedCpus) {
  busy("0", 1000);
  advise();
  EXPECT_EQ(cpu(node0), 2700);
  EXPECT_EQ(cpu(node1), 3600);
  EXPECT_EQ(memory(node0), gib(9));
}

TEST_F(BuiltInAdvisor, ShrinksAtOnceAndGrowsSlowly) {
  advise();
  busy("4-7", 800);
  sample.memory[node1].free = gib(2);
  advise(1);
  EXPECT_EQ(cpu(node1), 400);
  EXPECT_EQ(memory(node1), gib(1));

  busy("4-7", 0);
  sample.memory[node1].free = gib(10);
  advise(1);
  EXPECT_EQ(cpu(node1), 1200);
  EXPECT_EQ(memory(node1), gib(3));
  EXPECT_EQ(snapshot.measured->obtainable_memory->at(node1), gib(10));
  advise();
  EXPECT_EQ(cpu(node1), 3600);
}

TEST_F(BuiltInAdvisor, AFullNodeHasNoHeadroomRatherThanLessThanNone) {
  busy("0-7", 1000);
  sample.memory[node0].free = mib(1);
  advise(1);
  EXPECT_EQ(cpu(node0), 0);
  EXPECT_EQ(memory(node0), Bytes{});
}

TEST_F(BuiltInAdvisor, ReclaimedPodsAndCleanCacheTakeNoHeadroom) {
  busy("4-7", 1000);
  sample.memory[node1] = {.total = gib(10), .free = gib(1), .reclaimable = gib(4)};
  sample.reclaimed[{"job"}] = {.cpu = {{node1, whole_cpus(3)}}, .memory = {{node1, gib(2)}}};
  advise();
  EXPECT_EQ(cpu(node1), 2600);
  EXPECT_EQ(memory(node1), gib(6));
  EXPECT_EQ(snapshot.measured->obtainable_memory->at(node1), gib(7));
}

TEST_F(BuiltInAdvisor, AnExclusivePodsIdleNodeIsNotLent) {
  admit({.qos = QosClass::dedicated, .binding = Binding::exclusive},
        {.qos = QosClass::dedicated, .nodes = {node1}, .cpus = cpu_list("4-7")},
        {.qos = QosClass::dedicated, .nodes = {node1}});
  sample.at += warm_up;
  advise();
  EXPECT_EQ(cpu(node1), 0);
  EXPECT_EQ(memory(node1), Bytes{});
  EXPECT_EQ(cpu(node0), 2700);
}

TEST_F(BuiltInAdvisor, ANewPodCountsAtItsRequestUntilItHasBeenMeasured) {
  snapshot.pools.edit().shared[{"share", node1}].cpus = cpu_list("4-7");
  admit({.binding = Binding::node}, {.request = whole_cpus(2), .nodes = {node1}},
        {.request = {{ordinary_pages, gib(4)}}, .nodes = {node1}});
  advise();
  EXPECT_EQ(cpu(node1), 1600);
  EXPECT_EQ(memory(node1), gib(5));
  EXPECT_EQ(memory(node0), gib(9));

  sample.at += warm_up;
  advise();
  EXPECT_EQ(cpu(node1), 3600);
  EXPECT_EQ(memory(node1), gib(9));
}

TEST_F(BuiltInAdvisor, SaysNothingOfCpusWithoutABaseline) {
  sample.busy.reset();
  EXPECT_FALSE(advise_cpu(snapshot, sample, 0.1));
  EXPECT_EQ(advise_memory(snapshot, sample, 0.1).obtainable->at(node0), gib(10));
}

}  // namespace
}  // namespace qrmd
