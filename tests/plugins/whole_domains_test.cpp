#include <gmock/gmock.h>

#include "tests/support/test_node.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// Each socket is one L3 over two nodes.
constexpr auto sub_numa = "pack:2 l3:1 numa:2(memory=8GiB) core:2 pu:2";

TEST(L3Claim, ClosesItsDomainToEveryOtherWorkload) {
  TestNode node{four_l3s, {.max_ref_count = 2}};
  for (const auto& rules : {shared(), reclaimed(), system_pod()}) {
    node.apply(pod(std::string{to_string(rules.qos)}, rules, 1));
  }
  EXPECT_EQ(node.place(pod("db", claim(1), 4)), "0-3");
  EXPECT_EQ(node.mems("db"), "0");
  for (const auto* name : {"shared", "reclaimed", "system"}) EXPECT_EQ(node.cpus(name), "4-15");
  for (const auto* name : {"a", "b"}) {
    EXPECT_FALSE(cpu_list(node.place(pod(name, guaranteed(), 11))).meets(cpu_list("0-3")));
  }
  node.remove("db");
  EXPECT_TRUE(node.cpu_set("shared").contains(cpu_list("0-3")));
}

TEST(L3Claim, NeedsADomainWithNoGrantedOrReservedCpu) {
  TestNode node{four_l3s, "0"};
  node.occupy("5,12");
  EXPECT_EQ(node.place(pod("a", claim(1), 4)), "8-11");
  EXPECT_THAT(node.place(pod("b", claim(1), 4)), HasSubstr("only 0 of 4 are free"));
  EXPECT_THAT(node.place(pod("b", claim(4), 16)), HasSubstr("only 3 of this machine's 4"));
}

TEST(L3Claim, LeavesDomainsWithReservedCpusToSmallGrants) {
  TestNode node{four_l3s, "12-13"};
  EXPECT_EQ(node.place(pod("small", guaranteed(), 2)), "14-15");
}

TEST(L3Claim, KeepsOffSystemCpusThatOthersMayShare) {
  TestNode node{four_l3s, {.system_cpus = cpu_list("0"), .system_cpus_exclusive = false}};
  EXPECT_EQ(node.place(pod("db", claim(1), 4)), "4-7");
}

TEST(L3Claim, IsCoveredByAnInitContainersRequest) {
  TestNode node{four_l3s};
  const auto db =
      pod("db", claim(1), {container("setup", 4, gib(1), Role::init), container("main", 2)});
  EXPECT_EQ(node.apply(db), "ok");
  EXPECT_EQ(node.apply(db), "ok");
  EXPECT_THAT(node.place(pod("db", claim(2), 4)), StartsWith("fixed: "));
}

TEST(L3Claim, SaysWhatToRequest) {
  TestNode node{four_l3s};
  EXPECT_EQ(node.place(pod("db", claim(2), 7)),
            "invalid: it claims 2 whole L3 domains of 8 CPUs in all, but requests only 7; "
            "request cpu: 8");
}

TEST(L3Claim, KeepsSeveralDomainsOnOneNode) {
  TestNode node{four_l3s};
  node.occupy("0");
  EXPECT_EQ(node.place(pod("db", claim(2), 8)), "8-15");
  EXPECT_EQ(claimed_domains(node.snapshot.topology(), node.find("db")),
            (std::vector{cpu_list("8-11"), cpu_list("12-15")}));
}

TEST(L3Claim, PrefersTheNearestNodesForSeveralDomains) {
  TestNode node{sixteen_cpus, "0"};
  EXPECT_THAT(node.hints(Resource::cpu, pod("db", claim(2), 8)), StartsWith("1-2 1,3 2-3* "));
}

TEST(L3Claim, TakesAllNodesOfAnL3ThatSpansThem) {
  TestNode node{sub_numa};
  const auto under = [](TopologyPolicy policy) {
    return pod("db", with(claim(1), &Rules::topology_policy, policy), 8);
  };
  for (const auto resource : {Resource::cpu, Resource::memory}) {
    EXPECT_THAT(node.hints(resource, pod("db", claim(1), 8)), StartsWith("0-1* 2-3* 0-2 "));
  }
  EXPECT_THAT(node.place(under(TopologyPolicy::single_numa_node)), StartsWith("alignment: "));
  EXPECT_EQ(node.place(under(TopologyPolicy::restricted)), "0-7");
  EXPECT_EQ(node.mems("db"), "0-1");
}

TEST(L3Claim, LeavesTheSharedPoolACpu) {
  TestNode node{four_l3s};
  EXPECT_THAT(node.place(pod("db", claim(4), 16)), HasSubstr("leave shared pods too few"));
  TestNode one_l3{"numa:1(memory=8GiB) l3:1 core:4 pu:2"};
  EXPECT_THAT(one_l3.place(pod("db", claim(1), 8)), HasSubstr("can ever be claimed"));
}

TEST(L3Claim, IsRefusedWithoutARealL3) {
  TestNode none{"numa:2(memory=8GiB) core:4 pu:1"};
  EXPECT_THAT(none.place(pod("db", claim(1), 4)), HasSubstr("reports no L3"));
  EXPECT_EQ(none.place(pod("app", guaranteed(), 4)), "0-3");
  TestNode invented{"numa:2(memory=8GiB) l3:1 pack:2 core:2 pu:1"};
  EXPECT_THAT(invented.place(pod("db", claim(1), 4)), HasSubstr("lie in one socket"));
}

TEST(L3Claim, OwnsIdleSiblingsUnderOneThreadPerCore) {
  TestNode node{four_l3s};
  EXPECT_EQ(node.place(pod("db", with(claim(1), &Rules::core_use, CoreUse::spread_only), 4)),
            "0,2");
  EXPECT_EQ(node.place(pod("web", shared(), 1)), "4-15");
}

TEST(L3Claim, IsFixedAndNeverGrownInto) {
  TestNode node{four_l3s};
  node.place(pod("app", guaranteed(), 4));
  EXPECT_EQ(node.place(pod("db", claim(1), 4)), "4-7");
  EXPECT_THAT(node.place(pod("db", claim(1), 2)), StartsWith("fixed: "));
  EXPECT_EQ(node.place(pod("db", claim(1), 4, gib(2))), "4-7");
  EXPECT_EQ(node.place(pod("app", guaranteed(), 6)), "0-3,8-9");
}

}  // namespace
}  // namespace qrmd
