#include <fmt/chrono.h>

#include "reactors/kubernetes/watched_pod.h"
#include "tests/support/cluster_test.h"
#include "tests/support/nri_runtime.h"

namespace qrmd {
namespace {

class OverNri : public ClusterTest {
 protected:
  OverNri() { flags.insert({{"--mode", "nri"}, {"--nri-socket", daemon.folder() / "nri.sock"}}); }

  NriRuntime runtime{daemon.folder() / "nri.sock"};
};

TEST_F(OverNri, ABoundReclaimedPodIsPlacedAtOnceAndItsRequestIsLearntLater) {
  // Until its mirror is made, the API server knows nothing of a static pod.
  const TestPod pod = local(TestPod{"batch", "reclaimed", 1.5}.bound());
  const std::string node =
      runtime.mems(must(runtime.create(NriPod{pod.description, "besteffort"}, 0)));
  ASSERT_EQ(node_list(node).size(), 1);
  const auto requested = [&] {
    return metric(fmt::format(R"(qrmd_granted_cpus{{numa_node="{}",qos="reclaimed"}})", node))
        .value_or(0);
  };
  EXPECT_EQ(requested(), 0);
  create(TestPod{pod}.annotated("kubernetes.io/config.mirror", "batch"));
  EXPECT_TRUE(eventually([&] { return requested() == 1.5; }));
  EXPECT_TRUE(eventually([&] {
    return api().get(path_of(pod))["metadata"]["annotations"][std::string{bind_result_key}] == node;
  }));
  start();
  EXPECT_EQ(requested(), 1.5);
}

TEST_F(OverNri, AContainerThatStartsSharedGetsAnEvent) {
  TestPod plain{"db", "shared", 15};
  plain.description.annotations.clear();
  const TestPod pod = create(plain);
  must(runtime.create(NriPod{pod.description, ""}, 15));
  EXPECT_THAT(event(pod, "RunsShared"), testing::HasSubstr("it asks for 15 dedicated CPUs"));
}

TEST_F(OverNri, OnlyAContainerThatStartedUnseenDuringRegistrationCallsForANewList) {
  const auto report_running = [&](const TestPod& pod, const std::string& id) {
    Json status = {{"name", "main"}, {"containerID", "containerd://" + id}};
    status["state"]["running"]["startedAt"] =
        fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    api().send(Verb::patch, path_of(pod) + "/status",
               {{"status", {{"containerStatuses", {status}}}}});
  };
  const TestPod web = create({"web", "shared", 1});
  TestPod plain{"db", "shared", 2};
  plain.description.annotations.clear();
  const TestPod db = create(plain);
  start();

  // The API server hears of its first life only when that is over.
  const auto first_life = must(runtime.create(NriPod{web.description, "burstable"}, 1));
  runtime.stop(first_life);
  must(runtime.create(NriPod{web.description, "burstable"}, 1));
  report_running(web, first_life);

  const auto unseen = runtime.plant(NriPod{db.description, ""}, 2);
  report_running(db, unseen);
  EXPECT_TRUE(eventually([&] { return runtime.cpus(unseen) == "1,9"; }));
  EXPECT_THAT(daemon.process().output(), testing::Not(testing::HasSubstr(first_life)));
  EXPECT_EQ(metric("qrmd_nri_connections_total"), 2);
}

TEST_F(OverNri, ContainersThatRequestNothingDoNotWinTheirPodsResourcesEach) {
  Json object = {{"metadata", {{"name", "db"}}}};
  object["spec"]["nodeName"] = name;
  object["spec"]["resources"]["limits"] = {{"cpu", "2"}, {"memory", "1Gi"}};
  for (const auto* container : {"first", "second"}) {
    object["spec"]["containers"].push_back({{"name", container}, {"image", "none"}});
  }
  TestPod described = local(TestPod{"db", "shared", 2});
  described.description.annotations.clear();
  described.description.uid = {api().send(Verb::create, pods(), object)["metadata"]["uid"]};
  const NriPod pod = NriPod{described.description, ""}.totalling(2);
  const auto first = must(runtime.create(pod, 2, "first"));
  const auto second = must(runtime.create(pod, 2, "second"));
  EXPECT_TRUE(eventually([&] {
    runtime.stop(runtime.plant(NriPod{"passer-by"}, 0));
    return runtime.cpus(first) == "1-7,9-15" && runtime.cpus(second) == "1-7,9-15";
  }));
}

}  // namespace
}  // namespace qrmd
