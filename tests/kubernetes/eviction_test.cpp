#include <sys/mman.h>

#include "tests/support/cluster_test.h"
#include "tests/support/kernel_cgroups.h"

namespace qrmd {
namespace {

using testing::HasSubstr;

class Evictions : public ClusterTest {
 protected:
  Evictions() { more_settings["eviction"]["patience"] = "100ms"; }

  TestPod run_batch(const std::string& pod) {
    return started(run({pod, "reclaimed", 1, mib(100)}));
  }
  // A budget does not hold for a pod that has not started.
  TestPod started(TestPod created) const {
    const std::string pod = created.description.name;
    api().send(Verb::patch, path_of(created), {{"metadata", {{"labels", {{"app", pod}}}}}});
    const Json ready = {{"type", "Ready"}, {"status", "True"}};
    api().send(Verb::patch, path_of(created) + "/status",
               {{"status", {{"phase", "Running"}, {"conditions", Json::array({ready})}}}});
    return created;
  }
  void protect(const TestPod& pod) const {
    const auto budgets = "/apis/policy/v1/namespaces/" + name + "/poddisruptionbudgets";
    const Json selector = {{"matchLabels", {{"app", pod.description.name}}}};
    api().send(Verb::create, budgets,
               {{"metadata", {{"name", "budget"}}},
                {"spec", {{"minAvailable", 1}, {"selector", selector}}}});
    api().send(Verb::patch, budgets + "/budget/status",
               {{"status", {{"observedGeneration", 1}, {"disruptionsAllowed", 0}}}});
  }
  TestPod take_every_cpu() { return run({"owner", "dedicated", 14}); }

  // Absent unless the pod is being deleted.
  std::optional<int> grace_of(const TestPod& pod) const {
    const Json grace = api().get(path_of(pod))["metadata"]["deletionGracePeriodSeconds"];
    return grace.is_null() ? std::nullopt : std::optional{grace.get<int>()};
  }
  [[nodiscard]] bool counted(const char* reason, const char* outcome) const {
    const auto series =
        fmt::format(R"(qrmd_evictions_total{{outcome="{}",reason="{}"}})", outcome, reason);
    return eventually([&] { return metric(series) == 1; });
  }
};

TEST_F(Evictions, AStrandedPodIsEvictedUnlessABudgetForbidsIt) {
  const TestPod guarded = run_batch("guarded");
  const TestPod plain = run_batch("plain");
  protect(guarded);
  const TestPod owner = take_every_cpu();

  EXPECT_THAT(event(plain, "Evicted"), HasSubstr("left waiting on CPUs 0,8"));
  EXPECT_THAT(event(guarded, "EvictionBlocked"), HasSubstr("reserved-cpus"));
  EXPECT_TRUE(counted("reserved-cpus", "evicted"));
  EXPECT_TRUE(counted("reserved-cpus", "blocked"));
  EXPECT_EQ(grace_of(plain), 30);
  EXPECT_EQ(grace_of(guarded), std::nullopt);
  EXPECT_EQ(grace_of(owner), std::nullopt);
}

TEST_F(Evictions, ALaterPodOfTheSameNameIsLeftAlone) {
  admit(local({"batch", "reclaimed", 1}));
  const TestPod later = started(create({"batch", "shared", 1}));
  take_every_cpu();
  EXPECT_TRUE(counted("reserved-cpus", "gone"));
  EXPECT_EQ(grace_of(later), std::nullopt);
}

TEST_F(Evictions, ADryRunOnlyReports) {
  more_settings["dryRun"] = true;
  restart_with_settings();
  const TestPod pod = run_batch("batch");
  take_every_cpu();
  EXPECT_TRUE(counted("reserved-cpus", "dry-run"));
  EXPECT_EQ(grace_of(pod), std::nullopt);
}

TEST_F(Evictions, WithoutAnApiServerItSaysSoAndThePodKeepsItsGrant) {
  flags.erase("--kubeconfig");
  start();
  const TestPod pod = run_batch("batch");
  take_every_cpu();
  EXPECT_TRUE(counted("reserved-cpus", "unavailable"));
  EXPECT_TRUE(
      eventually([&] { return get("/readyz").body.contains("degraded eviction: there is no"); }));
  EXPECT_TRUE(holds(pod));
}

TEST_F(Evictions, NothingIsWatchedUntilThereIsAReclaimedPod) {
  run({"web", "shared", 1});
  catch_up();
  EXPECT_EQ(metric("qrmd_eviction_looks_total"), 0);
  run_batch("batch");
  EXPECT_TRUE(eventually([&] { return metric("qrmd_eviction_looks_total") > 0; }));
}

// The limit is 256Mi, so the floor is 32Mi.
TEST_F(Evictions, RealGrowthTowardsThePodsLimitEvictsOnePodPastABlockedOne) {
  KernelCgroups cgroups;
  if (!cgroups.usable()) GTEST_SKIP() << "cgroups cannot be made here";
  cgroups.make("kubepods");
  cgroups.write("kubepods", cgroups.memory_max, mib(256).value);
  flags["--cgroup-root"] = cgroups.root();
  start();
  const auto grow = [&](const TestPod& pod, const char* qos, Bytes size) {
    cgroups.run(fmt::format("kubepods/{}/pod{}", qos, pod.description.uid), [size] {
      std::ignore = mmap(nullptr, static_cast<std::size_t>(size.value), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    });
  };

  const TestPod guarded = run_batch("guarded");
  const TestPod large = run_batch("large");
  const TestPod small = run_batch("small");
  const TestPod web = run({"web", "shared", 1});
  protect(guarded);
  grow(guarded, "besteffort", mib(50));
  grow(large, "besteffort", mib(40));
  grow(small, "besteffort", mib(20));
  grow(web, "burstable", mib(125));

  EXPECT_THAT(event(large, "Evicted"), HasSubstr("of 256Mi available, below the floor of 32Mi"));
  EXPECT_TRUE(counted("system-memory", "blocked"));
  EXPECT_EQ(grace_of(large), 1);
  // No kubelet ends the victim's process, so the shortage stands.
  const auto looks = metric("qrmd_eviction_looks_total").value();
  ASSERT_TRUE(eventually([&] { return metric("qrmd_eviction_looks_total") > looks + 5; }));
  for (const TestPod& pod : {guarded, small, web}) EXPECT_EQ(grace_of(pod), std::nullopt);
}

}  // namespace
}  // namespace qrmd
