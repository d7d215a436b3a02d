#include <gmock/gmock.h>

#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

NumaNode numa(int id, const char* cpus, Bytes memory, std::vector<int> distances = {}) {
  return {
      static_cast<NumaId>(id), cpu_list(cpus), {{ordinary_pages, memory}}, std::move(distances)};
}

std::vector<CpuSet> groups(std::initializer_list<const char*> lists) {
  std::vector<CpuSet> sets;
  for (const auto* list : lists) sets.push_back(cpu_list(list));
  return sets;
}

TestNode node_of(Topology::Parts parts, Settings settings = {}) {
  return TestNode{must(Machine::make(Topology{std::move(parts)}, std::move(settings)))};
}

TEST(UnequalCores, AreWholeWhateverTheirSize) {
  const auto whole = with(guaranteed(), &Rules::core_use, CoreUse::whole_only);
  auto node = node_of({.nodes = {numa(0, "0-7", gib(8))}, .cores = groups({"0-1", "2-3"})},
                      {.reserved_cpus = cpu_list("0")});
  EXPECT_EQ(node.place(pod("three", whole, 3)), "2-4");
  EXPECT_EQ(node.place(pod("two", whole, 2)), "5-6");
  EXPECT_THAT(node.place(pod("late", whole, 2)), StartsWith("cpu: "));
}

TEST(SparseNodeIds, AreNotPositions) {
  auto node =
      node_of({.nodes = {numa(0, "0-1", gib(8), {10, 40, 20}), numa(8, "2-3", gib(8), {40, 10, 30}),
                         numa(72, "4-5", gib(8), {20, 30, 10})}});
  EXPECT_EQ(node.snapshot.topology().distance(NumaId{0}, NumaId{8}), 40);
  EXPECT_EQ(node.place(pod("app", guaranteed(), 4)), "0-1,4-5");
  EXPECT_EQ(node.mems("app"), "0,72");
}

TEST(Growth, PrefersItsSocketToANearerNodeOutside) {
  auto node = node_of(
      {.nodes = {numa(0, "0-1", gib(8), {10, 30, 20, 15}), numa(1, "2-3", gib(8), {30, 10, 20, 20}),
                 numa(2, "4-5", gib(8), {20, 20, 10, 30}),
                 numa(3, "6-7", gib(8), {15, 20, 30, 10})},
       .sockets = groups({"0-3", "4-7"})});
  EXPECT_EQ(node.place(pod("app", guaranteed(), 2)), "0-1");
  EXPECT_EQ(node.place(pod("app", guaranteed(), 4)), "0-3");
  EXPECT_EQ(node.place(pod("app", guaranteed(), 6)), "0-3,6-7");
}

TEST(NodesWithoutMemoryOrCpus, UseTheNearestAndOnlyOnRequest) {
  auto node =
      node_of({.nodes = {numa(0, "0-1", {}, {10, 20, 30}), numa(1, "2-3", gib(8), {20, 10, 15}),
                         numa(2, "", gib(64), {30, 15, 10})}});
  node.place(pod("web", shared(), 0.5));
  EXPECT_EQ(node.mems("web"), "1");
  ASSERT_EQ(node.allocate(pod("app", guaranteed(), 2), "0"), "ok");
  EXPECT_EQ(node.cpus("app") + " " + node.mems("app"), "0-1 1");
  node.remove("web");
  EXPECT_THAT(node.place(pod("fat", guaranteed(), 1, gib(20))), StartsWith("memory: "));
  EXPECT_EQ(node.place(pod("fat", with(dedicated(), &Rules::nodes, node_list("1-2")), 1, gib(20))),
            "2");
  EXPECT_EQ(node.mems("fat"), "1-2");
}

TEST(NodeThatLostItsCpus, HasNoHeadroomToGrowInto) {
  auto node = node_of({.nodes = {numa(0, "0-1", gib(8)), numa(1, "2-3", gib(8))}});
  node.apply(allocation(Resource::memory, pod("job", bound_reclaimed(), 1), node_list("1")));
  node.snapshot.set_machine(
      must(Machine::make(Topology{{.nodes = {numa(0, "0-1", gib(8)), numa(1, "", gib(8))}}}, {})));
  EXPECT_THAT(node.hints(Resource::memory, pod("job", bound_reclaimed(), 1, gib(2)), true),
              HasSubstr("only 0 of the headroom"));
}

TEST(ManyNodes, GetABoundedNumberOfHints) {
  TestNode node{"pack:32 numa:2(memory=8GiB) core:4 pu:1"};
  const auto hints = hints_for(node.policies, node.snapshot, Resource::cpu,
                               allocation(Resource::cpu, pod("app", guaranteed(), 8)).intent, {});
  EXPECT_LT(hints->size(), 300);
  EXPECT_EQ(node.place(pod("app", guaranteed(), 8)), "0-7");
  EXPECT_EQ(node.place(pod("huge", exclusive(), 1, gib(100))), "8-59");
}

TEST(HugePages, AreCountedOnEachNode) {
  auto with_pages = numa(1, "2-3", gib(8));
  with_pages.memory[mib(2)] = gib(4);
  auto node = node_of({.nodes = {numa(0, "0-1", gib(8)), with_pages}});
  const auto wanting = [](const char* name, Bytes pages) {
    auto admit = pod(name, bound_dedicated(), 1);
    admit.containers.front().requests.memory[mib(2)] = pages;
    return admit;
  };
  EXPECT_EQ(node.hints(Resource::memory, wanting("a", gib(3))), "1*");
  EXPECT_EQ(node.place(wanting("a", gib(3))), "2");
  EXPECT_THAT(node.place(wanting("b", gib(2))),
              HasSubstr("2Gi of 2Mi huge pages on one NUMA node, but node 1 can give 1Gi"));
  node.remove("a");
  EXPECT_EQ(node.place(wanting("b", gib(4))), "2");
}

TEST(MeasuredMemory, KeepsPodsOffANodeThatIsFullInFact) {
  TestNode node{"pack:2 numa:1(memory=8GiB) core:2 pu:1"};
  node.allocate(pod("old", bound_dedicated(), 1, gib(4)), "0");
  node.apply(MemoryAdvice{.from = Advisor::built_in,
                          .obtainable = {{{NumaId{0}, gib(1)}, {NumaId{1}, gib(7)}}}});
  EXPECT_EQ(node.hints(Resource::memory, pod("db", bound_dedicated(), 1, gib(2))), "1*");
  EXPECT_EQ(node.allocate(pod("old", bound_dedicated(), 1, gib(5)), "0", true), "ok");
}

}  // namespace
}  // namespace qrmd
