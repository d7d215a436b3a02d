#include <list>
#include <regex>

#include "metrics/pressure/chores_thread.h"
#include "tests/support/commands.h"
#include "tests/support/daemon.h"
#include "tests/support/kubelet_cgroups.h"

// The real daemon and its probes on the real kernel, with busy processes in cgroups of their own.

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr auto spin = "while :; do :; done";
constexpr auto fill_memory = "x=x; while :; do x=$x$x; done";

// Some kernels forget a pin once a throttle has moved the process, so this one keeps coming back.
std::string spin_on(CpuId cpu) {
  return fmt::format(
      "while :; do taskset -cp {} $$ >/dev/null 2>&1; i=0; "
      "while [ $i -lt 5000 ]; do i=$((i+1)); done; done",
      cpu);
}

class Protection : public DaemonTest {
 protected:
  void SetUp() override {
    if (const auto why = KubeletCgroups::obstacle(); !why.empty()) GTEST_SKIP() << why;
    if (topology.cpus().size() < 2) GTEST_SKIP() << "a bystander needs a second CPU";
    cgroups.emplace();
    // At its usual weight the tier does harm too seldom for a test.
    cgroups->set_shares("kubepods/besteffort", 4096);
  }
  void TearDown() override {
    if (kubelet) DaemonTest::TearDown();
    if (cgroups) cgroups->remove("");
  }

  // With no budgets, any quota on a reclaimed pod is a throttle.
  void start_with(const std::string& settings = "") {
    const auto config = daemon.folder() / "config.yaml";
    std::ofstream{config} << fmt::format("reclaimed: {{cgroup: {}}}\n{}",
                                         cgroups->reclaimed_cgroup(), settings);
    flags = {{"--config", config}};
    start();
  }
  bool lacks(const std::string& sensor) const {
    return get("/readyz").body.contains("degraded " + sensor);
  }

  void add(const std::string& name, const std::string& level) {
    const bool reclaimed = level == "reclaimed";
    pods[name] =
        cgroups->add_pod(reclaimed ? "besteffort" : "burstable", name, reclaimed ? 2 : 1024);
    admit(TestPod{name, level, 0.1, mib(16)});
    ASSERT_TRUE(eventually([&] { return metric("qrmd_pressure_watched_pods") == pods.size(); }));
  }

  // Returns once the script runs, on that CPU alone. Start reclaimed pods first, or they may be
  // taken off the CPU before they are pinned to it.
  ChildProcess& run(const std::string& pod, CpuId cpu, const std::string& script) {
    const auto pinned = [&](std::vector<std::string> command) {
      command.insert(command.begin(), {"taskset", "-c", fmt::format("{}", cpu)});
      return command;
    };
    // Before Linux 6.2, joining a cpuset undoes the first pin.
    auto& process = processes.emplace_back(
        pinned(cgroups->inside(pods.at(pod) + "/main",
                               pinned({"sh", "-c", "echo started; " + script}))),
        daemon.folder() / std::to_string(processes.size()));
    EXPECT_TRUE(eventually([&] { return process.output().contains("started"); }))
        << process.output();
    return process;
  }

  // Returns the victim's process.
  ChildProcess& stage_a_conflict() {
    add("victim", "shared");
    add("offender", "reclaimed");
    add("bystander", "reclaimed");
    run("bystander", elsewhere, spin);
    run("offender", here, spin_on(here));
    return run("victim", here, spin);
  }

  // The sum of the series whose name and labels match.
  double sum(const std::string& name, const std::string& labels) const {
    const std::regex series{fmt::format(R"({}\{{.*{}.*\}} (\S+))", name, labels)};
    const std::string page = get("/metrics").body;
    double total = 0;
    for (const auto line : split(page, '\n')) {
      std::cmatch match;
      if (line.starts_with(name) && regex_match(line.begin(), line.end(), match, series)) {
        total += std::stod(match[1]);
      }
    }
    return total;
  }
  double blame(const std::string& pod) const {
    return sum("qrmd_pressure_total", fmt::format(R"(pod="victim".*offender_pod="{}")", pod));
  }
  double level(const std::string& pod) const {
    return sum("qrmd_suppression_level", fmt::format(R"(pod="{}")", pod));
  }
  bool throttled(const std::string& pod) const { return cgroups->has_cpu_limit(pods.at(pod)); }
  std::int64_t times_limited(const std::string& pod) const {
    const auto stat = read_kernel_file(path_of(cgroups->at(pods.at(pod)), "cpu.stat"));
    return number_after(stat.value(), "nr_throttled").value();
  }
  CpuSet cpus_of(const std::string& pod) const {
    const auto set_of = [&](const std::string& cgroup) {
      return cpu_list(cgroups->read(cgroup, "cpuset.cpus"));
    };
    // On v2 a container that names no CPUs has its pod's.
    const CpuSet own = set_of(pods.at(pod) + "/main");
    return own.empty() ? set_of(pods.at(pod)) : own;
  }

  const Topology topology = must(Topology::load(""));
  const CpuId here = topology.cpus().front();
  const CpuId elsewhere = (topology.cpus() - CpuSet{here}).front();
  std::optional<KubeletCgroups> cgroups;
  StringMap pods;
  std::list<ChildProcess> processes;
};

class Probes : public Protection {
 protected:
  void SetUp() override {
    Protection::SetUp();
    if (IsSkipped()) return;
    if (geteuid() != 0 || !std::filesystem::exists("/sys/kernel/btf/vmlinux")) {
      GTEST_SKIP() << "the probes need root, and a kernel with BTF";
    }
    start_with();
    // Only a lack of privileges excuses them: a program that the verifier rejects is a fault.
    const std::string notes = get("/readyz").body;
    if (lacks("ebpf") && notes.contains("not permitted")) GTEST_SKIP() << notes;
    ASSERT_FALSE(lacks("ebpf")) << notes;
  }
};

TEST_F(Probes, TheOffenderIsNamedAndThrottledUntilTheHarmEnds) {
  ChildProcess& victim = stage_a_conflict();
  const double at_start = blame("bystander");  // The victim may have met it before it was pinned.
  ASSERT_TRUE(eventually([&] { return throttled("offender"); }));
  EXPECT_TRUE(eventually([&] { return level("offender") > 0; }));
  EXPECT_TRUE(eventually([&] { return blame("offender") > 0; }));
  EXPECT_THAT(run_program({"./qrmd", "explain", "offender", "-o", "json", "--state-dir",
                           daemon.state_dir()})
                  .output,
              HasSubstr(R"("otherPod": "default/victim")"));
  EXPECT_TRUE(eventually([&] { return metric("qrmd_suppression_reaction_seconds_count") > 0; }));
  EXPECT_GT(sum("qrmd_stalled_seconds_total", R"(pod="victim".*stall="cpu-wait")"), 0);
  EXPECT_EQ(blame("bystander"), at_start);
  EXPECT_TRUE(eventually([&] { return !throttled("bystander"); }));
  EXPECT_FALSE(throttled("victim"));

  victim.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return !throttled("offender") && level("offender") == 0; }));
}

TEST_F(Probes, AThrottleThatOutlivesTheDaemonIsLiftedByTheNext) {
  ChildProcess& victim = stage_a_conflict();
  // Stopped, it cannot lift the throttle between the look and the kill.
  ASSERT_TRUE(eventually([&] {
    kill(daemon.process().id(), SIGSTOP);
    return throttled("offender") || kill(daemon.process().id(), SIGCONT) != 0;
  }));
  daemon.process().stop(SIGKILL);
  victim.stop(SIGKILL);
  ASSERT_TRUE(throttled("offender"));

  start();
  EXPECT_TRUE(eventually([&] { return !throttled("offender"); }));
  EXPECT_TRUE(eventually([&] { return cpus_of("offender") == topology.cpus(); }));
}

TEST_F(Probes, ACleanStopLiftsTheThrottle) {
  stage_a_conflict();
  ASSERT_TRUE(eventually([&] { return throttled("offender"); }));
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
  EXPECT_FALSE(throttled("offender"));
}

TEST_F(Probes, ADryRunNamesTheOffenderAndThrottlesNothing) {
  start_with("dryRun: true");
  stage_a_conflict();
  ASSERT_TRUE(eventually([&] { return blame("offender") > 0 && level("offender") > 0; }));
  EXPECT_FALSE(throttled("offender"));
  EXPECT_EQ(metric("qrmd_suppression_preemptions_total"), 0);
}

TEST_F(Probes, AWaitTooShortForAThrottleStillInterruptsTheOffender) {
  // The victim would have to lose all of its time to raise an alarm.
  start_with("pressure: {cpuWait: 100ms}");
  cgroups->set_shares("kubepods/besteffort", 256);
  stage_a_conflict();
  const int often = in_guest() ? 1 : 10;  // Under emulation the offender returns only slowly.
  EXPECT_TRUE(eventually([&] { return metric("qrmd_suppression_preemptions_total") >= often; }));
  EXPECT_EQ(blame("offender"), 0);
}

TEST_F(Probes, AnOffenderLeavesOnlyTheL3WhereItDidHarm) {
  if (topology.nodes().size() < 2) GTEST_SKIP() << "this machine has one NUMA node";
  const CpuSet harmed = topology.cache(here) & topology.node(topology.node_of(here)).cpus;
  add("victim", "shared");
  add("offender", "reclaimed");
  add("bystander", "reclaimed");
  for (const CpuId cpu : harmed) run("offender", cpu, spin_on(cpu));
  for (const CpuId cpu : harmed) run("victim", cpu, spin);
  // Whether it loses one CPU or both depends on how soon its harm returns.
  EXPECT_TRUE(eventually([&] {
    const CpuSet lost = topology.cpus() - cpus_of("offender");
    return !lost.empty() && harmed.contains(lost);
  }));
  EXPECT_EQ(cpus_of("bystander"), topology.cpus());
  EXPECT_EQ(cpus_of("victim"), topology.cpus());
}

TEST_F(Probes, WaitsAreCountedOnTheNodeWhereTheyHappen) {
  const NumaId last = topology.nodes_of(topology.cpus()).size() > 1
                          ? topology.by_distance(topology.node_of(here)).back()
                          : topology.node_of(here);
  const CpuId cpu = topology.node(last).cpus.front();
  add("victim", "shared");
  add("offender", "reclaimed");
  run("offender", cpu, spin_on(cpu));
  run("victim", cpu, spin);
  const auto there = fmt::format(R"(pod="victim".*numa_node="{}")", last);
  EXPECT_TRUE(eventually([&] { return sum("qrmd_pressure_total", there) > 0; }));
  EXPECT_GT(sum("qrmd_cpu_wait_seconds_count", there), 0);
}

TEST_F(Probes, APodThatWaitsBehindItsOwnThreadsIsNoVictim) {
  add("victim", "shared");
  add("bystander", "reclaimed");
  run("bystander", elsewhere, spin);
  for (int thread = 0; thread < 3; ++thread) run("victim", here, spin);
  const double before = sum("qrmd_cpu_wait_seconds_sum", R"(pod="victim")");
  const double at_start = blame("bystander");
  ASSERT_TRUE(
      eventually([&] { return sum("qrmd_cpu_wait_seconds_sum", R"(pod="victim")") > before + 1; }));
  EXPECT_EQ(blame("bystander"), at_start);
  EXPECT_TRUE(eventually([&] { return !throttled("bystander"); }));
}

TEST_F(Probes, APodThatItsOwnLimitThrottlesIsNoVictim) {
  // The limit stops it for some 95 ms in each 100, while the other pod has the CPU.
  start_with("pressure: {cpuWait: 60ms}");
  cgroups->set_shares("kubepods/besteffort", 2);
  add("victim", "shared");
  add("bystander", "reclaimed");
  cgroups->set_cpu_limit(pods.at("victim"), MilliCpu{50});
  run("bystander", here, spin);
  run("victim", here, spin);
  const auto before = times_limited("victim");
  const double at_start = blame("bystander");
  ASSERT_TRUE(eventually([&] { return times_limited("victim") > before + 10; }));
  EXPECT_EQ(blame("bystander"), at_start);
  EXPECT_TRUE(eventually([&] { return !throttled("bystander"); }));
}

TEST_F(Probes, ReclaimIsAStallUnlessThePodsOwnLimitCausesIt) {
  add("limited", "shared");
  add("victim", "shared");
  add("batch", "reclaimed");
  cgroups->set_memory_limit("kubepods", mib(48));
  cgroups->set_memory_limit(pods.at("limited"), mib(8));
  for (const auto* pod : {"limited", "victim"}) {
    EXPECT_EQ(run(pod, here, fill_memory).wait(), 128 + SIGKILL);
  }
  EXPECT_GT(sum("qrmd_stalled_seconds_total", R"(pod="victim".*stall="reclaim")"), 0);
  EXPECT_EQ(sum("qrmd_stalled_seconds_total", R"(pod="limited".*stall="reclaim")"), 0);

  add("agent", "shared");
  run("agent", here, fmt::format("printf {} >/proc/$$/comm; {}", CHORES_THREAD, fill_memory))
      .wait();
  EXPECT_EQ(sum("qrmd_stalled_seconds_total", R"(pod="agent".*stall="reclaim")"), 0);
}

TEST_F(Probes, TakingMemoryBackFromAnotherPodIsNoStall) {
  add("agent", "shared");
  add("batch", "reclaimed");
  ASSERT_TRUE(eventually([&] { return metric(R"(qrmd_pressure_sensor{kind="ebpf"})") == 1; }));
  run("batch", here, "exec sleep 600");
  const auto file =
      path_of(cgroups->at(pods.at("batch")), cgroups->v2 ? "memory.reclaim" : "memory.force_empty");
  run("agent", here, "echo 1G >" + file.string()).wait();
  EXPECT_EQ(sum("qrmd_stalled_seconds_total", R"(pod="agent".*stall="reclaim")"), 0);
}

TEST_F(Probes, TheyRestWithoutAReclaimedPodAndAPodsSeriesGoWithIt) {
  const std::string active = R"(qrmd_pressure_sensor{kind="ebpf"})";
  EXPECT_EQ(metric(active), 0);
  stage_a_conflict();
  ASSERT_TRUE(eventually([&] { return blame("offender") > 0; }));
  EXPECT_EQ(metric(active), 1);

  for (const auto* pod : {"offender", "bystander"}) must(kubelet->remove({pod}));
  EXPECT_THAT(get("/metrics").body, Not(HasSubstr(R"(pod="offender")")));
  EXPECT_TRUE(eventually([&] { return metric(active) == 0; }));
  must(kubelet->remove({"victim"}));
  EXPECT_THAT(get("/metrics").body, Not(HasSubstr(R"(pod="victim")")));
}

TEST_F(Protection, PsiStandsInForTheProbesAndSaysSo) {
  start_with("pressure: {sensor: psi}");
  if (lacks("psi")) GTEST_SKIP() << get("/readyz").body;
  EXPECT_THAT(get("/readyz").body, HasSubstr("PSI triggers stand in"));
  add("victim", "shared");
  add("offender", "reclaimed");
  add("sleeper", "reclaimed");
  EXPECT_EQ(metric(R"(qrmd_pressure_sensor{kind="psi"})"), 1);

  run("offender", here, spin_on(here));
  ChildProcess& victim = run("victim", here, spin);
  ASSERT_TRUE(eventually([&] { return throttled("offender") && blame("offender") > 0; }));
  EXPECT_FALSE(throttled("sleeper"));
  victim.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return !throttled("offender"); }));
}

TEST_F(Protection, PsiDoesNotTakeAPodsOwnLimitForContention) {
  start_with("pressure: {sensor: psi}");
  if (lacks("psi")) GTEST_SKIP() << get("/readyz").body;
  add("victim", "shared");
  add("bystander", "reclaimed");
  cgroups->set_cpu_limit(pods.at("victim"), MilliCpu{50});
  run("bystander", here, spin);
  run("victim", here, spin);
  // Nine seconds, in which even a trigger with the longest window fires several times.
  ASSERT_TRUE(eventually([&] { return times_limited("victim") > 90; }));
  EXPECT_EQ(blame("bystander"), 0);
  EXPECT_FALSE(throttled("bystander"));
}

TEST_F(DaemonTest, NoProbeIsLoadedForAnotherMachine) {
  admit(TestPod{"batch", "reclaimed", 1});
  EXPECT_THAT(get("/metrics").body, Not(HasSubstr("qrmd_pressure_sensor")));
}

}  // namespace
}  // namespace qrmd
