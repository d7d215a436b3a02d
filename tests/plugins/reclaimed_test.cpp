#include <gmock/gmock.h>

#include "state/headroom.h"
#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
constexpr auto cpu = Resource::cpu;
constexpr auto memory = Resource::memory;

TestNode advised_node() {
  TestNode node{sixteen_cpus, "0,2"};
  node.apply(CpuAdvice{.headroom = {{{NumaId{0}, whole_cpus(2)},
                                     {NumaId{1}, whole_cpus(3)},
                                     {NumaId{2}, whole_cpus(4)},
                                     {NumaId{3}, whole_cpus(1)}}}});
  return node;
}

TEST(BoundReclaimedPod, IsSteeredByHeadroom) {
  auto node = advised_node();
  const auto job = pod("job", bound_reclaimed(), 2.5);
  EXPECT_EQ(node.hints(cpu, job), "2* 1* 0 3");
  node.allocate(job, "2");
  EXPECT_EQ(node.cpus("job") + " " + node.mems("job"), "4-5,12-13 2");
  EXPECT_EQ(node.hints(cpu, pod("next", bound_reclaimed(), 2.5)), "1* 0 2 3");
  EXPECT_EQ(node.place(pod("next", bound_reclaimed(), 2.5)), "3,10-11");
}

TEST(BoundReclaimedPod, FallsBackOnHeadroomFromRequests) {
  auto node = advised_node();
  node.allocate(pod("db", exclusive(), 1), "2");
  node.allocate(pod("svc", bound_shared(), 3), "3");
  node.apply(Expire{cpu});
  EXPECT_EQ(node.hints(cpu, pod("job", bound_reclaimed(), 2)), "0* 1* 3");
  EXPECT_EQ(memory_headroom(node.snapshot).at(NumaId{3}), gib(7));
}

TEST(BoundReclaimedPod, HasBothResourcesOnTheNodeOfTheFirst) {
  auto node = advised_node();
  const auto job = pod("job", bound_reclaimed(), 1);
  node.apply(allocation(memory, job, node_list("3")));
  EXPECT_EQ(node.hints(cpu, job), "3*");
  node.apply(allocation(cpu, job, node_list("1")));
  EXPECT_EQ(node.cpus("job"), "6-7,14-15");
}

TEST(UnboundReclaimedPods, LeaveANodeAsItClosesAndKeepTheLast) {
  auto node = advised_node();
  node.allocate(pod("plain", reclaimed(), 9.5), "1");
  EXPECT_EQ(node.cpus("plain") + " " + node.mems("plain"), "1,3-15 0-3");
  EXPECT_EQ(node.hints(cpu, pod("a", bound_reclaimed(), 2.5)), "2* 1* 0");

  node.apply(allocation(cpu, pod("a", bound_reclaimed(), 1), node_list("0")));
  EXPECT_EQ(node.cpus("plain") + " " + node.mems("plain"), "3-7,10-15 1-3");
  node.allocate(pod("b", bound_reclaimed(), 1), "1");
  node.allocate(pod("c", bound_reclaimed(), 1), "2");
  node.allocate(pod("d", bound_reclaimed(), 1), "3");
  EXPECT_EQ(reclaimed_node(node.find("d")), std::nullopt);
  EXPECT_EQ(node.mems("plain"), "3");
}

TEST(UnboundReclaimedPods, AreRefusedOnceEveryNodeHasABoundOne) {
  auto node = advised_node();
  for (const auto* id : {"0", "1", "2", "3"}) node.allocate(pod(id, bound_reclaimed(), 1), id);
  EXPECT_THAT(node.allocate(pod("plain", reclaimed(), 1)), HasSubstr("numa_binding"));
}

TEST(BoundReclaimedPod, GrowsOnlyWithinItsNodesHeadroom) {
  auto node = advised_node();
  node.allocate(pod("a", bound_reclaimed(), 1), "2");
  node.allocate(pod("b", bound_reclaimed(), 2), "2");
  EXPECT_EQ(node.hints(cpu, pod("a", bound_reclaimed(), 2), true), "2*");
  EXPECT_THAT(node.allocate(pod("a", bound_reclaimed(), 3), "2", true), HasSubstr("only 2 of"));
  EXPECT_THAT(node.allocate(pod("a", reclaimed(), 1), "", true), StartsWith("fixed: "));
}

TEST(ReclaimedPods, GiveWayAndWaitOnReservedCpus) {
  auto node = advised_node();
  node.allocate(pod("job", bound_reclaimed(), 1), "2");
  ASSERT_EQ(node.allocate(pod("db", exclusive(), 8), "2-3"), "ok");
  EXPECT_EQ(node.cpus("job"), "1");
  ASSERT_EQ(node.allocate(pod("rest", exclusive(), 6), "0-1"), "ok");
  EXPECT_EQ(node.cpus("job"), "0,2");
}

}  // namespace
}  // namespace qrmd
