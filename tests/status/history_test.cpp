#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "host/status/chronicler.h"
#include "host/status/drawing.h"
#include "host/status/explanation.h"
#include "host/status/provenance.h"
#include "metrics/kernel_file.h"
#include "state/wall_clock.h"
#include "tests/support/test_node.h"

// The history and the drawings, on nodes that exist only in memory.

namespace qrmd::status {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

PodIntent named(const std::string& name) { return {{name}, "default", name}; }

// Tells its one observer of each change, as the supervisor would.
class ObservedNode final : public Dispatcher {
 public:
  explicit ObservedNode(const std::string& topology) : node_(topology, "0") {}

  SnapshotPtr snapshot() const override { return std::make_shared<Snapshot>(node_.snapshot); }
  Result<Hints> hints(Resource /*resource*/, const Intent& /*intent*/) override { return {}; }
  void submit(Request request, Done done) override {
    const SnapshotPtr before = snapshot();
    node_.snapshot = node_.snapshot.propose();
    EXPECT_EQ(node_.apply(request), "ok");
    observer_->changed(before, snapshot());
    done(snapshot());
  }
  void report(const PodIntent& /*pod*/, const Refusal& /*refusal*/) override {}
  void observe(Observer& observer) override { observer_ = &observer; }
  void forget(Observer& /*observer*/) override {}

 private:
  TestNode node_;
  Observer* observer_ = nullptr;
};

class Chronicle : public testing::Test {
 protected:
  void apply(Request request) { ASSERT_TRUE(node.ask(std::move(request))); }
  Conditions conditions() const {
    return {.now = wall_clock(), .suppressions = held, .sensing = true, .history = &history};
  }
  Json explained(const std::string& pod) const {
    return must(explain(*node.snapshot(), conditions(), pod));
  }
  std::size_t events() const {
    std::size_t count = 0;
    history.for_each([&](const Story& story) { count += story.events.size(); });
    return count;
  }

  ObservedNode node{large_machine};
  History history;
  Chronicler chronicler{node, history};
  Suppressions held;
};

TEST_F(Chronicle, APoolThatMovesIsOneEventThatEachOfItsPodsIsTold) {
  for (int web = 0; web < 250; ++web) apply(pod(fmt::format("web-{}", web), shared(), 0.1));
  const std::size_t before = events();
  apply(pod("db", exclusive(), 48));
  EXPECT_EQ(events(), before + 2);  // Its own two grants.

  const std::string told = explained("web-7").at("events").dump();
  EXPECT_THAT(told, HasSubstr("the CPUs of pool share lost "));
  EXPECT_THAT(told, HasSubstr("the memory nodes of floating pods lost "));
  EXPECT_THAT(told, HasSubstr(R"("otherPod":"default/db")"));
  apply(pod("late", shared(), 0.1));
  EXPECT_THAT(explained("late").dump(), Not(HasSubstr("default/db")));
}

TEST_F(Chronicle, PressureIsToldToVictimAndOffenderAndCountedOnce) {
  apply(pod("web", shared(), 1));
  apply(pod("batch", reclaimed(), 1));
  held[{"batch"}] = {.level = 0.75, .since = Moment::clock::now()};
  for (int stall = 0; stall < 1000; ++stall) {
    chronicler.pressed(
        {.victim = {"web"}, .offenders = {{"batch"}}, .cpus = cpu_list("0-7"), .stalled = 2ms},
        held);
  }
  const Json stalled = explained("web").at("events").back();
  EXPECT_EQ(stalled.at("message"), R"(waited 2.0 ms for CPUs 0-7 behind "default/batch")");
  EXPECT_EQ(stalled.at("count"), 1000);
  EXPECT_EQ(stalled.at("lostSeconds"), 2);
  const Json batch = explained("batch");
  EXPECT_EQ(batch.at("throttle").at("level"), 0.75);
  EXPECT_EQ(batch.at("events").back().at("otherPod"), "default/web");
  EXPECT_THAT(draw_status(describe_node(*node.snapshot(), conditions()), {}),
              AllOf(HasSubstr("web lost 2000.0 ms behind default/batch on node 0"),
                    HasSubstr("Throttled: batch: 75% of its CPU time is withheld")));
}

TEST_F(Chronicle, AnEvictedPodIsExplainedOnceItIsGone) {
  apply(pod("batch", reclaimed(), 1));
  history.note(named("batch"), {Kind::evicted, "rule rss-overuse"}, wall_clock());
  apply(Remove{{"batch"}});
  EXPECT_EQ(explained("batch").at("state"), "evicted");
  EXPECT_THAT(draw_explanation(explained("batch"), {}), HasSubstr("rule rss-overuse"));
}

TEST_F(Chronicle, ClaimsAndWaitingContainersAreShown) {
  Snapshot snapshot = *node.snapshot();
  snapshot.put_claim({.uid = {"c"}, .name_space = "shop", .name = "l3", .cpus = cpu_list("8-15")});
  for (const Standing standing : {Standing::waiting, Standing::predating}) {
    Pod pod{.intent = named(std::string{to_string(standing)}),
            .containers = {container("main", 4)},
            .cpu = {{.request = whole_cpus(4)}}};
    pod.containers[0].standing = standing;
    pod.containers[0].hindrance = "only 2 CPUs are free";
    snapshot.put(pod);
  }
  EXPECT_THAT(draw_status(describe_node(snapshot), {}),
              AllOf(HasSubstr("a  shop/l3  0     8-15"), HasSubstr("L3 8    a. a. "),
                    HasSubstr("waiting\n"), HasSubstr("predating\n")));
  EXPECT_THAT(describe_node(snapshot, {}, Audience::anyone).dump(), Not(HasSubstr("shop")));
  const auto why = [&](const char* pod) {
    return must(explain(snapshot, conditions(), pod)).at("containers").dump();
  };
  EXPECT_THAT(why("waiting"), HasSubstr("only 2 CPUs are free"));
  EXPECT_THAT(why("predating"), HasSubstr("until it restarts"));
}

TEST_F(Chronicle, APoolIsNotTheDefaultOneForItsNamesStart) {
  apply(pod("web", shared(), 1));
  apply(pod("db", with(shared(), &Rules::pool, "shared-db"), 1));
  EXPECT_THAT(draw_allocation(describe_node(*node.snapshot())), HasSubstr(": named pool"));
}

TEST_F(Chronicle, AFullNodeFitsEightyColumnsAndATerminalIsSparedThePooledPods) {
  for (int count = 0; count < 250; ++count) {
    const auto name = fmt::format("pod-{}-{}", count, std::string(count % 100, 'x'));
    apply(count < 60 ? pod(name, dedicated(), 3) : pod(name, shared(), 0.1));
  }
  const Json description = describe_node(*node.snapshot(), conditions());
  const std::string whole = draw_status(description, {});
  const std::string drawn = whole + draw_explanation(explained("pod-100-"), {});
  for (const auto line : split(drawn, '\n')) EXPECT_LE(line.size(), columns) << line;
  EXPECT_THAT(whole, HasSubstr("pod-249-"));
  EXPECT_THAT(draw_status(description, {.brief = true}),
              AllOf(HasSubstr("pod-59-"), Not(HasSubstr("pod-60-")), HasSubstr("190 more")));
}

// The QRM door turns such bytes away, but they may come by another.
TEST_F(Chronicle, BytesThatAreNotUtf8AreEscaped) {
  const std::string name = "bad\xff\x9b";
  history.describe({{name}, name, name, {}, {{"katalyst.kubewharf.io/" + name, name}}});
  apply(pod(name, dedicated(), {container(name, 2)}));
  history.note(named(name), {Kind::refused, name, name}, wall_clock());
  const Json description = describe_node(*node.snapshot(), conditions());
  const Json explanation = explained(name);
  EXPECT_EQ(explained(explanation.at("name")).at("uid"), explanation.at("uid"));
  for (const std::string& text : {description.dump(), draw_status(description, {}),
                                  explanation.dump(), draw_explanation(explanation, {})}) {
    EXPECT_THAT(text, AllOf(HasSubstr("x9b"), Not(HasSubstr("\xff")), Not(HasSubstr("\x9b"))));
  }
}

TEST(History, AFloodOfRefusalsStaysInBoundsAndTakesNothingFromRunningPods) {
  History history;
  history.arrive(named("db"));
  history.note(named("db"), {Kind::granted, "first"}, {});
  for (int count = 0; count < 5000; ++count) {
    const auto name = std::to_string(count);
    history.describe({.uid = {name}, .annotations = {{"qrmd.io/a", std::string(count * 4, 'x')}}});
    history.note(named(name), {Kind::refused, std::string(count, 'x')}, {});
    history.note(named("db"), {Kind::moved, name}, {});
    history.note_shared("share", {Kind::moved, name}, {});
  }
  std::size_t stories = 0;
  std::size_t bytes = 0;
  history.for_each([&](const Story& story) {
    ++stories;
    for (const Event& event : story.events) bytes += event.message.size();
    for (const auto& [key, value] : story.pod.annotations) bytes += value.size();
  });
  EXPECT_LE(stories, History::for_absent.stories + 1);
  EXPECT_LE(bytes, History::for_absent.bytes);
  EXPECT_FALSE(history.story({"0"}));
  EXPECT_THAT(history.story({"4999"}).value().unkept, testing::ElementsAre("qrmd.io/a"));
  EXPECT_EQ(history.shared_events({"share"}, 0).size(), History::most_shared_events);

  const auto events = history.story({"db"}).value().events;
  ASSERT_EQ(events.size(), History::most_events);
  EXPECT_EQ(events.front().message, "first");
  EXPECT_EQ(events.back().message, "4999");
}

TEST(Provenance, EachRuleIsCreditedToTheKeyThatDecidedIt) {
  const auto gave = [](const PodDescription& pod) {
    Json by_key;
    for (const Json& key : trace_keys(pod, *make_machine(sixteen_cpus))) {
      by_key[key.at("key").get<std::string>()] = key.at("gave");
    }
    return by_key;
  };
  EXPECT_EQ(gave({.annotations = {{"qrmd.io/cpu-policy-options", "full-pcpus-only"}},
                  .qos = KubernetesQos::guaranteed}),
            Json::parse(R"({"qosClass": {"class": "dedicated", "binding": "local",
                                         "ownership": "container"},
                            "qrmd.io/cpu-policy-options": {"coreUse": "whole-only"}})"));
  EXPECT_EQ(gave({.labels = {{"koordinator.sh/qosClass", "LS"}}, .qos = KubernetesQos::guaranteed}),
            Json::parse(R"({"koordinator.sh/qosClass": {"class": "shared"}, "qosClass": {}})"));
  EXPECT_EQ(gave({.labels = {{"koordinator.sh/qosClass", "LSR"}},
                  .annotations = {{"katalyst.kubewharf.io/qos_level", "reclaimed_cores"}},
                  .qos = KubernetesQos::guaranteed}),
            Json::parse(R"({"katalyst.kubewharf.io/qos_level": {"class": "reclaimed"},
                            "koordinator.sh/qosClass": {}, "qosClass": {}})"));
}

}  // namespace
}  // namespace qrmd::status
