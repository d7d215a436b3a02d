#include <fstream>

#include "host/advisor/protocol.h"
#include "host/advisor/scripted_advisor.h"
#include "tests/support/daemon.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::Not;
using Mode = ScriptedAdvisor::Mode;

constexpr auto headroom_of_node_1 = R"(qrmd_headroom_cpus{numa_node="1"})";

// Two CPUs of node 1 and the four of node 3 for reclaimed pods, with half a CPU to request on 1.
Script lend_little() {
  return {.pools = {{"reclaim", {{1, 2}, {3, 4}}}},
          .cpu_knobs = {{cpu_headroom_knob, R"({"1":0.5,"3":4})"}},
          .memory_knobs = {{memory_headroom_knob, R"({"1":1073741824,"3":4294967296})"}}};
}

class WithAdvisorDir : public DaemonTest {
 protected:
  WithAdvisorDir() {
    flags["--advisor-dir"] = dir;
    configure("{interval: 200ms, expiry: 1h}");
  }

  void configure(std::string_view advisor) {
    flags["--config"] = daemon.folder() / "config.yaml";
    std::ofstream{flags["--config"]} << "advisor: " << advisor << "\n";
  }

  double count(std::string_view what, std::string_view resource = "cpu",
               std::string_view reason = "") const {
    const auto why = reason.empty() ? "" : fmt::format(R"(reason="{}",)", reason);
    return metric(fmt::format(R"(qrmd_advice_{}_total{{advisor="external",{}resource="{}"}})", what,
                              why, resource))
        .value();
  }

  bool link_is(std::string_view state) const {
    return metric(fmt::format(R"(qrmd_advisor_link{{resource="cpu",state="{}"}})", state)) == 1;
  }

  std::filesystem::path dir = daemon.folder() / "advisor";
};

class ExternalAdvisor : public WithAdvisorDir, public testing::WithParamInterface<Mode> {
 protected:
  void TearDown() override {
    advisor.reset();
    WithAdvisorDir::TearDown();
  }

  void start_advisor() {
    advisor.reset();
    advisor = must(ScriptedAdvisor::start(dir, GetParam()));
  }

  // Starts an advisor, and returns once reclaimed pods have only what it lends.
  void follow_advice() {
    start_advisor();
    ASSERT_TRUE(advisor->give(lend_little()));
    ASSERT_TRUE(eventually([&] {
      return metric(headroom_of_node_1) == 0.5 &&
             metric(R"(qrmd_headroom_memory_bytes{numa_node="1"})") == gib(1).value;
    }));
  }

  std::unique_ptr<ScriptedAdvisor> advisor;
};
INSTANTIATE_TEST_SUITE_P(Modes, ExternalAdvisor, testing::Values(Mode::polled, Mode::streaming),
                         [](const auto& mode) {
                           return mode.param == Mode::polled ? "Polled" : "Streaming";
                         });

TEST_P(ExternalAdvisor, SizesPoolsAndSteersBoundReclaimedPods) {
  EXPECT_THAT(get("/readyz").body, HasSubstr("external-cpu-advisor"));
  EXPECT_EQ(get("/readyz").status, 200);
  EXPECT_TRUE(link_is("down"));
  EXPECT_EQ(admit(TestPod{"floating", "reclaimed", 0.5}).cpus.size(), 14);

  follow_advice();
  EXPECT_EQ(now("floating").cpus.size(), 6);
  EXPECT_EQ(admit(TestPod{"bound", "reclaimed", 2}.bound()).cpus, cpu_list("6-7,14-15"));
  const auto* const state = GetParam() == Mode::polled ? "polling" : "streaming";
  EXPECT_TRUE(eventually([&] { return link_is(state); }));
  EXPECT_TRUE(eventually([&] { return get("/readyz").body == "ready\n"; }));
}

TEST_P(ExternalAdvisor, LeavesADedicatedPodItsCpus) {
  const CpuSet own = admit(TestPod{"db", "dedicated", 2}.bound()).cpus;
  admit(TestPod{"web", "shared", 1});
  start_advisor();
  ASSERT_TRUE(advisor->give({.pools = {{"share", {{any_node, 3}}}, {"reclaim", {{any_node, 5}}}}}));
  EXPECT_TRUE(eventually([&] { return now("web").cpus.size() == 3; }));
  EXPECT_EQ(now("db").cpus, own);
}

TEST_P(ExternalAdvisor, HearsOfPodsAsTheyComeAndGoWithoutWaitingForThePoll) {
  configure("{interval: 1h, expiry: 5h}");
  start();
  admit(TestPod{"early", "shared", 1}.with({"setup", Role::init}, 1, gib(1)));
  start_advisor();
  const auto knows_only = [&](const std::string& pod) {
    return eventually([&] {
      const std::set<ContainerId> expected{{{pod}, "main"}};
      return advisor->known(Resource::cpu) == expected &&
             advisor->known(Resource::memory) == expected;
    });
  };
  EXPECT_TRUE(knows_only("early"));
  admit(TestPod{"late", "reclaimed", 1});
  must(kubelet->remove({"early"}));
  EXPECT_TRUE(knows_only("late"));
}

TEST_P(ExternalAdvisor, BadAdviceIsCountedAndChangesNothing) {
  admit(TestPod{"job", "reclaimed", 1});
  follow_advice();
  const auto before = node();

  Script negative = {.pools = {{"reclaim", {{2, 1}}}},
                     .cpu_knobs = {{cpu_headroom_knob, R"({"1":-1})"}},
                     .memory_knobs = {{memory_headroom_knob, "{"}}};
  ASSERT_TRUE(advisor->give(negative));
  EXPECT_TRUE(eventually([&] {
    return count("rejected", "cpu", "invalid") > 0 && count("rejected", "memory", "invalid") > 0;
  }));
  EXPECT_THAT(get("/readyz").body, HasSubstr("is negative"));

  // Five CPUs of a node with four: only the ledger's policies can tell.
  ASSERT_TRUE(advisor->give(
      {.pools = {{"reclaim", {{2, 5}}}}, .cpu_knobs = {{cpu_headroom_knob, R"({"1":3})"}}}));
  EXPECT_TRUE(eventually([&] { return !get("/readyz").body.contains("is negative"); }));
  EXPECT_THAT(get("/readyz").body, HasSubstr("external-cpu-advisor: advice rejected"));
  EXPECT_EQ(node(), before);
  EXPECT_EQ(metric(headroom_of_node_1), 0.5);
}

TEST_P(ExternalAdvisor, AKnobIsAppliedOrElseCountedAndLoggedOnce) {
  admit(TestPod{"job", "reclaimed", 1});
  start_advisor();
  const Script script{
      .container_knobs = {
          {{{"job"}, "main"},
           {{memory_limit_knob, "536870912"}, {"drop_cache", "true"}, {"x\n", ""}}}}};
  const auto unapplied = [&](std::string_view knob, std::string_view reason) {
    return metric(fmt::format(
        R"(qrmd_advice_knobs_not_applied_total{{knob="{}",reason="{}",resource="memory"}})", knob,
        reason));
  };
  ASSERT_TRUE(advisor->give(script) && advisor->give(script));
  EXPECT_TRUE(eventually([&] {
    return unapplied("drop_cache", "read-only") >= 2 && unapplied("unknown", "unknown") >= 2;
  }));
  EXPECT_EQ(now("job").memory_limit, mib(512));
  const std::string log = daemon.process().output();
  EXPECT_THAT(log, HasSubstr(R"(knob "x\x0a" is not applied)"));
  EXPECT_THAT(log.substr(log.find("drop_cache") + 1), Not(HasSubstr("drop_cache")));
}

TEST_P(ExternalAdvisor, AdviceExpiresWhileTheAdvisorHangs) {
  configure("{interval: 200ms, expiry: 2s}");
  start();
  const CpuSet unadvised = admit(TestPod{"job", "reclaimed", 1}).cpus;
  start_advisor();
  ASSERT_TRUE(eventually([&] {
    return advisor->give(lend_little()) && now("job").cpus != unadvised &&
           count("accepted", "memory") > 0;
  }));
  advisor->hang();
  EXPECT_TRUE(eventually([&] {
    return count("expired") > 0 && count("expired", "memory") > 0 && now("job").cpus == unadvised;
  }));
  EXPECT_EQ(metric(headroom_of_node_1), 4);
  EXPECT_THAT(get("/readyz").body, HasSubstr("external-cpu-advisor"));
}

TEST_P(ExternalAdvisor, HeadroomExpiresWhileOnlyPoolsAreAdvised) {
  configure("{interval: 200ms, expiry: 1s}");
  start();
  start_advisor();
  Script script = lend_little();
  ASSERT_TRUE(eventually([&] { return advisor->give(script) && metric(headroom_of_node_1) != 4; }));
  script.cpu_knobs.clear();
  EXPECT_TRUE(eventually([&] { return advisor->give(script) && metric(headroom_of_node_1) == 4; }));
}

TEST_P(ExternalAdvisor, AHangingAdvisorHoldsUpNeitherAdmissionNorAStop) {
  follow_advice();
  advisor->hang();
  admit(TestPod{"first", "shared", 1});
  ASSERT_TRUE(eventually([&] { return advisor->unanswered_calls() >= 2; }));
  EXPECT_EQ(admit(TestPod{"second", "dedicated", 2}.bound()).cpus.size(), 2);
  must(kubelet->remove({"first"}));
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
  EXPECT_FALSE(std::filesystem::exists(plugin_socket(dir, Resource::cpu)));
}

TEST_P(ExternalAdvisor, ARestartedAdvisorIsToldEverythingAgain) {
  admit(TestPod{"job", "reclaimed", 1});
  follow_advice();
  advisor.reset();
  EXPECT_TRUE(eventually([&] { return link_is("down"); }));
  EXPECT_EQ(now("job").cpus.size(), 6);

  start_advisor();
  ASSERT_TRUE(advisor->give({.pools = {{"reclaim", {{2, 3}}}}}));
  EXPECT_TRUE(eventually([&] { return now("job").cpus.size() == 3; }));
  EXPECT_EQ(advisor->known(Resource::cpu).size(), 1);
}

TEST_P(ExternalAdvisor, StoredAdviceOutlivesARestartByOnePeriod) {
  admit(TestPod{"job", "reclaimed", 1});
  follow_advice();
  advisor.reset();
  start();
  EXPECT_EQ(now("job").cpus.size(), 6);

  configure("{expiry: 100ms}");
  start();
  EXPECT_TRUE(eventually([&] { return count("expired") == 1; }));
  EXPECT_EQ(now("job").cpus.size(), 14);
}

TEST_P(ExternalAdvisor, StoredAdviceGoesAtOnceWhenAdvisorsAreTurnedOff) {
  admit(TestPod{"job", "reclaimed", 1});
  follow_advice();
  flags.erase("--advisor-dir");
  start();
  EXPECT_EQ(now("job").cpus.size(), 14);
  EXPECT_EQ(metric(headroom_of_node_1), 4);
}

TEST_F(WithAdvisorDir, TheExampleAdvisorLendsHalf) {
  ChildProcess example{{"./example-advisor", dir}, daemon.folder() / "example.log"};
  EXPECT_TRUE(eventually([&] { return metric(headroom_of_node_1) == 2; })) << example.output();
  EXPECT_EQ(metric(R"(qrmd_headroom_cpus{numa_node="0"})"), 1);
  EXPECT_TRUE(eventually([&] { return get("/readyz").body == "ready\n"; }));
  EXPECT_EQ(example.stop(SIGTERM), 0);
}

TEST_F(WithAdvisorDir, TheBuiltInAdvisorMeasuresOnlyTheRealMachine) {
  const auto accepted = [&](std::string_view resource) {
    return metric(
        fmt::format(R"(qrmd_advice_accepted_total{{advisor="built-in",resource="{}"}})", resource));
  };
  EXPECT_EQ(accepted("memory"), std::nullopt);

  flags = {{"--cgroup-root", daemon.folder()}};
  configure("{interval: 200ms}");
  start();
  EXPECT_GE(accepted("memory"), 1);
  EXPECT_TRUE(eventually([&] { return accepted("cpu") >= 1; }));
}

}  // namespace
}  // namespace qrmd
