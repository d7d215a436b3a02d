#include <gmock/gmock.h>

#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::HasSubstr;

constexpr std::optional<NumaId> anywhere;
const ContainerId db{{"db"}, "main"};

// Node 0 is CPUs 0-7, and node 1 is 8-15. Pod db owns 9-15.
class Advised : public testing::Test {
 protected:
  Advised() {
    node.allocate(pod("web", shared(), 2));
    node.allocate(pod("job", reclaimed(), 2));
    node.allocate(pod("db", bound_dedicated(), 7), "1");
  }

  static Layout sized(std::size_t share, std::size_t reclaim) {
    return {.blocks = {{anywhere, 2, {"reserve"}},
                       {NumaId{1}, 5, {}, {db}},
                       {NumaId{1}, 2, {"reclaim"}, {db}},
                       {anywhere, share, {"share"}},
                       {anywhere, reclaim, {"reclaim"}}}};
  }
  std::string advise(Layout layout) { return node.apply(CpuAdvice{.layout = std::move(layout)}); }

  TestNode node{"pack:2 numa:1(memory=8GiB) core:8 pu:1", "0,8"};
};

TEST_F(Advised, BlocksBecomePools) {
  ASSERT_EQ(advise(sized(4, 3)), "ok");
  EXPECT_EQ(node.cpus("db"), "9-15");
  EXPECT_EQ(node.cpus("web"), "1-4");
  EXPECT_EQ(node.cpus("job"), "5-7,9-10");
}

TEST_F(Advised, NewSizesMoveAsFewCpusAsTheyCan) {
  advise(sized(4, 3));
  const Pools before = *node.snapshot.pools;
  advise(sized(4, 3));
  EXPECT_EQ(*node.snapshot.pools, before);
  advise(sized(5, 2));
  EXPECT_EQ(node.cpus("web"), "1-5");
  EXPECT_EQ(node.cpus("job"), "6-7,9-10");
}

TEST_F(Advised, PoolGrowsForANewcomerAtTheCostOfReclaimedPods) {
  advise(sized(4, 3));
  node.allocate(pod("more", shared(), 1.5));
  EXPECT_EQ(node.cpus("more"), "1-6");
  EXPECT_EQ(node.cpus("job"), "7,9-10");
}

TEST_F(Advised, LentCpusAreNotLentByTheirNextOwner) {
  advise(sized(4, 3));
  node.remove("db");
  node.allocate(pod("next", bound_dedicated(), 7), "1");
  EXPECT_EQ(node.cpus("job"), "5-7");
}

TEST_F(Advised, ContainerCanBeIsolated) {
  auto layout = sized(2, 3);
  layout.blocks.push_back({anywhere, 2, {"isolation-web"}});
  layout.members[{{"web"}, "main"}] = "isolation-web";
  ASSERT_EQ(advise(layout), "ok");
  node.allocate(pod("more", shared(), 0));
  EXPECT_EQ(node.cpu_set("web").size(), 2);
  EXPECT_FALSE(node.cpu_set("web").meets(node.cpu_set("more") | node.cpu_set("job")));
}

TEST_F(Advised, ExpiryGivesTheSharedPoolEverythingBack) {
  advise(sized(4, 3));
  node.apply(MemoryAdvice{.limits = {{db, gib(2)}}});
  EXPECT_EQ(node.find("db").memory_limits.at("main"), gib(2));
  node.apply(Expire{Resource::cpu});
  node.apply(Expire{Resource::memory});
  EXPECT_EQ(node.cpus("web"), "1-7");
  EXPECT_EQ(node.cpus("job"), "1-7");
  EXPECT_TRUE(node.find("db").memory_limits.empty());
}

TEST_F(Advised, OneFaultRejectsAllOfIt) {
  const std::vector<std::pair<std::string, std::function<void(Layout&)>>> faults{
      {"only 3 are left", [](Layout& it) { it.blocks[4].cpus = 4; }},
      {"reserve pool must be", [](Layout& it) { it.blocks[0].cpus = 3; }},
      {"reserve pool is missing", [](Layout& it) { it.blocks.erase(it.blocks.begin()); }},
      {"has 7 CPUs, not 6", [](Layout& it) { it.blocks[1].cpus = 4; }},
      {"is missing", [](Layout& it) { it.blocks.resize(1); }},
      {"no dedicated CPUs", [](Layout& it) { it.blocks[1].containers.push_back({{"x"}, "y"}); }},
      {"node 7, which is not here", [](Layout& it) { it.blocks[3].node = NumaId{7}; }},
      {"only with the reclaim pool", [](Layout& it) { it.blocks[2].pools = {"share"}; }},
      {"has pods but no CPUs", [](Layout& it) { it.blocks[3].cpus = 0; }},
      {"not on its node", [](Layout& it) { it.blocks[3].pools = {"share-NUMA1"}; }},
      {"which has no CPUs", [](Layout& it) { it.members[{{"web"}, "main"}] = "nowhere"; }},
  };
  for (const auto& [message, spoil] : faults) {
    auto layout = sized(4, 3);
    spoil(layout);
    EXPECT_THAT(advise(layout), HasSubstr(message));
    EXPECT_EQ(node.cpus("web"), "1-7");
  }
  EXPECT_THAT(node.apply(CpuAdvice{.layout = sized(4, 3), .headroom = {{{NumaId{5}, {}}}}}),
              HasSubstr("node 5"));
  EXPECT_EQ(node.cpus("web"), "1-7");
}

TEST(Layout, SpreadsABlockThatMayBeAnywhereOverTheNodes) {
  TestNode node{sixteen_cpus};
  node.allocate(pod("web", shared(), 1));
  node.apply(CpuAdvice{.layout = Layout{.blocks = {{anywhere, 8, {"share"}}}}});
  EXPECT_EQ(node.cpus("web"), "0,2,4,6,8,10,12,14");
  EXPECT_EQ(reclaim_cpus(node.snapshot), cpu_list("1,3,5,7,9,11,13,15"));
}

}  // namespace
}  // namespace qrmd
