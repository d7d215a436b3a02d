#include <gmock/gmock.h>

#include "tests/support/test_node.h"

// Katalyst's classes, admitted one resource at a time.

namespace qrmd {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
constexpr auto cpu = Resource::cpu;
constexpr auto memory = Resource::memory;

const std::string wide = "0-2 0-1,3 0,2-3 1-3 0-3";

// Three free CPUs on nodes 0 and 1, four on nodes 2 and 3, and 7 GiB on each.
TestNode small_node(NodeChoice choice = NodeChoice::spreading, double threshold = 0) {
  return TestNode{sixteen_cpus,
                  {.reserved_cpus = cpu_list("0,2"),
                   .reserved_memory = gib(4),
                   .node_choice = choice,
                   .packing_threshold = threshold}};
}

TEST(ExclusivePod, TakesWholeNodes) {
  auto node = small_node();
  const auto db = pod("db", exclusive(), 2, gib(2));
  EXPECT_EQ(node.hints(cpu, db), "0* 1* 2* 3* 0-1 2-3 " + wide);
  EXPECT_EQ(node.hints(memory, db), node.hints(cpu, db));
  ASSERT_EQ(node.allocate(db, "0"), "ok");
  EXPECT_EQ(node.cpus("db"), "1,8-9");
  EXPECT_EQ(node.mems("db"), "0");
  EXPECT_EQ(ordinary(free_memory(node.snapshot, NumaId{0})), Bytes{});
  EXPECT_EQ(node.hints(cpu, pod("next", exclusive(), 2)), "1* 2* 3* 2-3 1-3");
}

TEST(ExclusivePod, SpansNodesOfOneSocket) {
  auto node = small_node();
  const auto db = pod("db", exclusive(), 7, gib(10));
  EXPECT_EQ(node.hints(cpu, db), "2-3* " + wide);
  EXPECT_EQ(node.hints(memory, db), "0-1* 2-3* " + wide);
  ASSERT_EQ(node.allocate(db, "2-3"), "ok");
  EXPECT_EQ(node.cpus("db"), "4-7,12-15");
  EXPECT_EQ(node.hints(memory, db), "2-3*");
}

TEST(ExclusivePod, ReturnsToTheNodeItLeft) {
  auto node = small_node();
  node.allocate(pod("db", exclusive(), 2), "1");
  node.allocate(pod("brief", bound_dedicated(), 2), "2");
  node.remove("db");
  node.remove("brief");
  EXPECT_THAT(node.hints(cpu, pod("db", exclusive(), 2)), StartsWith("0 1* 2 3 "));
  EXPECT_THAT(node.hints(memory, pod("new", exclusive(), 2)), StartsWith("0* 1 2 3* "));
  node.now += std::chrono::minutes{11};
  EXPECT_THAT(node.hints(cpu, pod("new", exclusive(), 2)), StartsWith("0* 1 2* 3* "));
}

TEST(ExclusivePod, IsNotOfferedANodeWithBoundSharedPods) {
  auto node = small_node();
  node.allocate(pod("svc", bound_shared(), 0.5), "2");
  EXPECT_EQ(node.hints(cpu, pod("db", exclusive(), 2)), "0* 1* 3* 0-1 0-1,3");
}

TEST(BoundDedicatedPod, StaysOnOneNode) {
  auto node = small_node();
  EXPECT_EQ(node.hints(cpu, pod("a", bound_dedicated(), 2)), "0* 1* 2* 3*");
  node.allocate(pod("a", bound_dedicated(), 2), "0");
  EXPECT_EQ(node.cpus("a"), "1,9");
  EXPECT_EQ(node.hints(cpu, pod("b", bound_dedicated(), 3)), "1* 2* 3*");
  EXPECT_EQ(node.hints(cpu, pod("c", bound_dedicated(), 5)),
            "cpu: it asks for 5 dedicated CPUs on one NUMA node, but node 2 can give 4, node 3 4, "
            "node 1 3, node 0 1; request fewer, or free some");
  EXPECT_THAT(node.allocate(pod("b", bound_dedicated(), 3), "0"), HasSubstr("hint names nodes 0"));
  EXPECT_THAT(node.allocate(pod("b", bound_dedicated(), 1), "9"), StartsWith("invalid: the hint"));
}

TEST(BoundDedicatedPod, WithoutAHintKeepsItsResourcesTogether) {
  auto node = small_node();
  const auto db = pod("db", bound_dedicated(), 2);
  node.apply(allocation(memory, db, node_list("3")));
  ASSERT_EQ(node.apply(allocation(cpu, db)), "ok");
  EXPECT_EQ(node.cpus("db"), "6,14");

  const auto next = pod("next", bound_dedicated(), 4);
  node.apply(allocation(memory, next));
  EXPECT_EQ(node.mems("next"), "2");
  node.occupy("4");
  EXPECT_THAT(node.apply(allocation(cpu, next)), HasSubstr("already bound to nodes 2"));
}

TEST(BoundDedicatedPod, HasMemoryOnAsManyNodesAsItNames) {
  auto node = small_node();
  const auto two = pod("two", with(bound_dedicated(), &Rules::node_count, 2), 4, gib(8));
  EXPECT_EQ(node.hints(cpu, two), "0-1* 2-3*");
  EXPECT_EQ(node.hints(memory, two), "0-1* 2-3*");
  ASSERT_EQ(node.allocate(two, "2-3"), "ok");
  EXPECT_EQ(node.cpus("two"), "4,6,12,14");
  EXPECT_EQ(ordinary(free_memory(node.snapshot, NumaId{3})), gib(3));

  const auto named = pod("named", with(bound_dedicated(), &Rules::nodes, node_list("1")), 1);
  EXPECT_EQ(node.hints(cpu, named), "1*");
  EXPECT_EQ(node.hints(memory, named), "1*");
}

TEST(BoundDedicatedPod, FollowsItsCpuEnhancements) {
  auto node = small_node();
  const auto even =
      with(with(bound_dedicated(), &Rules::node_count, 2), &Rules::even_nodes, Strength::required);
  EXPECT_THAT(node.hints(cpu, pod("odd", even, 5)), HasSubstr("the same number on each node"));
  EXPECT_EQ(node.hints(cpu, pod("even", even, 8)), "2-3*");
  node.allocate(pod("even", even, 2), "2-3");
  EXPECT_EQ(node.cpus("even"), "4,6");

  node.occupy("1");
  const auto paired = with(bound_dedicated(), &Rules::core_use, CoreUse::whole_but_one);
  EXPECT_EQ(node.hints(cpu, pod("paired", paired, 2)), "1* 2* 3*");

  const auto aligned = with(exclusive(), &Rules::fewest_sockets, Strength::required);
  EXPECT_EQ(small_node().hints(cpu, pod("aligned", aligned, 5)), "0-1* 2-3*");
}

TEST(UnboundDedicatedPod, GetsCpusAndLeavesItsNodeOpen) {
  auto node = small_node();
  node.allocate(pod("web", shared(), 1));
  ASSERT_EQ(node.allocate(pod("db", dedicated(), 6)), "ok");
  EXPECT_EQ(node.cpu_set("db").size(), 6);
  EXPECT_EQ(node.snapshot.topology().nodes_of(node.cpu_set("db")), node_list(node.mems("db")));
  EXPECT_FALSE(node.cpu_set("web").meets(node.cpu_set("db")));
  EXPECT_EQ(node.mems("web"), "0-3");
}

TEST(SharedPods, KeepEnoughCpusOpen) {
  auto node = small_node();
  EXPECT_EQ(node.hints(cpu, pod("web", shared(), 11)), "any");
  node.allocate(pod("web", shared(), 11));
  EXPECT_EQ(node.cpus("web"), "1,3-15");
  EXPECT_EQ(node.hints(cpu, pod("db", exclusive(), 2)), "0* 1*");
  node.allocate(pod("more", shared(), 1));
  EXPECT_THAT(node.hints(cpu, pod("db", exclusive(), 2)),
              HasSubstr("floating shared pods need 12 of the 14 free CPUs"));
  EXPECT_THAT(node.hints(cpu, pod("late", shared(), 3)), HasSubstr("other shared pods request 12"));
}

TEST(SharedPods, NeverLoseTheirLastCpuOrNode) {
  auto node = small_node();
  node.allocate(pod("idle", shared(), 0, Bytes{}));
  const auto all = pod("all", exclusive(), 14, gib(28));
  EXPECT_THAT(node.hints(cpu, all), StartsWith("cpu: "));
  EXPECT_THAT(node.hints(memory, all), HasSubstr("floating shared pods need one of nodes 0-3"));
  EXPECT_THAT(node.place(pod("most", guaranteed(), 14)), StartsWith("cpu: "));
  EXPECT_EQ(cpu_list(node.place(pod("most", guaranteed(), 13))).size(), 13);
  EXPECT_EQ(node.cpu_set("idle").size(), 1);
}

TEST(SharedPods, AddUpTheirMemory) {
  auto node = small_node();
  node.allocate(pod("big", shared(), 1, gib(20)));
  EXPECT_THAT(node.hints(memory, pod("next", shared(), 1, gib(9))),
              AllOf(HasSubstr("28Gi free"), HasSubstr("request 20Gi")));
}

TEST(SharedPods, GetFreedCpusBackAtOnce) {
  auto node = small_node();
  node.allocate(pod("web", shared(), 1));
  node.allocate(pod("db", exclusive(), 2), "2");
  EXPECT_EQ(node.cpus("web"), "1,3,6-11,14-15");
  EXPECT_EQ(node.mems("web"), "0-1,3");
  node.remove("db");
  EXPECT_EQ(node.cpus("web"), "1,3-15");
  EXPECT_EQ(node.mems("web"), "0-3");
}

TEST(NamedPools, DivideTheCpusAndKeepThemWhenResized) {
  TestNode node{sixty_four_cpus};
  node.allocate(pod("web", shared(), 6));
  node.allocate(pod("api", with(shared(), &Rules::pool, "api"), 2));
  const CpuSet web = node.cpu_set("web");
  const CpuSet api = node.cpu_set("api");
  EXPECT_EQ(web.size(), 48);
  EXPECT_EQ(api, node.snapshot.topology().cpus() - web);

  node.allocate(pod("api2", with(shared(), &Rules::pool, "api"), 4));
  EXPECT_EQ(node.cpu_set("api").size(), 32);
  EXPECT_TRUE(node.cpu_set("api").contains(api));
  EXPECT_TRUE(web.contains(node.cpu_set("web")));
}

TEST(NamedPools, ShareAllCpusWhenThereAreMorePoolsThanCpus) {
  TestNode node{"core:2 pu:1"};
  for (const auto* name : {"a", "b", "c"}) {
    node.allocate(pod(name, with(shared(), &Rules::pool, name), 0.1, {}));
  }
  for (const auto* name : {"a", "b", "c"}) EXPECT_EQ(node.cpus(name), "0-1");
}

TEST(BoundSharedPods, SpreadOrPackAsConfigured) {
  const auto svc = pod("svc", bound_shared(), 1);
  auto node = small_node();
  EXPECT_EQ(node.hints(cpu, svc), "0 1 2* 3*");
  node.allocate(svc, "2");
  EXPECT_EQ(node.cpus("svc"), "4-5,12-13");
  EXPECT_EQ(node.hints(cpu, pod("next", bound_shared(), 1)), "0 1 2 3*");
  EXPECT_EQ(small_node(NodeChoice::packing).hints(cpu, svc), "0* 1* 2 3");
  EXPECT_EQ(small_node(NodeChoice::dynamic_packing, 0.5).hints(cpu, svc), "0* 1* 2 3");
  EXPECT_EQ(small_node(NodeChoice::dynamic_packing, 0.7).hints(cpu, svc), "0 1 2* 3*");
}

TEST(BoundSharedPods, KeepACpuBesideADedicatedPod) {
  auto node = small_node();
  node.allocate(pod("svc", bound_shared(), 0.25), "0");
  EXPECT_EQ(node.hints(cpu, pod("db", bound_dedicated(), 2.5)), "1* 2* 3*");
  EXPECT_EQ(node.hints(cpu, pod("db", bound_dedicated(), 2)), "0* 1* 2* 3*");
}

TEST(NumaShare, KeepsClassesAndPoolsApart) {
  auto node = small_node();
  const auto quiet = with(with(bound_shared(), &Rules::pool, "quiet"), &Rules::shares_node, false);
  node.allocate(pod("a", quiet, 1), "2");
  node.allocate(pod("b", bound_shared(), 1), "3");
  node.allocate(pod("job", reclaimed(), 1));
  EXPECT_EQ(node.hints(cpu, pod("c", quiet, 1)), "0* 1* 2*");
  EXPECT_EQ(node.hints(cpu, pod("d", bound_dedicated(), 1)), "0* 1* 3*");
}

TEST(Containers, OfOnePodShareItsGrant) {
  auto node = small_node();
  auto db = pod("db", bound_dedicated(), 2);
  db.pod.total = {.cpu = whole_cpus(3), .memory = {{ordinary_pages, gib(2)}}};
  const Admit proxy{db.pod, {container("proxy", 1, gib(1), Role::sidecar)}};
  const Admit setup{db.pod, {container("setup", 12, gib(1), Role::init)}};

  for (const auto& early : {setup, proxy}) {
    EXPECT_EQ(node.hints(cpu, early), "any");
    EXPECT_EQ(node.allocate(early), "ok");
    EXPECT_EQ(node.snapshot.pods().size(), 0);
  }
  node.allocate(db, "2");
  node.allocate(proxy, "0-3");
  EXPECT_EQ(node.cpus("db"), "4-5,12");
  EXPECT_EQ(node.cpus("db", "proxy"), "4-5,12");
  EXPECT_EQ(ordinary(free_memory(node.snapshot, NumaId{2})), gib(5));
}

TEST(Containers, JoinAGrantMadeForTheWholePod) {
  auto node = small_node();
  node.allocate(pod("db", bound_dedicated(), {container("", 4)}), "3");
  node.allocate(pod("db", bound_dedicated(), 1), "0");
  EXPECT_EQ(node.cpus("db"), "6-7,14-15");
}

TEST(RepeatedRequest, ChangesNothing) {
  TestNode node{"core:6 pu:1", "0"};
  const auto db = pod("db", guaranteed(), 2, mib(1));
  node.allocate(db);
  const Pod before = node.find("db");
  EXPECT_EQ(node.cpus("db"), "1-2");
  node.allocate(db);
  node.allocate(pod("db", guaranteed(), 1, mib(1)));
  EXPECT_EQ(node.find("db"), before);
}

TEST(SystemPods, RunEverywhereOrWhereTheyAreSent) {
  auto node = small_node();
  node.allocate(pod("db", exclusive(), 2), "2");
  node.allocate(pod("agent", system_pod(), 1));
  node.allocate(pod("near", with(system_pod(), &Rules::binding, Binding::node), 1));
  node.allocate(pod("aside", with(system_pod(), &Rules::pool, "reserve"), 1));
  EXPECT_EQ(node.cpus("agent") + " " + node.mems("agent"), "0-15 0-3");
  EXPECT_EQ(node.cpus("near") + " " + node.mems("near"), "1,3,6-11,14-15 0-1,3");
  EXPECT_EQ(node.cpus("aside"), "0,2");

  TestNode fenced{sixteen_cpus, {.system_cpus = cpu_list("0,8")}};
  EXPECT_EQ(fenced.place(pod("agent", system_pod(), 1)), "0,8");
  EXPECT_EQ(fenced.place(pod("web", shared(), 1)), "1-7,9-15");
}

TEST(Removal, WithASerialSparesALaterLifeOfTheUid) {
  auto node = small_node();
  node.allocate(pod("web", shared(), 1));
  const auto serial = node.find("web").serial;
  node.remove("web");
  node.allocate(pod("web", shared(), 1));
  node.apply(Remove{{"web"}, serial});
  EXPECT_EQ(node.snapshot.pods().size(), 1);
}

}  // namespace
}  // namespace qrmd
