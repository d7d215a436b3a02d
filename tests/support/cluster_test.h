#pragma once

#include "tests/support/api_server.h"
#include "tests/support/daemon.h"

namespace qrmd {

// The real daemon on a node of the real API server. Each test has its own node and namespace.
class ClusterTest : public DaemonTest {
 protected:
  // A subclass's constructor may add to `settings`, the configuration file's "kubernetes" part.
  void SetUp() override {
    api().start();
    api().send(Verb::create, "/api/v1/namespaces", {{"metadata", {{"name", name}}}});
    api().send(Verb::create, "/api/v1/nodes", {{"metadata", {{"name", name}}}});
    flags["--config"] = daemon.folder() / "config.yaml";
    flags["--kubeconfig"] = api().kubeconfig();
    flags["--node-name"] = name;
    restart_with_settings();
  }

  void restart_with_settings() {
    more_settings["kubernetes"] = settings;
    put_file(daemon.folder() / "config.yaml", more_settings.dump());
    start();
    ASSERT_TRUE(watching());
  }

  bool watching() const {
    return eventually([&] { return metric("qrmd_kubernetes_up") == 1; });
  }

  std::string pods() const { return "/api/v1/namespaces/" + name + "/pods"; }
  std::string path_of(const TestPod& pod) const { return pods() + "/" + pod.description.name; }
  std::string node_path() const { return "/api/v1/nodes/" + name; }

  // The pod as the kubelet would know it if the server had none of it.
  TestPod local(TestPod pod) const {
    pod.description.name_space = name;
    return pod;
  }

  // Makes it in the API server, on this node, and returns it with the UID that it got.
  TestPod create(TestPod pod) {
    Json object = {
        {"metadata",
         {{"name", pod.description.name}, {"annotations", pod.description.annotations}}}};
    object["spec"]["nodeName"] = name;
    for (const auto& [container, amounts] : pod.resource_lists) {
      object["spec"]["containers"].push_back(
          {{"name", container}, {"image", "none"}, {"resources", {{"limits", amounts}}}});
    }
    pod.description.uid = {api().send(Verb::create, pods(), object)["metadata"]["uid"]};
    return local(std::move(pod));
  }
  TestPod run(const TestPod& pod) {
    TestPod created = create(pod);
    admit(created);
    return created;
  }

  void erase(const TestPod& pod) {
    api().send(Verb::remove, path_of(pod), {{"gracePeriodSeconds", 0}});
  }
  void annotate(const TestPod& pod, const std::string& key, const Json& value) {
    api().send(Verb::patch, path_of(pod), {{"metadata", {{"annotations", {{key, value}}}}}});
  }

  bool holds(const TestPod& pod) { return node().contains(pod.description.uid); }
  [[nodiscard]] bool freed(const TestPod& pod) {
    return eventually([&] { return !holds(pod); });
  }
  // Returns once the daemon has acted on everything that the API server has been told so far.
  void catch_up() {
    ASSERT_TRUE(watching());
    const TestPod marker = run({"marker", "shared", 0.1, mib(1)});
    erase(marker);
    ASSERT_TRUE(freed(marker));
  }

  // The message of the pod's first Event for that reason, once there is one.
  std::string event(const TestPod& pod, const std::string& reason) const {
    const auto path =
        api_path("/api/v1/namespaces/{}/events?fieldSelector={}", name,
                 fmt::format("involvedObject.uid={},reason={}", pod.description.uid, reason));
    Json items;
    return eventually([&] { return !(items = api().get(path)["items"]).empty(); })
               ? items[0]["message"].get<std::string>()
               : "no Event came";
  }

  static inline int tests_begun = 0;
  const std::string name = fmt::format("test-{}", ++tests_begun);
  Json settings = {{"gracePeriod", "1h"}, {"reportInterval", "1s"}};
  Json more_settings;  // The file's other parts.
};

}  // namespace qrmd
