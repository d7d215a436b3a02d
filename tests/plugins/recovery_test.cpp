#include <gmock/gmock.h>

#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Recovery, DropsOnlyGrantsOnNewlyReservedCpus) {
  TestNode node{sixteen_cpus};
  node.allocate(pod("web", shared(), 1));
  node.allocate(pod("a", bound_dedicated(), 2), "0");
  node.allocate(pod("b", bound_dedicated(), 2), "1");
  EXPECT_THAT(
      node.restart(sixteen_cpus, {.reserved_cpus = cpu_list("0,4")}),
      ElementsAre("a: the cpu grant of the pod is dropped: CPUs 0 are now reserved or offline"));
  EXPECT_EQ(node.cpus("b"), "2,10");
  EXPECT_EQ(node.cpus("web"), "1,3,5-9,11-15");
  node.allocate(pod("a", bound_dedicated(), 2));
  EXPECT_EQ(node.cpus("a") + " " + node.mems("a"), "1,9 0");
}

TEST(Recovery, KeepsSharedMemoryOffAnExclusiveNodeWhenTheLastOpenNodeHasGone) {
  TestNode node{"pack:3 numa:1(memory=8GiB) core:2 pu:1"};
  ASSERT_EQ(node.allocate(pod("alone", exclusive(), 1), "0"), "ok");
  ASSERT_EQ(node.allocate(pod("near", bound_shared(), 1), "1"), "ok");
  ASSERT_EQ(node.allocate(pod("web", shared(), 1)), "ok");
  ASSERT_EQ(node.mems("web"), "2");
  node.restart("pack:2 numa:1(memory=8GiB) core:2 pu:1");
  EXPECT_EQ(node.mems("web"), "1");
}

TEST(Recovery, GrantsNoCpuAgainOnANodeThatHasLostThemAll) {
  TestNode node{"pack:2 numa:1(memory=8GiB) core:2 pu:1"};
  const auto batch = pod("batch", bound_reclaimed(), 1);
  ASSERT_EQ(node.allocate(batch, "1"), "ok");
  ASSERT_THAT(node.restart("pack:1 [numa(memory=8GiB)] [numa(memory=8GiB)] core:2 pu:1"),
              ElementsAre(HasSubstr("node 1 has no CPUs")));
  EXPECT_THAT(node.allocate(batch, "1"), HasSubstr("node 1, which has lost its CPUs"));
}

TEST(Recovery, LeavesSharedPodsACpuWhenOnlyAClaimedL3IsLeft) {
  TestNode node{"pack:1 numa:1(memory=8GiB) l3:2 core:2 pu:1"};
  ASSERT_EQ(node.place(pod("db", claim(1), 2)), "0-1");
  ASSERT_EQ(node.place(pod("web", shared(), 1, {})), "2-3");
  node.restart("pack:1 numa:1(memory=8GiB) l3:1 core:2 pu:1");
  EXPECT_EQ(node.cpus("web"), "0-1");
}

TEST(Recovery, KeepsAnExclusivePodWhoseNodeLostALittleMemory) {
  TestNode node{"pack:2 numa:1(memory=8GiB) core:2 pu:1"};
  node.allocate(pod("fits", exclusive(), 1, gib(6)), "0");
  node.allocate(pod("brims", exclusive(), 1, gib(8)), "1");
  EXPECT_THAT(node.restart("pack:2 numa:1(memory=8000MiB) core:2 pu:1"),
              ElementsAre(HasSubstr("brims: the memory grant of the pod is dropped: its request")));
  EXPECT_EQ(node.mems("fits"), "0");
}

TEST(Recovery, ForgetsAPodWhoseNodeHasGone) {
  TestNode node{"pack:2 numa:1(memory=8GiB) core:2 pu:1"};
  node.allocate(pod("svc", bound_shared(), 1), "1");
  node.allocate(pod("job", bound_reclaimed(), 1), "1");
  EXPECT_EQ(node.restart("numa:1(memory=8GiB) core:2 pu:1").size(), 4);
  EXPECT_EQ(node.snapshot.pods().size(), 0);
  EXPECT_THAT(node.snapshot.pools->shared, IsEmpty());
}

TEST(Recovery, DropsTheYoungestThatNoLongerFits) {
  TestNode node{sixteen_cpus, {.max_ref_count = 2}};
  node.allocate(pod("z", bound_shared(), 2), "1");
  node.allocate(pod("a", bound_shared(), 2), "1");
  node.allocate(pod("y", bound_dedicated(), 4), "2");
  node.allocate(pod("b", bound_dedicated(), 4), "2");
  EXPECT_THAT(node.restart(sixteen_cpus, {.reserved_cpus = cpu_list("2")}),
              ElementsAre(HasSubstr("b: the cpu grant"), HasSubstr("a: the cpu grant")));
}

TEST(Recovery, GivesAClaimTheCpusThatCameOnlineInItsDomain) {
  TestNode node{"numa:1(memory=8GiB) l3:2 core:2 pu:1(indexes=0,1,4,5)"};
  EXPECT_EQ(node.place(pod("db", claim(1), 2)), "0-1");
  EXPECT_THAT(node.restart("numa:1(memory=8GiB) l3:2 core:4 pu:1"), IsEmpty());
  EXPECT_EQ(node.cpus("db"), "0-3");
}

}  // namespace
}  // namespace qrmd
