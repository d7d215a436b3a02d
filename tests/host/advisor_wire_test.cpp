#include <gmock/gmock.h>

#include "host/advisor/protocol.h"
#include "host/advisor/replies.h"
#include "host/advisor/reports.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::UnorderedElementsAre;

constexpr NumaId node1{1};
constexpr NumaId node2{2};
constexpr auto level = "katalyst.kubewharf.io/qos_level";

Container asking(std::string name, Role role) {
  return {std::move(name), role, 0, {MilliCpu{1500}, {{ordinary_pages, gib(1)}}}};
}

// A dedicated pod on node 1, a bound shared one on node 2, a reclaimed one and a system one.
class AdvisorWire : public testing::Test {
 protected:
  AdvisorWire() {
    add("db", {.qos = QosClass::dedicated, .binding = Binding::local},
        {.nodes = {node1}, .cpus = cpu_list("2,10"), .original = cpu_list("2")});
    add("web", {.binding = Binding::node, .pool = "web"}, {.nodes = {node2}});
    add("job", {.qos = QosClass::reclaimed}, {});
    add("agent", {.qos = QosClass::system, .pool = "system"}, {});
    snapshot.pools.edit().shared[{"web", node2}].cpus = cpu_list("4-5");
  }

  void add(const std::string& name, const Rules& rules, CpuGrant grant) {
    grant.qos = rules.qos;
    snapshot.put({.intent = {{name}, "shop", name, rules, {.enhancements = claims}},
                  .containers = {asking("setup", Role::init), asking("app", Role::main),
                                 asking("log", Role::sidecar)},
                  .cpu = {grant}});
  }

  StringMap annotations(const std::string& pod) const {
    const auto container = describe_containers(*snapshot.pods().find({pod}), Resource::cpu).at(0);
    return {container.annotations().begin(), container.annotations().end()};
  }

  cpuadvisor::Advice::Entry& entry(const std::string& owner, const std::string& name = "") {
    return (*(*cpu.mutable_owners())[owner].mutable_entries())[name];
  }

  static void block(cpuadvisor::Advice::Entry& entry, std::int64_t node, const std::string& id,
                    std::uint64_t cpus) {
    auto& added = *(*entry.mutable_nodes())[node].add_blocks();
    added.set_id(id);
    added.set_cpus(cpus);
  }

  static void knob(advisorsvc::Knobs* knobs, const std::string& name, const std::string& value) {
    (*knobs->mutable_values()->mutable_by_name())[name] = value;
  }

  CpuAdvice cpu_advice() const {
    return std::get<CpuAdvice>(read_reply(cpu, snapshot).value().advice);
  }

  template <class Reply>
  std::string rejection(const Reply& reply) const {
    const auto read = read_reply(reply, snapshot);
    return read ? "accepted" : read.error().message;
  }

  StringMap claims = {{"numa_hint", "3"}, {"oom_priority", "7"}};
  Snapshot snapshot{make_machine(sixteen_cpus, {.reserved_cpus = cpu_list("0,8")})};
  cpuadvisor::Advice cpu;
  advisorsvc::Advice memory;
};

TEST_F(AdvisorWire, TheCheckpointListsPoolsAndWhatEachContainerHolds) {
  const auto checkpoint = cpu_checkpoint(snapshot);
  const auto held = [&](const char* owner, const char* name) {
    return checkpoint.owners().at(owner).entries().at(name);
  };
  EXPECT_THAT(held("reserve", "").cpus(), ElementsAre(Pair(0, "0,8")));
  EXPECT_EQ(held("reclaim", "").cpus().at(1), "3,11");
  EXPECT_THAT(held("web-NUMA2", "").cpus(), ElementsAre(Pair(2, "4-5")));
  EXPECT_EQ(held("db", "log").pool(), "dedicated");
  EXPECT_THAT(held("db", "log").cpus(), ElementsAre(Pair(1, "2,10")));
  EXPECT_THAT(held("db", "log").original_cpus(), ElementsAre(Pair(1, "2")));
  EXPECT_EQ(held("web", "app").pool(), "web-NUMA2");
  EXPECT_TRUE(held("web", "app").cpus().empty());
  EXPECT_EQ(held("job", "app").pool(), "reclaim");
}

TEST_F(AdvisorWire, TheReservePoolIsListedEvenWhenEmpty) {
  EXPECT_TRUE(cpu_checkpoint(Snapshot{make_machine(sixteen_cpus)}).owners().contains("reserve"));
}

TEST_F(AdvisorWire, BothAdvisorsHearOfTheSameContainersAndOfNoInitContainer) {
  const auto for_cpu = cpu_advice_request(snapshot);
  const auto for_memory = memory_advice_request(snapshot);
  int containers = 0;
  for (const auto& [owner, entries] : for_cpu.owners()) {
    for (const auto& [name, entry] : entries.entries()) {
      EXPECT_TRUE(entry.has_container() && entry.has_holding()) << owner;
      if (name.empty()) continue;
      ++containers;
      EXPECT_NE(name, "setup");
      EXPECT_EQ(entry.container().milli_request(), 1500);
      EXPECT_EQ(for_memory.pods().at(owner).containers().at(name).request(), gib(1).value);
    }
  }
  EXPECT_EQ(containers, 8);
  EXPECT_EQ(container_list(snapshot).containers_size(), 8);
}

TEST_F(AdvisorWire, AnnotationsSayWhatWasDecidedNotWhatThePodClaimed) {
  EXPECT_EQ(annotations("web"), (StringMap{{level, "shared_cores"},
                                           {"numa_binding", "true"},
                                           {"numa_hint", "2"},
                                           {"cpuset_pool", "web"},
                                           {"oom_priority", "7"}}));
  EXPECT_EQ(
      annotations("db"),
      (StringMap{{level, "dedicated_cores"}, {"numa_binding", "true"}, {"oom_priority", "7"}}));
  EXPECT_EQ(annotations("job"), (StringMap{{level, "reclaimed_cores"}, {"oom_priority", "7"}}));
}

TEST_F(AdvisorWire, ABlockCountsOnceWhoeverListsIt) {
  for (const char* name : {"app", "log"}) block(entry("db", name), 1, "shared", 2);
  block(entry("reclaim"), 1, "shared", 2);
  block(entry("reclaim"), any_node, "own", 5);
  entry("interrupt").set_pool("interrupt");
  entry("web", "app").set_pool("web-NUMA2");
  entry("agent", "app").set_pool("system");

  const Layout layout = cpu_advice().layout.value();
  ASSERT_EQ(layout.blocks.size(), 2);
  EXPECT_EQ(layout.blocks[0].node, std::nullopt);
  EXPECT_EQ(layout.blocks[0].cpus, 5);
  EXPECT_EQ(layout.blocks[1].node, node1);
  EXPECT_THAT(layout.blocks[1].pools, ElementsAre("reclaim"));
  EXPECT_THAT(layout.blocks[1].containers,
              ElementsAre(ContainerId{{"db"}, "app"}, ContainerId{{"db"}, "log"}));
  EXPECT_THAT(layout.members, ElementsAre(Pair(ContainerId{{"web"}, "app"}, "web-NUMA2")));
}

// Our own two ends would agree on wrong field numbers, so these bytes are spelt out.
TEST_F(AdvisorWire, FieldNumbersAreKatalysts) {
  const auto field = [](int number, const std::string& bytes) {
    return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
  };
  const auto keyed = [&](const std::string& key, const std::string& value) {
    return field(1, field(1, key) + field(2, value));
  };
  const std::string minus_one = "\x08" + std::string(9, '\xff') + "\x01";
  const std::string blocks = field(2, "\x08\x05" + field(3, "id"));
  const std::string pool = field(1, "share") + field(2, minus_one + field(2, blocks));
  const std::string knobs = field(2, keyed(cpu_headroom_knob, R"({"1":2})"));
  ASSERT_TRUE(cpu.ParseFromString(keyed("share", keyed("", pool)) + "\x10\x01" + field(3, knobs)));

  const CpuAdvice advice = cpu_advice();
  EXPECT_EQ(advice.layout.value().blocks.at(0).cpus, 5);
  EXPECT_EQ(advice.layout.value().blocks.at(0).node, std::nullopt);
  EXPECT_TRUE(advice.layout.value().shared_overlaps_reclaimed);
  EXPECT_EQ(advice.headroom.value().at(node1), whole_cpus(2));

  auto container = describe_containers(*snapshot.pods().find({"job"}), Resource::cpu).at(1);
  container.clear_labels();
  container.clear_annotations();
  EXPECT_EQ(container.SerializeAsString(),
            field(1, "job") + field(2, "shop") + field(3, "job") + field(4, "log") + "\x28\x02" +
                field(9, "reclaimed_cores") + "\x50\x01\x58\xdc\x0b\x60\x01");
}

TEST_F(AdvisorWire, BlocksThatMakeNoSenseAreRejected) {
  struct Case {
    std::int64_t node;
    const char* id;
    std::uint64_t cpus;
    const char* message;
  };
  for (const auto& bad : std::vector<Case>{{0, "a", 3, "two different"},
                                           {1, "a", 2, "two different"},
                                           {4, "b", 1, "node 4"},
                                           {-2, "b", 1, "node -2"},
                                           {65536, "b", 1, "node 65536"},
                                           {0, "b", ~0ULL, "the machine has 16"},
                                           {0, "", 1, "no id"}}) {
    cpu.Clear();
    block(entry("share"), 0, "a", 2);
    block(entry("reclaim"), bad.node, bad.id, bad.cpus);
    EXPECT_THAT(rejection(cpu), HasSubstr(bad.message));
  }
}

TEST_F(AdvisorWire, PoolsAreTheirOwnOwnersAndLimitedInNumber) {
  entry("share").set_pool("other");
  EXPECT_THAT(rejection(cpu), HasSubstr("its own owner"));
  cpu.Clear();
  for (std::size_t pool = 0; pool <= most_advised_pools; ++pool) entry(std::to_string(pool));
  EXPECT_EQ(read_reply(cpu, snapshot).error().cause, Cause::limit);
}

TEST_F(AdvisorWire, BlocksAndPoolNamesAreLimited) {
  auto& pool = entry(std::string(longest_pool_name, 'p'));
  for (std::size_t id = 0; id < most_blocks; ++id) block(pool, any_node, std::to_string(id), 0);
  EXPECT_EQ(rejection(cpu), "accepted");
  block(pool, any_node, "one more", 0);
  EXPECT_THAT(rejection(cpu), HasSubstr("16384 blocks"));
  cpu.Clear();
  entry(std::string(longest_pool_name + 1, 'p'));
  EXPECT_THAT(rejection(cpu), HasSubstr("253 bytes"));
}

TEST_F(AdvisorWire, AReplyWithOnlyHeadroomHasNoLayout) {
  knob(cpu.add_knobs(), cpu_headroom_knob, R"({"1": 3.3, "2": "500m"})");
  EXPECT_FALSE(cpu_advice().layout);
  EXPECT_EQ(cpu_advice().headroom, (ByNode<MilliCpu>{{node1, {3300}}, {node2, {500}}}));
}

TEST_F(AdvisorWire, AnAdvisorWithNoFiguresYetTakesNoHeadroomAway) {
  for (const char* nothing : {"{}", "null"}) {
    knob(cpu.add_knobs(), cpu_headroom_knob, nothing);
    EXPECT_FALSE(cpu_advice().headroom);
  }
}

TEST_F(AdvisorWire, BadHeadroomRejectsTheWholeReply) {
  block(entry("reclaim"), any_node, "a", 14);
  auto* knobs = cpu.add_knobs();
  for (const std::string& text : std::vector<std::string>{
           "", "{", "[1]", "3", R"({"0":NaN})", R"({"0":"NaN"})", R"({"0":-1})", R"({"0":1e999})",
           R"({"0":1e30})", R"({"0":null})", R"({"0":[1]})", R"({"4":1})", R"({"-1":1})",
           R"({"x":1})", std::string(60'000, '['), std::string(70'000, ' ') + "{}"}) {
    knob(knobs, cpu_headroom_knob, text);
    EXPECT_THAT(rejection(cpu), HasSubstr(cpu_headroom_knob)) << quote(text);
  }
}

TEST_F(AdvisorWire, EveryMemoryKnobIsAppliedOrNamedAsNotApplied) {
  auto& app = (*(*memory.mutable_pods())["job"].mutable_containers())["app"];
  knob(&app, memory_limit_knob, "1073741824");
  knob(&app, "drop_cache", "true");
  knob(memory.add_knobs(), memory_headroom_knob, R"({"1":4294967296})");
  knob(memory.add_knobs(), "new_idea", "1");
  knob(memory.add_knobs(), memory_limit_knob, "5");
  memory.mutable_knobs(2)->set_cgroup_path("/kubepods/besteffort");

  const auto reply = read_reply(memory, snapshot).value();
  const auto& advice = std::get<MemoryAdvice>(reply.advice);
  EXPECT_EQ(advice.headroom, (ByNode<Bytes>{{node1, gib(4)}}));
  EXPECT_THAT(advice.limits, ElementsAre(Pair(ContainerId{{"job"}, "app"}, gib(1))));
  EXPECT_THAT(
      reply.knobs.settings,
      UnorderedElementsAre(testing::Field(&KnobSetting::knob, Knob::drop_cache),
                           testing::Field(&KnobSetting::knob, Knob::memory_limit_in_bytes)));
  EXPECT_THAT(reply.knobs.rejected, ElementsAre(testing::Field(&RejectedKnob::name, "new_idea")));

  for (const char* bad : {"", "0", "-1", "lots", "99999999999999999999"}) {
    knob(&app, memory_limit_knob, bad);
    EXPECT_THAT(rejection(memory), HasSubstr("job/app")) << bad;
  }
}

}  // namespace
}  // namespace qrmd
