#include "host/advisor/scripted_advisor.h"
#include "tests/support/daemon.h"
#include "tests/support/kernel_cgroups.h"

namespace qrmd {
namespace {

using testing::HasSubstr;

// The daemon on a cgroup root of the test's own, planning for CPUs 0 and 1.
class DaemonCgroups : public DaemonTest {
 protected:
  void SetUp() override {
    if (!tree.usable()) GTEST_SKIP() << "cgroups cannot be made here";
    for (const auto& name : {job, web}) tree.make(name + "/1f3c");
    if (!cpu_list(tree.cpus("kubepods")).contains(cpu_list("0-1"))) {
      GTEST_SKIP() << "this needs CPUs 0 and 1";
    }
    flags = {{"--topology", "numa:1(memory=8GiB) core:2 pu:1"},
             {"--reserved-cpus", "0"},
             {"--cgroup-root", tree.root()},
             {"--config", daemon.folder() / "config.yaml"}};
    start_with("");
  }
  void TearDown() override {
    if (!IsSkipped()) DaemonTest::TearDown();
  }

  void start_with(const std::string& more_config) {
    put_file(flags["--config"],
             "cgroup: {writeUnderTopology: true, cpuBudgets: true}\n" + more_config);
    start();
  }

  KernelCgroups tree;
  const std::string job = "kubepods/besteffort/podjob";
  const std::string web = "kubepods/burstable/podweb";
};

TEST_F(DaemonCgroups, ABudgetOutlivesAKillAndEndsWithAStopWhileThePinsStay) {
  admit(TestPod{"web", "shared", 0.25});
  admit(TestPod{"job", "reclaimed", 0.5});
  EXPECT_BECOMES(tree.quota(job), "75000 100000");
  EXPECT_BECOMES(tree.cpus(web + "/1f3c"), "1");
  start();
  must(kubelet->remove({"web"}));
  EXPECT_BECOMES(tree.quota(job), "100000 100000");
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
  EXPECT_EQ(tree.quota(job), "max 100000");
  EXPECT_EQ(tree.read(job, "cpu.idle"), "0");
  EXPECT_EQ(tree.cpus(job + "/1f3c"), "1");
}

TEST_F(DaemonCgroups, AReloadMovesPoolsAndGivesBackWhatIsTurnedOff) {
  flags.erase("--reserved-cpus");
  start_with("cpu.reserved: 0");
  admit(TestPod{"web", "shared", 0.25});
  admit(TestPod{"job", "reclaimed", 0.5});
  EXPECT_BECOMES(tree.quota(job), "75000 100000");
  put_file(flags["--config"], "cgroup: {writeUnderTopology: true, idleClass: false}");
  EXPECT_BECOMES(tree.quota(job), "max 100000");
  EXPECT_BECOMES(tree.read(job, "cpu.idle"), "0");
  EXPECT_BECOMES(tree.cpus(web + "/1f3c"), "0-1");
}

TEST_F(DaemonCgroups, AnUninstallUndoesWhatAKilledDaemonLeft) {
  admit(TestPod{"web", "shared", 0.25});
  admit(TestPod{"job", "reclaimed", 0.5});
  EXPECT_BECOMES(tree.quota(job), "75000 100000");
  EXPECT_BECOMES(tree.cpus(web + "/1f3c"), "1");
  EXPECT_THAT(uninstall(), HasSubstr("another qrmd"));
  daemon.process().stop(SIGKILL);
  EXPECT_THAT(uninstall({"--dry-run"}), HasSubstr("left as it is"));
  std::filesystem::rename(daemon.state_dir(), daemon.folder() / "elsewhere");
  EXPECT_THAT(uninstall(), HasSubstr("has not run here"));
  std::filesystem::rename(daemon.folder() / "elsewhere", daemon.state_dir());
  EXPECT_EQ(tree.quota(job), "75000 100000");

  EXPECT_THAT(uninstall(), HasSubstr("the node is restored"));
  EXPECT_EQ(tree.quota(job), "max 100000");
  EXPECT_EQ(tree.read(job, "cpu.idle"), "0");
  for (const auto& pod : {job, web}) EXPECT_EQ(tree.cpus(pod + "/1f3c"), tree.cpus("kubepods"));
  start();
  EXPECT_TRUE(node().empty());
}

TEST_F(DaemonCgroups, NothingIsWrittenInADryRunNorUnaskedForAnotherMachine) {
  start_with("dryRun: true");
  admit(TestPod{"job", "reclaimed", 0.5});
  EXPECT_BECOMES(metric(R"(qrmd_cgroup_writes_withheld_total{file="cpu.idle"})").has_value(), true);
  flags.erase("--config");
  start();
  admit(TestPod{"web", "shared", 0.25});
  EXPECT_THAT(get("/metrics").body, testing::Not(HasSubstr("qrmd_cgroups_")));
  EXPECT_EQ(tree.quota(job), "max 100000");
  EXPECT_EQ(tree.cpus(job + "/1f3c"), tree.cpus("kubepods"));
}

TEST_F(DaemonCgroups, CpusetsAreLeftToAKubeletWithItsStaticPolicy) {
  put_file(daemon.folder() / "cpu_manager_state", R"({"policyName":"static","checksum":1})");
  start();
  admit(TestPod{"job", "reclaimed", 0.5});
  EXPECT_BECOMES(tree.quota(job), "100000 100000");
  EXPECT_EQ(tree.cpus(job + "/1f3c"), tree.cpus("kubepods"));
  EXPECT_THAT(get("/readyz").body, HasSubstr("static CPU policy"));
}

TEST_F(DaemonCgroups, AKnobThatCannotBeAppliedIsCountedWithItsReason) {
  flags["--advisor-dir"] = daemon.folder() / "advisor";
  start_with("advisor.interval: 100ms");
  const auto advisor =
      must(ScriptedAdvisor::start(flags["--advisor-dir"], ScriptedAdvisor::Mode::polled));
  ASSERT_TRUE(advisor->give({.cpu_knobs = {{"cgroup_config", R"({"cpu_quota":50000})"}}}));
  const std::string series =
      R"(qrmd_advice_knobs_not_applied_total{knob="cgroup_config",reason="outside",resource="cpu"})";
  EXPECT_BECOMES(metric(series).has_value(), true);
}

}  // namespace
}  // namespace qrmd
