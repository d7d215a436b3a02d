#include <gmock/gmock.h>

#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::HasSubstr;

Intent intent(const std::string& name, Rules rules, const Container& asking) {
  return {pod(name, std::move(rules), 0).pod, asking};
}

Running found(const std::string& name, Rules rules, double cpus, std::string_view cpuset = "",
              std::string_view mems = "") {
  return {intent(name, std::move(rules), container("main", cpus)), cpu_list(cpuset),
          node_list(mems)};
}

Adopt census(std::vector<Running> containers) {
  Adopt adopt{std::move(containers), std::vector<PodUid>{}};
  for (const Running& it : adopt.containers) adopt.census->push_back(it.intent.pod.uid);
  return adopt;
}

class Arrivals : public testing::Test {
 protected:
  std::string place(const std::string& name, Rules rules, const Container& asking) {
    const auto verdict = node.apply(Place{intent(name, std::move(rules), asking)});
    return verdict == "ok" ? node.cpus(name, asking.name) : verdict;
  }
  Standing standing(const std::string& name, std::string_view which = "main") const {
    return node.find(name).container(which)->standing;
  }

  TestNode node{sixteen_cpus, "0,8"};
};

TEST_F(Arrivals, OneContainerIsPlacedAsItsWholePodWouldBe) {
  TestNode whole{sixteen_cpus, "0,8"};
  int count = 0;
  for (const Rules& rules : {guaranteed(), bound_shared(), claim(1), bound_reclaimed(), shared()}) {
    const auto name = std::to_string(++count);
    const double cpus = rules.l3_domains > 0 ? 4 : 1;
    EXPECT_EQ(place(name, rules, container("main", cpus)), whole.place(pod(name, rules, cpus)));
    EXPECT_EQ(node.mems(name), whole.mems(name));
  }
}

TEST_F(Arrivals, WithoutItsMemoryAContainerGetsNoCpusEither) {
  EXPECT_EQ(place("plain", guaranteed(), container("main", 2, gib(64))), "1-7,9-15");
  EXPECT_EQ(standing("plain"), Standing::waiting);
  EXPECT_THAT(node.find("plain").container("main")->hindrance, HasSubstr("64Gi"));
  node.remove("plain");
  const Rules strict =
      with(guaranteed(), &Rules::topology_policy, TopologyPolicy::single_numa_node);
  EXPECT_THAT(place("strict", strict, container("main", 2, gib(12))), HasSubstr("alignment: "));
  EXPECT_EQ(node.snapshot.pods().size(), 0);
}

TEST_F(Arrivals, ASharedContainerIsNeverRefused) {
  node.occupy("1-7,9-15");
  EXPECT_EQ(place("web", shared(), container("main", 100, gib(100))), "0,8");
}

TEST_F(Arrivals, TheAppTakesOverFromItsInitContainerAndNotFromItsSidecar) {
  EXPECT_EQ(place("db", guaranteed(), container("proxy", 2, gib(1), Role::restartable_init)),
            "1,9");
  const CpuSet init =
      cpu_list(place("db", guaranteed(), container("setup", 4, gib(7), Role::init)));
  place("db", guaranteed(), container("proxy", 2, gib(1), Role::restartable_init));
  EXPECT_EQ(node.cpu_set("db", "setup"), init);
  EXPECT_TRUE(init.contains(cpu_list(place("db", guaranteed(), container("main", 2, gib(7))))));
  EXPECT_EQ(node.find("db").cpus().size(), 4);
}

TEST_F(Arrivals, AnAdvisedLimitEndsWithItsContainer) {
  place("db", guaranteed(), container("setup", 2, gib(1), Role::init));
  node.apply(MemoryAdvice{.limits = {{{{"db"}, "setup"}, gib(2)}}});
  EXPECT_EQ(node.find("db").memory_limits.size(), 1);
  place("db", guaranteed(), container("main", 2));
  EXPECT_TRUE(node.find("db").memory_limits.empty());
}

TEST_F(Arrivals, ADebuggingContainerLeavesARunningInitContainerItsCpus) {
  EXPECT_EQ(place("db", guaranteed(), container("setup", 2, gib(1), Role::init)), "1,9");
  EXPECT_EQ(place("db", guaranteed(), container("debugger", 0, {}, Role::sidecar)), "2-7,10-15");
  EXPECT_EQ(node.cpus("db", "setup"), "1,9");
}

TEST_F(Arrivals, InPodScopeTheFirstContainerGoesWhereAllWillFit) {
  Rules rules = with(guaranteed(), &Rules::topology_scope, TopologyScope::pod);
  rules.topology_policy = TopologyPolicy::single_numa_node;
  for (const auto* name : {"first", "second"}) {
    Intent asked = intent("db", rules, container(name, 2));
    asked.pod.total.cpu = whole_cpus(4);
    EXPECT_EQ(node.apply(Place{asked}), "ok");
  }
  EXPECT_EQ(node.find("db").nodes().size(), 1);
}

TEST_F(Arrivals, AdoptionKeepsEveryValidPinBeforeItPlacesTheRest) {
  EXPECT_EQ(node.apply(Adopt{
                {found("unpinned", guaranteed(), 2), found("kept", guaranteed(), 2, "1,2", "3"),
                 found("rival", guaranteed(), 1, "2"), found("reserved", dedicated(), 1, "0"),
                 found("node", exclusive(), 1, "4-5,12-13", "2"),
                 found("bound", bound_shared(), 1, "6,14", "3")}}),
            "ok");
  EXPECT_EQ(node.cpus("kept"), "1-2");
  EXPECT_EQ(node.mems("kept"), "3");
  EXPECT_EQ(node.cpus("node"), "4-5,12-13");
  EXPECT_EQ(node.mems("bound"), "3");
  EXPECT_EQ(node.snapshot.tally().owners.at_least(1).size(), 10);
  EXPECT_FALSE(serves_runtime(node.snapshot));
}

TEST_F(Arrivals, APinIsKeptThoughItsOwnMemoryFillsTheNode) {
  node.snapshot.measured.edit().obtainable_memory = {{NumaId{1}, Bytes{}}};
  node.apply(census({found("db", guaranteed(), 2, "2,10", "1")}));
  EXPECT_EQ(node.cpus("db") + " " + node.mems("db"), "2,10 1");
}

TEST_F(Arrivals, OnlyTheFirstCensusLeavesContainersUnpinned) {
  const auto old = found("old", guaranteed(), 2, "1-7,9-15");
  node.apply(census({old, found("gone", shared(), 1)}));
  node.apply(census({old, found("new", guaranteed(), 2)}));
  EXPECT_EQ(standing("old"), Standing::predating);
  EXPECT_EQ(node.cpus("old"), "2-7,10-15");
  EXPECT_EQ(node.cpus("new"), "1,9");
  EXPECT_EQ(node.snapshot.pods().size(), 2);
}

TEST_F(Arrivals, APodThatOwnsItsGrantMovesOnlyWhenItsLastOldContainerRestarts) {
  const Container side = container("side", 1, gib(1), Role::sidecar);
  node.apply(census({found("db", dedicated(), 1), {intent("db", dedicated(), side)}}));
  EXPECT_EQ(place("db", dedicated(), side), "1-7,9-15");
  EXPECT_EQ(standing("db", "side"), Standing::waiting);
  EXPECT_EQ(place("db", dedicated(), container("main", 1)), "1,9");
  EXPECT_EQ(node.cpus("db", "side"), "1,9");
  EXPECT_EQ(standing("db", "side"), Standing::placed);
}

TEST_F(Arrivals, ARunningContainerWhoseDemandCannotBeMetWaitsAndIsTriedAgain) {
  node.occupy("2,4,6");
  const Adopt adopt{{found("db", claim(1), 4)}};
  node.apply(adopt);
  EXPECT_EQ(standing("db"), Standing::waiting);
  node.remove("2,4,6");
  node.apply(adopt);
  EXPECT_EQ(node.cpus("db"), "2-3,10-11");
}

TEST_F(Arrivals, ABoundReclaimedPodStaysReclaimedWhileItWaits) {
  Place refused{intent("job", bound_reclaimed(), container("main", 1))};
  refused.intent.container.standing = Standing::waiting;
  EXPECT_EQ(node.apply(refused), "ok");
  EXPECT_EQ(standing("job"), Standing::waiting);
  EXPECT_EQ(node.find("job").rules(), reclaimed());
  EXPECT_EQ(node.snapshot.tally().shared_cpu.owners, 0);
  node.apply(Adopt{{found("job", bound_reclaimed(), 1)}});
  EXPECT_EQ(node.find("job").nodes().size(), 1);
}

}  // namespace
}  // namespace qrmd
