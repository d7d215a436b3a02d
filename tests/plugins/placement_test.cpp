#include <gmock/gmock.h>

#include "tests/support/test_node.h"

// Dedicated CPUs under joint admission.

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Rules using_cores(CoreUse use) { return with(dedicated(), &Rules::core_use, use); }
Rules under(TopologyPolicy policy) { return with(guaranteed(), &Rules::topology_policy, policy); }

TEST(Placement, FillsPartlyTakenCoresAndL3sFirst) {
  TestNode node{four_l3s};
  node.occupy("12");
  EXPECT_EQ(node.place(pod("a", guaranteed(), 1)), "13");
  EXPECT_EQ(node.place(pod("b", guaranteed(), 2)), "14-15");
  EXPECT_EQ(node.place(pod("c", guaranteed(), 4)), "8-11");
  EXPECT_EQ(node.mems("c"), "1");
}

TEST(Placement, PutsNodesBeforeL3sAndL3sBeforeCores) {
  TestNode node{four_l3s};
  node.occupy("0,2,4-5,8-9,12-13");
  EXPECT_EQ(node.place(pod("two", guaranteed(), 2)), "6-7");
  node.occupy("10,14");
  EXPECT_EQ(node.place(pod("loose", guaranteed(), 2)), "1,3");
}

TEST(Placement, TakesTheNearestNodesWhenOneIsNotEnough) {
  TestNode node{"pack:2 numa:2(memory=8GiB) core:4 pu:1"};
  node.occupy("0-3");
  EXPECT_EQ(node.place(pod("wide", guaranteed(), 6)), "8-13");
  EXPECT_EQ(node.mems("wide"), "2-3");
}

TEST(Placement, GoesWhereTheMemoryFitsToo) {
  TestNode node{four_l3s};
  node.place(pod("fat", guaranteed(), 1, gib(7)));
  EXPECT_EQ(node.place(pod("next", guaranteed(), 1, gib(2))), "8");
  EXPECT_EQ(node.place(pod("wide", guaranteed(), 2, gib(7))), "2-3");
  EXPECT_EQ(node.mems("wide"), "0-1");
}

TEST(Placement, GrantsBothResourcesOrNeither) {
  TestNode node{four_l3s};
  EXPECT_THAT(node.place(pod("fat", guaranteed(), 2, gib(17))), StartsWith("memory: "));
  EXPECT_EQ(node.snapshot.pods().size(), 0);
  EXPECT_EQ(free_cpus(node.snapshot).size(), 16);
}

TEST(GuaranteedPod, SharesCpusInContainersWithAFraction) {
  TestNode node{four_l3s, "0"};
  node.apply(pod("app", guaranteed(), {container("main", 4), container("log", 0.5)}));
  EXPECT_EQ(node.cpus("app"), "4-7");
  EXPECT_EQ(node.cpus("app", "log") + " " + node.mems("app", "log"), "1-3,8-15 0-1");
}

TEST(GuaranteedPod, ReusesItsInitContainersCpusAndFreesTheRest) {
  TestNode node{"numa:1(memory=8GiB) core:5 pu:1", "0"};
  ASSERT_EQ(
      node.apply(pod("app", guaranteed(),
                     {container("setup", 4, gib(8), Role::init), container("main", 2, gib(6))})),
      "ok");
  EXPECT_EQ(node.cpus("app", "setup"), "1-4");
  EXPECT_EQ(node.cpus("app"), "1-2");
  node.apply(Finish{{{"app"}, "setup"}});
  EXPECT_EQ(node.cpus("app"), "1-2");
  EXPECT_EQ(free_cpus(node.snapshot), cpu_list("3-4"));
  EXPECT_EQ(ordinary(free_memory(node.snapshot, NumaId{0})), gib(2));
}

TEST(GuaranteedPod, KeepsARestartableSidecarApart) {
  TestNode node{four_l3s};
  node.apply(pod("app", guaranteed(),
                 {container("proxy", 2, gib(1), Role::restartable_init), container("main", 4)}));
  EXPECT_EQ((node.cpu_set("app") | node.cpu_set("app", "proxy")).size(), 6);
}

TEST(TopologyScope, PodKeepsAllContainersOnOneNode) {
  const std::vector containers{container("a", 3), container("b", 3)};
  for (const auto& [scope, mems] :
       {std::pair{TopologyScope::container, "0 1"}, std::pair{TopologyScope::pod, "1 1"}}) {
    TestNode node{four_l3s};
    node.occupy("0-4");
    node.apply(pod("app", with(guaranteed(), &Rules::topology_scope, scope), containers));
    EXPECT_EQ(node.mems("app", "a") + " " + node.mems("app", "b"), mems);
  }
}

TEST(TopologyScope, PodLeavesRoomForItsOwnSharedContainer) {
  TestNode node{"pack:2 numa:1(memory=8GiB) core:4 pu:1"};
  node.allocate(pod("svc", bound_shared(), 1), "1");
  const auto rules = with(guaranteed(), &Rules::topology_scope, TopologyScope::pod);
  ASSERT_EQ(node.apply(pod("app", rules, {container("main", 2), container("log", 2.5)})), "ok");
  EXPECT_EQ(node.cpus("app") + " " + node.mems("app"), "4-5 1");
}

TEST(TopologyScope, PodAlignsEachContainerWithinItsNodes) {
  TestNode node{sixteen_cpus};
  node.apply(pod("app", with(guaranteed(), &Rules::topology_scope, TopologyScope::pod),
                 {container("a", 1, gib(7)), container("b", 1, gib(7))}));
  EXPECT_EQ(node.cpus("app", "b") + " " + node.mems("app", "b"), "2 1");
}

TEST(SystemCpus, StayOutOfPoolsAndAreTheLastResortOfReclaimedPods) {
  TestNode node{sixteen_cpus, {.system_cpus = cpu_list("0")}};
  node.apply(pod("job", reclaimed(), 1));
  node.apply(pod("all", guaranteed(), 15));
  EXPECT_EQ(node.cpus("job"), "0");
  TestNode loose{sixteen_cpus,
                 {.reserved_cpus = cpu_list("0-1"),
                  .strict_cpu_reservation = false,
                  .system_cpus = cpu_list("0")}};
  EXPECT_EQ(loose.place(pod("web", shared(), 1)), "1-15");
}

TEST(TopologyPolicy, DecidesWhatMaySpanNodes) {
  struct Case {
    TopologyPolicy policy;
    bool admits_fragments;
    bool admits_large;
  };
  for (const auto [policy, fragments, large] :
       {Case{TopologyPolicy::none, true, true}, Case{TopologyPolicy::best_effort, true, true},
        Case{TopologyPolicy::restricted, false, true},
        Case{TopologyPolicy::single_numa_node, false, false}}) {
    TestNode node{four_l3s};
    node.occupy("0-2,8-10");
    const auto verdict = [](bool admits) { return StartsWith(admits ? "ok" : "alignment: "); };
    EXPECT_THAT(node.apply(pod("six", under(policy), 6)), verdict(fragments)) << policy;
    node.remove("six");
    EXPECT_THAT(node.apply(pod("ten", under(policy), 10)), verdict(large)) << policy;
  }
}

TEST(Hints, AreNotSwayedByL3s) {
  TestNode node{four_l3s};
  node.occupy("0-1,4-5");
  EXPECT_EQ(node.hints(Resource::cpu, pod("app", guaranteed(), 4)), "0* 1* 0-1");
}

TEST(Hints, ThatDoNotFitAreWidened) {
  TestNode node{four_l3s};
  ASSERT_EQ(node.allocate(pod("app", guaranteed(), 10), "1"), "ok");
  EXPECT_EQ(node.mems("app"), "0-1");
}

TEST(CoreUse, WholeCoresOnlyRefusesLooseThreads) {
  TestNode node{"numa:1(memory=8GiB) core:4 pu:2", "0,2"};
  const auto rules = using_cores(CoreUse::whole_only);
  EXPECT_THAT(node.place(pod("odd", rules, 3)), HasSubstr("in whole cores of 2 threads"));
  EXPECT_THAT(node.place(pod("six", rules, 6)), HasSubstr("node 0 can give 4"));
  EXPECT_EQ(node.place(pod("four", rules, 4)), "4-7");
  EXPECT_EQ(node.place(pod("loose", using_cores(CoreUse::whole_preferred), 2)), "1,3");
}

TEST(CoreUse, SpreadTakesOneThreadOfEachCore) {
  TestNode node{"numa:1(memory=8GiB) core:4 pu:2"};
  EXPECT_THAT(node.place(pod("a", using_cores(CoreUse::spread_only), 5)), HasSubstr("can give 4"));
  EXPECT_EQ(node.place(pod("a", using_cores(CoreUse::spread_preferred), 5)), "0-2,4,6");
  node.remove("a");
  EXPECT_EQ(node.place(pod("a", using_cores(CoreUse::spread_only), 2)), "0,2");
  EXPECT_EQ(node.place(pod("b", using_cores(CoreUse::spread_only), 2)), "4,6");
}

TEST(EvenNodes, UsesTheFewestNodesThatCanEachGiveAShare) {
  TestNode node{"pack:3 numa:1(memory=8GiB) core:8 pu:1"};
  const auto even = with(guaranteed(), &Rules::even_nodes, Strength::preferred);
  EXPECT_EQ(node.place(pod("app", even, 11)), "0-5,8-12");
  node.remove("app");
  node.occupy("8-11,16-19");
  EXPECT_EQ(node.place(pod("app", even, 12)), "0-3,12-15,20-23");
  node.remove("app");
  EXPECT_EQ(cpu_list(node.place(pod("app", even, 15))).size(), 15);
}

TEST(AlignBySocket, LetsRestrictedAdmitWithinOneSocket) {
  TestNode node{"pack:2 numa:2(memory=8GiB) core:4 pu:1"};
  node.occupy("0-1,4-5,8-9,12-13");
  const auto strict = under(TopologyPolicy::restricted);
  EXPECT_THAT(node.place(pod("app", strict, 4)), StartsWith("alignment: "));
  EXPECT_EQ(node.place(pod("app", with(strict, &Rules::fewest_sockets, Strength::preferred), 4)),
            "2-3,6-7");
}

TEST(ReservedCpus, JoinTheSharedPoolOnlyWhenNotStrict) {
  TestNode node{four_l3s, {.reserved_cpus = cpu_list("0-1"), .strict_cpu_reservation = false}};
  EXPECT_EQ(node.place(pod("web", shared(), 1)), "0-15");
  EXPECT_EQ(node.place(pod("all", guaranteed(), 14)), "2-15");
  EXPECT_EQ(node.cpus("web"), "0-1");
}

TEST(Apart, AvoidsCoresAndNodesOfLikeMindedPodsWhileItCan) {
  TestNode node{"pack:2 numa:1(memory=8GiB) core:2 pu:2"};
  const auto by_node = with(dedicated(), &Rules::apart, Apart::node);
  EXPECT_EQ(node.place(pod("a", by_node, 2)), "0-1");
  EXPECT_EQ(node.place(pod("b", by_node, 2)), "4-5");
  const auto by_core = with(dedicated(), &Rules::apart, Apart::core);
  EXPECT_EQ(node.place(pod("c", by_core, 1)), "2");
  EXPECT_EQ(node.place(pod("d", by_core, 1)), "6");
  EXPECT_EQ(node.place(pod("e", by_core, 1)), "3");
}

TEST(SchedulersCpuset, IsCheckedAgainstTheLedger) {
  TestNode node{four_l3s, "0"};
  const auto on = [](const char* list) { return with(dedicated(), &Rules::cpus, cpu_list(list)); };
  EXPECT_EQ(node.place(pod("a", on("6-9"), 4)), "6-9");
  EXPECT_EQ(node.mems("a"), "0-1");
  EXPECT_THAT(node.place(pod("b", on("9-10"), 2)), HasSubstr("CPUs 9 belong to other pods"));
  EXPECT_THAT(node.place(pod("b", on("0-1"), 2)), HasSubstr("CPUs 0 are reserved or absent"));
  EXPECT_THAT(node.place(pod("b", on("99"), 1)), HasSubstr("reserved or absent"));
  EXPECT_THAT(node.place(pod("b", on("10-15"), 1)), HasSubstr("requests only 1"));
}

TEST(LendingPod, LetsReclaimedPodsOntoItsCpus) {
  TestNode node{four_l3s};
  node.place(pod("lends", with(dedicated(), &Rules::lends_cpus, true), 4));
  node.place(pod("keeps", dedicated(), 4));
  EXPECT_EQ(node.place(pod("job", reclaimed(), 1)), "0-3,8-15");
  EXPECT_EQ(node.place(pod("web", shared(), 1)), "8-15");
}

TEST(MaxRefCount, FillsTheNode) {
  TestNode node{"numa:1(memory=8GiB) core:16 pu:2", {.max_ref_count = 2}};
  const auto spread = using_cores(CoreUse::spread_preferred);
  const auto whole = using_cores(CoreUse::whole_preferred);
  EXPECT_EQ(node.place(pod("1", spread, 16)), "0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30");
  EXPECT_EQ(node.place(pod("2", whole, 16)), "0-15");
  EXPECT_EQ(node.place(pod("3", spread, 16)), "1,3,5,7,9,11,13,15,17,19,21,23,25,27,29,31");
  EXPECT_EQ(node.place(pod("4", whole, 16)), "16-31");
  EXPECT_THAT(node.place(pod("5", whole, 1)), StartsWith("cpu: "));
}

TEST(MaxRefCount, TakesTheLeastUsedCpusFirst) {
  TestNode node{"numa:1(memory=8GiB) core:4 pu:2", {.max_ref_count = 2}};
  const auto whole = using_cores(CoreUse::whole_preferred);
  EXPECT_EQ(node.place(pod("1", whole, 4)), "0-3");
  EXPECT_EQ(node.place(pod("2", whole, 5)), "0,4-7");
  EXPECT_EQ(node.place(pod("3", whole, 4)), "2-5");

  TestNode wide{four_l3s, {.max_ref_count = 2}};
  for (const auto* name : {"a", "b", "c", "d"}) wide.place(pod(name, guaranteed(), 4));
  EXPECT_TRUE(wide.snapshot.tally().owners.at_least(2).empty());
}

TEST(MaxRefCount, UsesUpIdleCpusBeforeItSharesAny) {
  TestNode node{"numa:1(memory=8GiB) l3:2 core:2 pu:2", {.max_ref_count = 2}};
  EXPECT_EQ(node.place(pod("a", guaranteed(), 6)), "0-5");
  EXPECT_EQ(node.place(pod("b", guaranteed(), 4)), "4-7");
  EXPECT_EQ(node.place(pod("c", guaranteed(), 6)), "0-3,6-7");
}

TEST(MaxRefCount, NeverGivesOnePodACpuTwice) {
  TestNode node{"numa:1(memory=8GiB) core:4 pu:1", {.max_ref_count = 2}};
  EXPECT_THAT(node.apply(pod("app", guaranteed(), {container("a", 3), container("b", 2)})),
              StartsWith("cpu: container \"b\""));
}

}  // namespace
}  // namespace qrmd
