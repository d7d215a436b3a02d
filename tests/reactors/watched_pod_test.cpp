#include "reactors/kubernetes/watched_pod.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/machines.h"

namespace qrmd {
namespace {

using testing::ElementsAre;
using testing::Field;

WatchedPod watched(const char* fields) {
  auto pod = R"({"metadata": {"uid": "u", "namespace": "n", "name": "p"}})"_json;
  pod.merge_patch(nlohmann::json::parse(fields));
  return read_watched_pod(pod, *make_machine(sixteen_cpus));
}

TEST(WatchedPod, HasFinishedOnlyInATerminalPhase) {
  EXPECT_TRUE(watched(R"({"status": {"phase": "Succeeded"}})").finished);
  EXPECT_TRUE(watched(R"({"status": {"phase": "Failed"}})").finished);
  EXPECT_FALSE(watched(R"({"status": {"phase": "Unknown"}})").finished);
  const auto leaving = watched(R"({"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}})");
  EXPECT_TRUE(leaving.terminating);
  EXPECT_FALSE(leaving.finished);
}

TEST(WatchedPod, KnowsTheRuntimeIdsOfStartedContainers) {
  const auto pod = watched(R"({"status": {
      "initContainerStatuses": [{"name": "proxy", "containerID": "cri-o://1f3c"}],
      "containerStatuses": [{"name": "app", "containerID": "containerd://9b2e"}, {"name": "late"}]}})");
  EXPECT_EQ(pod.container_ids, (StringMap{{"app", "9b2e"}, {"proxy", "1f3c"}}));
}

TEST(WatchedPod, AMirrorStandsOnlyForTheStaticPodOfItsName) {
  const auto mirror =
      watched(R"({"metadata": {"annotations": {"kubernetes.io/config.mirror": "s"}}})");
  EXPECT_TRUE(mirror.stands_for({{"s"}, "n", "p"}));
  EXPECT_FALSE(mirror.stands_for({{"s"}, "kube-system", "p"}));
  EXPECT_FALSE(mirror.stands_for({{"s"}, "n", "etcd"}));
  EXPECT_FALSE(mirror.stands_for({{"other"}, "n", "p"}));
}

TEST(WatchedPod, CountsLentRequestsAsASchedulerDoes) {
  const auto pod = watched(R"({
    "metadata": {"annotations": {"kubernetes.io/main-container-name": "app"}},
    "spec": {
      "initContainers": [
        {"name": "proxy", "restartPolicy": "Always", "resources": {"requests":
          {"kubernetes.io/batch-cpu": "100", "kubernetes.io/batch-memory": "1Gi"}}},
        {"name": "setup", "resources": {"requests": {"kubernetes.io/batch-cpu": "4k"}}}],
      "containers": [
        {"name": "logs"},
        {"name": "app", "resources": {"requests":
          {"kubernetes.io/batch-cpu": "2k", "kubernetes.io/batch-memory": "2Gi"}}}]}})");
  EXPECT_THAT(pod.lent, ElementsAre(0, 0, 4100, gib(3).value));
  const auto role = [](Role role) { return Field(&Container::role, role); };
  EXPECT_THAT(pod.containers, ElementsAre(role(Role::restartable_init), role(Role::init),
                                          role(Role::sidecar), role(Role::main)));
  EXPECT_EQ(pod.containers.back().requests.cpu, whole_cpus(2));
}

TEST(WatchedPod, AnUnreadableAnnotationSpoilsOnlyItsTraits) {
  const auto pod = watched(R"({"spec": {"priority": 7},
    "metadata": {"annotations": {"katalyst.kubewharf.io/qos_level": "gold"}}})");
  EXPECT_FALSE(pod.traits);
  EXPECT_EQ(pod.priority, 7);
}

}  // namespace
}  // namespace qrmd
