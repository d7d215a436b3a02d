#include <gmock/gmock.h>

#include "state/domains.h"
#include "tests/support/claims.h"
#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::HasSubstr;

TestNode node_with(std::string_view set_aside, std::string_view reserved = "") {
  return TestNode{four_l3s, {.reserved_cpus = cpu_list(reserved), .dra_cpus = cpu_list(set_aside)}};
}

std::string offered(const TestNode& node) { return cpus_for_claims(node.snapshot).list(); }

TEST(Dra, PoolsLeaveAClaimAndReturn) {
  auto node = node_with("8-15");
  EXPECT_EQ(node.place(pod("web", shared(), 1)), "0-15");
  EXPECT_EQ(node.place(pod("batch", reclaimed(), 1)), "0-15");
  EXPECT_EQ(node.place(pod("agent", system_pod(), 1)), "0-15");
  EXPECT_EQ(node.apply(preparation("l3", "a", cpu_list("12-15"), 4)), "ok");
  EXPECT_EQ(node.apply(preparation("two", "b", cpu_list("8-11"), 2)), "ok");
  EXPECT_EQ(node.cpus("web"), "0-7,10-11");
  EXPECT_EQ(node.cpus("batch"), "0-7,10-11");
  EXPECT_EQ(node.cpus("agent"), "0-11");
  EXPECT_EQ(offered(node), "8-15");
  for (const auto* uid : {"l3", "two", "two"}) EXPECT_EQ(node.apply(Unprepare{{uid}}), "ok");
  EXPECT_EQ(node.cpus("web"), "0-15");
}

TEST(Dra, PreparingChecksTheNodeAgain) {
  auto node = node_with("8-15");
  EXPECT_EQ(node.apply(preparation("one", "a", cpu_list("8-11"), 1)), "ok");
  EXPECT_EQ(node.apply(preparation("one", "a", cpu_list("8-11"), 1)), "ok");
  EXPECT_THAT(node.apply(preparation("l3", "b", cpu_list("8-11"), 4)),
              HasSubstr("4 CPUs of L3 domain 8, but only 3 are free"));
  EXPECT_THAT(node.apply(preparation("stray", "b", cpu_list("4-7"), 1)),
              HasSubstr("no longer set aside"));
  EXPECT_EQ(node.snapshot.claims().size(), 1);
  // The scheduler has allocated it afresh.
  EXPECT_EQ(node.apply(preparation("one", "c", cpu_list("12-15"), 2)), "ok");
  EXPECT_EQ(free_cpus(node.snapshot).list(), "0-11,14-15");
}

TEST(Dra, OtherExclusiveGrantsKeepOut) {
  auto node = node_with("4-11");
  EXPECT_THAT(node.place(pod("node", exclusive(), 1)), HasSubstr("set aside for DRA claims"));
  EXPECT_THAT(node.place(pod("named", with(dedicated(), &Rules::cpus, cpu_list("4")), 1)),
              HasSubstr("CPUs 4 are set aside"));
  EXPECT_EQ(node.place(pod("l3", claim(1), 4)), "0-3");
  EXPECT_THAT(node.place(pod("rest", dedicated(), 4)), HasSubstr("shared pods keep one other"));
  EXPECT_EQ(node.place(pod("most", dedicated(), 3)), "12-14");
  EXPECT_EQ(offered(node), "4-11");
}

TEST(Dra, APoolWithNoOtherCpuKeepsACore) {
  EXPECT_EQ(offered(node_with("0-15")), "2-15");
  EXPECT_EQ(offered(node_with("0-15", "8")), "0-7,10-15");
  EXPECT_EQ(offered(node_with("4-15", "0")), "4-15");
}

TEST(Dra, EarlierGrantsStayInANewlyListedDomain) {
  auto node = node_with("");
  node.occupy("4-5");
  EXPECT_EQ(node.allocate(pod("bound", bound_shared(), 1), "1"), "ok");
  EXPECT_TRUE(node.restart(four_l3s, {.dra_cpus = cpu_list("4-15")}).empty());
  EXPECT_EQ(node.cpus("4-5"), "4-5");
  EXPECT_EQ(offered(node), "6-7,10-15");
  node.remove("4-5");
  node.remove("bound");
  EXPECT_EQ(offered(node), "4-15");
}

TEST(Dra, AClaimReplacesItsContainersGrant) {
  for (const Rules& rules : {shared(), guaranteed(), bound_shared(), bound_dedicated()}) {
    auto node = node_with("8-15");
    EXPECT_EQ(node.apply(preparation("l3", "app", cpu_list("12-15"), 4)), "ok");
    EXPECT_EQ(node.apply(preparation("two", "app", cpu_list("8-11"), 2)), "ok");
    const Admit app = pod("app", rules, 6);
    EXPECT_EQ(node.apply(on_claims(app, {{"l3"}, {"two"}})), "ok");
    EXPECT_EQ(node.cpus("app"), "8-9,12-15");
    EXPECT_EQ(node.mems("app"), "1");
    EXPECT_EQ(free_cpus(node.snapshot).list(), "0-7,10-11");
    EXPECT_EQ(node.snapshot.tally().shared_cpu.owners, 0);

    EXPECT_EQ(node.apply(on_claims(pod("app", rules, 1, gib(3)), {})), "ok");
    EXPECT_EQ(node.cpus("app"), "8-9,12-15");
    EXPECT_EQ(free_memory(node.snapshot, NumaId{1}, ordinary_pages), gib(5));
  }
}

TEST(Dra, ThePodsOtherContainersArePlacedAsUsual) {
  for (const auto& [rules, expected] :
       {std::pair{shared(), "0-11"}, {guaranteed(), "0-1"}, {dedicated(), "0-1"}}) {
    auto node = node_with("8-15");
    EXPECT_EQ(node.apply(preparation("l3", "app", cpu_list("12-15"), 4)), "ok");
    Admit app = pod("app", rules, 4);
    app.pod.total.cpu = whole_cpus(6);
    const Place side{{app.pod, container("side", 2, gib(1), Role::sidecar)}};
    EXPECT_EQ(node.apply(on_claims(app, {{"l3"}})), "ok");
    EXPECT_EQ(node.apply(side), "ok");
    EXPECT_EQ(node.cpus("app"), "12-15");
    EXPECT_EQ(node.cpus("app", "side"), expected);
    EXPECT_EQ(node.find("app").cpu_grant("side")->request, whole_cpus(2));
    EXPECT_EQ(node.apply(Unprepare{{"l3"}}), "ok");
    EXPECT_EQ(node.find("app").container("main"), nullptr);
  }
}

TEST(Dra, OnlyATrueClaimantIsAdoptedOntoAClaim) {
  auto node = node_with("8-15");
  EXPECT_EQ(node.apply(preparation("l3", "app", cpu_list("12-15"), 4)), "ok");
  Adopt adopt;
  for (const auto* name : {"app", "other"}) {
    adopt.containers.push_back({on_claims(pod(name, shared(), 1), {{"l3"}}).intent});
  }
  EXPECT_EQ(node.apply(adopt), "ok");
  EXPECT_EQ(node.cpus("app"), "12-15");
  EXPECT_EQ(node.cpus("other"), "0-11");
}

TEST(Dra, AClaimServesOnlyThePodsThatItIsReservedFor) {
  auto node = node_with("8-15");
  EXPECT_EQ(node.apply(preparation("l3", "app", cpu_list("12-15"), 4)), "ok");
  const Admit other = pod("other", shared(), 1);
  EXPECT_THAT(node.apply(on_claims(other, {{"l3"}})), HasSubstr("not prepared for this pod"));
  EXPECT_THAT(node.apply(on_claims(other, {{"unknown"}})), HasSubstr("not prepared for this pod"));
  EXPECT_EQ(node.apply(preparation("l3", "other", cpu_list("12-15"), 4)), "ok");
  EXPECT_EQ(node.apply(on_claims(other, {{"l3"}})), "ok");
  EXPECT_EQ(node.cpus("other"), "12-15");
}

TEST(Dra, RecoveryKeepsAClaimUnlessItsCpusAreGone) {
  auto node = node_with("8-15");
  EXPECT_EQ(node.apply(preparation("l3", "app", cpu_list("12-15"), 4)), "ok");
  EXPECT_EQ(node.apply(on_claims(pod("app", shared(), 4), {{"l3"}})), "ok");
  EXPECT_TRUE(node.restart(four_l3s).empty());
  EXPECT_EQ(node.cpus("app"), "12-15");

  EXPECT_THAT(
      node.restart(four_l3s, {.reserved_cpus = cpu_list("15")}),
      testing::ElementsAre(R"(app: claim "l3" is dropped: CPUs 15 are now reserved or offline)"));
  EXPECT_TRUE(node.snapshot.tally() == Tally{node.snapshot.topology()});
}

TEST(Dra, RecoveryKeepsTheMemoryOfAnExclusivePodsClaimants) {
  auto node = node_with("8-15");
  EXPECT_EQ(node.apply(preparation("l3", "app", cpu_list("12-15"), 4)), "ok");
  for (const auto* name : {"first", "second"}) {
    EXPECT_EQ(node.apply(on_claims(pod("app", exclusive(), {container(name, 2)}), {{"l3"}})), "ok");
  }
  EXPECT_THAT(node.restart(four_l3s, node.snapshot.settings()), testing::IsEmpty());
  EXPECT_EQ(node.mems("app", "second"), "1");
}

TEST(Dra, DomainsAreNamedByTheirLowestCpu) {
  const Topology topology = must(Topology::load(four_l3s));
  EXPECT_EQ(parse_domains(topology, "12, 4"), cpu_list("4-7,12-15"));
  EXPECT_EQ(parse_domains(topology, "All"), topology.cpus());
  EXPECT_EQ(parse_domains(topology, ""), CpuSet{});
  for (const auto* bad : {"5", "4-7", "16", "every"}) {
    EXPECT_THAT(parse_domains(topology, bad).error(), HasSubstr("this machine has 0,4,8,12"));
  }
}

}  // namespace
}  // namespace qrmd
