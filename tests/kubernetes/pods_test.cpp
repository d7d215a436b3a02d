#include "reactors/kubernetes/watched_pod.h"
#include "tests/support/cluster_test.h"
#include "tests/support/kernel_cgroups.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::Not;

class Pods : public ClusterTest {
 protected:
  [[nodiscard]] bool annotated(const TestPod& pod, const std::string& value) const {
    return eventually([&] {
      return api().get(path_of(pod))["metadata"]["annotations"][std::string{bind_result_key}] ==
             value;
    });
  }
  std::optional<double> collected(const std::string& reason) const {
    return metric(fmt::format(R"(qrmd_collected_pods_total{{reason="{}"}})", reason));
  }
  std::optional<double> annotations_written() const {
    return metric(R"(qrmd_kubernetes_requests_total{code="200",purpose="annotations"})");
  }
  // Makes the mirror, and returns the static pod.
  TestPod create_static(const std::string& pod) {
    TestPod mirror =
        TestPod{pod, "shared", 1}.bound().annotated("kubernetes.io/config.mirror", pod);
    create(mirror);
    return local(mirror);
  }
};

TEST_F(Pods, ABoundReclaimedPodIsAdmittedAnnotatedDeletedAndFreed) {
  const TestPod pod = create(TestPod{"batch", "reclaimed", 1}.bound());
  const NodeSet nodes = admit(pod).mems;
  ASSERT_EQ(nodes.size(), 1);
  EXPECT_TRUE(annotated(pod, nodes.list()));
  erase(pod);
  EXPECT_TRUE(freed(pod));
  EXPECT_TRUE(eventually([&] { return collected("deleted") == 1; }));
  EXPECT_THAT(daemon.process().output(), Not(HasSubstr("kubernetes: cannot")));
}

TEST_F(Pods, AWrongAnnotationIsCorrectedAndARightOneIsLeftAlone) {
  const TestPod pod = run(TestPod{"db", "dedicated", 2}.exclusive());
  const std::string node = now(pod.description.uid.text).mems.list();
  ASSERT_TRUE(annotated(pod, node));
  annotate(pod, std::string{bind_result_key}, "7");
  ASSERT_TRUE(annotated(pod, node));
  ASSERT_TRUE(eventually([&] { return annotations_written() >= 2; }));
  catch_up();
  EXPECT_EQ(annotations_written(), 2);

  start();
  catch_up();
  EXPECT_EQ(annotations_written(), std::nullopt);
}

TEST_F(Pods, OneTakenOverFromAKubeletGetsItsNameAndRequestsAndStaysPut) {
  const PodUid uid = create({"db", "dedicated", 3, gib(2)}).description.uid;
  const Json pins{{"setup", "2-5"}, {"main", "2,5,15"}};
  put_file(daemon.folder() / "cpu_manager_state",
           Json{{"policyName", "static"}, {"entries", {{uid.text, pins}}}}.dump());
  flags["--migrate-from"] = daemon.folder();
  start();
  EXPECT_TRUE(eventually([&] {
    return metric(fmt::format(R"(qrmd_container_memory_bytes{{namespace="{}",pod="db",uid="{}",)"
                              R"(container="main",qos="dedicated",numa_nodes="0-3"}})",
                              name, uid)) == gib(2).value;
  })) << get("/metrics").body;
  EXPECT_EQ(now(uid.text).cpus, cpu_list("2,5,15"));
  EXPECT_EQ(admit(TestPod{"web", "shared", 1}).cpus, cpu_list("1,3-4,6-7,9-14"));
}

TEST_F(Pods, ALaterPodOfTheSameNameIsNotAnnotated) {
  admit(local(TestPod{"web", "shared", 1}.bound()));
  const TestPod later = create({"web", "shared", 1});
  catch_up();
  EXPECT_FALSE(api().get(path_of(later))["metadata"]["annotations"].contains(bind_result_key));
}

TEST_F(Pods, ATerminatingPodKeepsItsGrantUntilItFinishes) {
  const TestPod pod = run(TestPod{"db", "dedicated", 2}.bound());
  api().send(Verb::remove, path_of(pod), {{"gracePeriodSeconds", 600}});
  catch_up();
  EXPECT_TRUE(holds(pod));
  api().send(Verb::patch, path_of(pod) + "/status", {{"status", {{"phase", "Succeeded"}}}});
  EXPECT_TRUE(freed(pod));
}

TEST_F(Pods, ADeletedPodKeepsItsGrantWhileItsCgroupHoldsAProcess) {
  KernelCgroups cgroups{KernelCgroups::Version::v2};
  if (!cgroups.usable()) GTEST_SKIP() << "this needs a cgroup v2 hierarchy that may be written";
  flags["--cgroup-root"] = cgroups.root();
  start();
  const TestPod pod = run(TestPod{"db", "dedicated", 2}.bound());
  cgroups.run(fmt::format("kubepods/pod{}/main", pod.description.uid));
  ASSERT_TRUE(annotated(pod, now(pod.description.uid.text).mems.list()));
  erase(pod);
  catch_up();
  EXPECT_TRUE(holds(pod));
  cgroups.end_processes();
  EXPECT_TRUE(freed(pod));
}

TEST_F(Pods, AStaticPodIsAnnotatedThroughItsMirrorAndOutlivesIt) {
  const TestPod pod = create_static("etcd");
  EXPECT_TRUE(annotated(pod, admit(pod).mems.list()));
  erase(pod);
  catch_up();
  EXPECT_TRUE(holds(pod));
  EXPECT_TRUE(annotated(create_static("etcd"), now("etcd").mems.list()));
}

TEST_F(Pods, ARestartedStaticPodOutlivesTheEndOfItsLastRun) {
  const TestPod pod = create_static("etcd");
  ASSERT_TRUE(annotated(pod, admit(pod).mems.list()));
  must(kubelet->remove(pod.description.uid));
  admit(pod);
  catch_up();
  api().send(Verb::patch, path_of(pod) + "/status", {{"status", {{"phase", "Failed"}}}});
  catch_up();
  EXPECT_TRUE(holds(pod));
}

TEST_F(Pods, APodThatTheWatchHasNotShownIsSafeDuringItsGrace) {
  const TestPod early = local({"early", "shared", 1});
  admit(early);
  start();
  catch_up();
  EXPECT_TRUE(holds(early));
}

TEST_F(Pods, RefusalsMovesAndBadEditsBecomeEvents) {
  const TestPod huge = create(TestPod{"huge", "dedicated", 64}.bound());
  const auto refused = kubelet->admit(huge);
  ASSERT_FALSE(refused);
  EXPECT_THAT(to_string(refused.error()), HasSubstr(event(huge, "Refused")));

  const TestPod web = run({"web", "shared", 1});
  catch_up();
  const NodeSet taken = admit(create(TestPod{"db", "dedicated", 2}.exclusive())).mems;
  EXPECT_THAT(event(web, "Moved"), HasSubstr("pods were bound to NUMA node " + taken.list()));

  annotate(web, TestPod::memory_enhancement, "{");
  EXPECT_THAT(event(web, "EditIgnored"), HasSubstr("memory_enhancement"));
  EXPECT_TRUE(holds(web));
}

TEST_F(Pods, AGrantThatARestartCannotKeepBecomesAnEvent) {
  const TestPod pod = create(TestPod{"db", "dedicated", 2}.bound());
  flags["--reserved-cpus"] = admit(pod).cpus.list();
  start();
  EXPECT_THAT(event(pod, "GrantDropped"), HasSubstr("could not keep a grant"));
}

TEST_F(Pods, TheWatchSurvivesARestartAndACompaction) {
  // They fill more than one page of a list.
  std::vector<TestPod> all;
  all.reserve(25);
  while (all.size() < 25) {
    all.push_back(run({fmt::format("web-{}", all.size()), "shared", 0.1, mib(1)}));
  }
  catch_up();

  kill(daemon.process().id(), SIGSTOP);
  api().stop(SIGTERM);
  api().start();
  erase(all[0]);
  api().compact();
  api().stop(SIGKILL);
  api().start();
  kill(daemon.process().id(), SIGCONT);

  EXPECT_TRUE(freed(all[0]));
  EXPECT_THAT(daemon.process().output(), HasSubstr("the watch on pods has expired"));
  erase(all[1]);
  EXPECT_TRUE(freed(all[1]));
  EXPECT_EQ(node().size(), 23);
}

class ShortGrace : public Pods {
 protected:
  ShortGrace() { settings["gracePeriod"] = "1s"; }
};

TEST_F(ShortGrace, APodThatIsInNoFreshListIsFreed) {
  const TestPod listed = run({"listed", "shared", 1});
  const TestPod mirrored = create_static("mirrored");
  const TestPod lost = local({"lost", "shared", 1});
  admit(mirrored);
  admit(lost);
  EXPECT_TRUE(freed(lost));
  EXPECT_TRUE(holds(listed));
  EXPECT_TRUE(holds(mirrored));
  erase(mirrored);
  EXPECT_TRUE(freed(mirrored));
  EXPECT_TRUE(eventually([&] { return collected("unlisted") == 2; }));
}

TEST_F(ShortGrace, UnderAMistypedNodeNameNothingIsFreed) {
  const TestPod pod = run({"web", "shared", 1});
  flags["--node-name"] = "mistyped";
  start();
  admit(local({"other", "shared", 1}));
  const auto lists = [&] {
    return metric(R"(qrmd_kubernetes_requests_total{code="200",purpose="pods"})");
  };
  ASSERT_TRUE(eventually([&] { return lists() >= 2; }));
  const TestPod last = local({"last", "shared", 1});
  const auto before = lists();
  admit(last);
  ASSERT_TRUE(eventually([&] { return lists() > before; }));
  EXPECT_EQ(node().size(), 3);
  EXPECT_THAT(daemon.process().output(), HasSubstr(R"(no node is named "mistyped")"));
}

TEST_F(ShortGrace, AdmissionGoesOnAndNothingIsFreedWhileTheServerIsDown) {
  const TestPod pod = create(TestPod{"batch", "reclaimed", 1}.bound());
  const TestPod lost = local({"lost", "shared", 1});
  api().stop(SIGKILL);
  start();
  const NodeSet nodes = admit(pod).mems;
  admit(lost);
  // So many failed lists take longer than the grace.
  ASSERT_TRUE(eventually(
      [&] { return metric(R"(qrmd_kubernetes_requests_total{code="0",purpose="pods"})") >= 6; }));
  EXPECT_TRUE(holds(lost));
  EXPECT_EQ(metric("qrmd_kubernetes_up"), 0);
  EXPECT_EQ(get("/readyz").status, 200);
  EXPECT_THAT(get("/readyz").body, HasSubstr("degraded kubernetes"));

  api().start();
  EXPECT_TRUE(annotated(pod, nodes.list()));
  EXPECT_TRUE(freed(lost));
  EXPECT_TRUE(holds(pod));
  EXPECT_BECOMES(get("/readyz").body.contains("degraded kubernetes"), false);
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
}

}  // namespace
}  // namespace qrmd
