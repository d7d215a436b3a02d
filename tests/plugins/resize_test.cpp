#include <gmock/gmock.h>

#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
constexpr auto cpu = Resource::cpu;
constexpr auto memory = Resource::memory;

// Four nodes of two L3s of four CPUs, two nodes to a socket. Siblings are neighbours.
constexpr auto machine = "pack:2 numa:2(memory=8GiB) l3:2 core:2 pu:2";

Admit app(double cpus, Bytes bytes = gib(1)) { return pod("app", guaranteed(), cpus, bytes); }

TEST(Growth, TakesSiblingsThenL3ThenNodeThenSocket) {
  TestNode node{machine};
  node.occupy("0-28");
  EXPECT_EQ(node.place(app(1)), "29");
  node.remove("0-28");
  EXPECT_EQ(node.place(app(2)), "28-29");
  EXPECT_EQ(node.place(app(4)), "28-31");
  EXPECT_EQ(node.place(app(8)), "24-31");
  EXPECT_EQ(node.mems("app"), "3");
  EXPECT_EQ(node.place(app(12)), "16-19,24-31");
  EXPECT_EQ(node.mems("app"), "2-3");
  EXPECT_EQ(node.place(app(18)), "0-1,16-31");
}

TEST(Growth, TakesReusableCpusFirst) {
  TestNode node{machine};
  const auto with_init = [](double cpus) {
    return pod("app", guaranteed(),
               {container("setup", 6, gib(1), Role::init), container("main", cpus)});
  };
  node.occupy("2-3");
  node.apply(with_init(2));
  const CpuSet reusable = node.cpu_set("app", "setup");
  EXPECT_EQ(node.hints(cpu, app(6), true).substr(0, 3), "0* ");
  node.remove("2-3");
  node.apply(with_init(6));
  EXPECT_EQ(node.cpu_set("app"), reusable);
}

TEST(Shrink, GivesUpTheFarthestFirstAndTheOriginalLast) {
  TestNode node{machine};
  node.occupy("0-3");
  EXPECT_EQ(node.place(app(4)), "4-7");
  node.remove("0-3");
  EXPECT_EQ(node.place(app(20)), "0-19");
  EXPECT_EQ(node.place(app(12)), "0-11");
  EXPECT_EQ(node.place(app(6)), "0-1,4-7");
  EXPECT_EQ(node.mems("app"), "0");
  EXPECT_EQ(node.place(app(2)), "4-5");
}

TEST(Shrink, IsNeverRefusedForAlignment) {
  TestNode node{machine};
  const auto strict = with(guaranteed(), &Rules::topology_policy, TopologyPolicy::restricted);
  node.occupy("0-2,8-10,16-31");
  ASSERT_EQ(node.place(pod("app", strict, 10)), "3-7,11-15");
  EXPECT_THAT(node.hints(cpu, pod("app", strict, 8), true), StartsWith("0-1* "));
  EXPECT_EQ(cpu_list(node.place(pod("app", strict, 8))).size(), 8);
}

TEST(Swap, SucceedsOnANearlyFullMachine) {
  const auto sized = [](double a, double b) {
    return pod("app", guaranteed(), {container("a", a), container("b", b)});
  };
  TestNode node{"numa:1(memory=8GiB) core:10 pu:2(indexes=2*10:1*2)", "0,10"};
  node.apply(sized(8, 8));
  const CpuSet before = node.cpu_set("app", "a");
  TestNode one_by_one = node;

  ASSERT_EQ(node.apply(sized(14, 2)), "ok");
  EXPECT_TRUE(node.cpu_set("app", "a").contains(before));
  EXPECT_EQ((node.cpu_set("app", "a") | node.cpu_set("app", "b")).size(), 16);

  const auto grow = pod("app", guaranteed(), {container("a", 14)});
  EXPECT_THAT(one_by_one.allocate(grow, "", true), StartsWith("cpu: "));
  EXPECT_EQ(one_by_one.allocate(pod("app", guaranteed(), {container("b", 2)}), "", true), "ok");
  EXPECT_EQ(one_by_one.allocate(grow, "", true), "ok");
  EXPECT_EQ(one_by_one.cpus("app", "a"), node.cpus("app", "a"));
}

TEST(FailedResize, ChangesNothing) {
  TestNode node{machine};
  node.apply(pod("app", guaranteed(), {container("a", 4), container("b", 4)}));
  const Pod before = node.find("app");
  EXPECT_THAT(node.apply(pod("app", guaranteed(), {container("a", 2), container("b", 31)})),
              StartsWith("cpu: "));
  EXPECT_THAT(node.apply(pod("app", guaranteed(), {container("a", 6, gib(40)), container("b", 4)})),
              StartsWith("memory: "));
  EXPECT_THAT(node.apply(pod("app", guaranteed(), {container("a", 2.5), container("b", 4)})),
              StartsWith("fixed: "));
  EXPECT_THAT(node.apply(pod("app", guaranteed(), {container("a", 4)})), HasSubstr("remove"));
  EXPECT_THAT(node.apply(pod("app", shared(), 1)), HasSubstr("admitted as dedicated"));
  EXPECT_EQ(node.find("app"), before);
}

TEST(ResizeHints, CoverTheNodesHeld) {
  TestNode node{machine};
  node.allocate(app(4), "1");
  EXPECT_EQ(node.hints(cpu, app(4)), "1*");
  EXPECT_EQ(node.hints(cpu, app(8), true), "1* 0-1 1-2 1,3 0-2 0-1,3 1-3 0-3");
  EXPECT_EQ(node.hints(cpu, app(10), true), "0-1* 1-2* 1,3* 0-2 0-1,3 1-3 0-3");
  ASSERT_EQ(node.allocate(app(10), "1,3", true), "ok");
  EXPECT_EQ(node.cpus("app") + " " + node.mems("app"), "8-15,24-25 1,3");
  EXPECT_THAT(node.hints(cpu, app(6), true), StartsWith("1* 0-1 "));
}

TEST(PodScope, GrowsOnTheNodeItHas) {
  TestNode node{machine};
  const auto rules = with(with(guaranteed(), &Rules::topology_scope, TopologyScope::pod),
                          &Rules::topology_policy, TopologyPolicy::single_numa_node);
  const auto sized = [&](double a, double b) {
    return pod("app", rules, {container("a", a), container("b", b)});
  };
  node.apply(sized(4, 4));
  EXPECT_EQ(node.apply(sized(6, 2)), "ok");
  EXPECT_EQ(node.cpu_set("app", "a") | node.cpu_set("app", "b"), cpu_list("0-7"));
  EXPECT_THAT(node.apply(sized(6, 3)), StartsWith("alignment: "));
}

TEST(BoundDedicatedPod, ResizesOnItsNode) {
  TestNode node{machine};
  const auto db = [](double cpus, Bytes bytes) {
    return pod("db", bound_dedicated(), cpus, bytes);
  };
  node.allocate(db(2, gib(1)), "2");
  EXPECT_EQ(node.hints(cpu, db(6, gib(1)), true), "2*");
  EXPECT_EQ(node.allocate(db(6, gib(8)), "2", true), "ok");
  EXPECT_EQ(node.cpus("db"), "16-21");
  EXPECT_THAT(node.hints(cpu, db(9, gib(1)), true), StartsWith("cpu: "));
  EXPECT_THAT(node.hints(memory, db(6, gib(9)), true), StartsWith("memory: "));
  EXPECT_EQ(node.allocate(db(2, gib(2)), "2", true), "ok");
  EXPECT_EQ(node.cpus("db"), "16-17");
  EXPECT_EQ(ordinary(free_memory(node.snapshot, NumaId{2})), gib(6));
}

TEST(ExclusivePod, GrowsByWholeNodes) {
  TestNode node{machine};
  node.allocate(pod("db", exclusive(), 2), "2");
  EXPECT_EQ(node.place(pod("db", exclusive(), 8)), "16-23");
  EXPECT_EQ(node.place(pod("db", exclusive(), 9)), "16-31");
  EXPECT_EQ(node.mems("db"), "2-3");
  EXPECT_EQ(node.place(pod("db", exclusive(), 2)), "16-31");
}

TEST(BoundSharedPod, MovesCpuBetweenItsContainersOneAtATime) {
  TestNode node{sixteen_cpus};
  const auto part = [](const char* name, double cpus, Role role) {
    auto admit = pod("svc", bound_shared(), {container(name, cpus, gib(1), role)});
    admit.pod.total.cpu = whole_cpus(4);
    return admit;
  };
  node.allocate(part("main", 1, Role::main), "2");
  node.allocate(part("proxy", 3, Role::sidecar));
  EXPECT_EQ(node.allocate(part("main", 3, Role::main), "2", true), "ok");
}

TEST(Growth, UsesUpItsSocketBeforeItLeavesIt) {
  TestNode node{"pack:2 numa:4(memory=8GiB) l3:1 core:2 pu:2"};
  node.place(app(4));
  node.occupy("4-5,8-9,12-13");
  EXPECT_EQ(node.place(app(8)), "0-3,6-7,10-11");
  EXPECT_EQ(node.mems("app"), "0-2");
}

TEST(BoundSharedPod, GrowsOnlyIntoWhatItsNodeHasLeft) {
  TestNode node{sixteen_cpus};
  node.allocate(pod("a", bound_shared(), 1), "2");
  node.allocate(pod("b", bound_shared(), 2), "2");
  EXPECT_EQ(node.hints(cpu, pod("a", bound_shared(), 2), true), "2*");
  EXPECT_THAT(node.hints(cpu, pod("a", bound_shared(), 3), true), HasSubstr("node 2 can give 2"));
  EXPECT_EQ(node.allocate(pod("b", bound_shared(), 1), "2", true), "ok");
  EXPECT_EQ(node.allocate(pod("a", bound_shared(), 3), "2", true), "ok");
}

}  // namespace
}  // namespace qrmd
