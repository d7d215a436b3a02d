#include "host/manifests/manifests.h"

#include <gmock/gmock.h>

#include <fstream>

#include "host/scratch_folder.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::expected<Manifests, std::string> read(const std::string& yaml) {
  const ScratchFolder folder;
  const auto file = folder.path() / "pods.yaml";
  std::ofstream{file} << yaml;
  return read_manifests({file});
}

std::string pod_with(const std::string& spec) {
  return "kind: Pod\nmetadata: {name: web}\nspec:\n  " + spec;
}
std::string resources(const std::string& yaml) {
  return pod_with("containers:\n  - name: app\n    resources: " + yaml);
}
ManifestPod only_pod(const std::string& yaml) { return must(read(yaml)).pods.at(0); }

std::vector<std::string> uids(const Manifests& manifests) {
  std::vector<std::string> all;
  all.reserve(manifests.pods.size());
  for (const auto& pod : manifests.pods) {
    all.push_back((pod.removed ? "-" : "") + pod.description.uid.text);
  }
  return all;
}

Requests requests(int millis, Bytes memory) {
  return {MilliCpu{millis}, {{ordinary_pages, memory}}};
}

TEST(Manifests, ComputeTheQosClassAsKubernetesDoes) {
  using enum KubernetesQos;
  for (const auto& [yaml, qos] : std::vector<std::pair<std::string, KubernetesQos>>{
           {resources("{limits: {cpu: 2, memory: 1Gi}}"), guaranteed},
           {resources("{limits: {cpu: 700m, memory: 1Gi}, requests: {cpu: 0.7, memory: 1024Mi}}"),
            guaranteed},
           {resources("{requests: {cpu: 2, memory: 1Gi}}"), burstable},
           {resources("{limits: {cpu: 2}}"), burstable},
           {resources("{limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 0}}"), burstable},
           {resources("{limits: {cpu: 2, memory: 1Gi}}\n  initContainers: [{name: init}]"),
            burstable},
           {resources("{limits: {kubernetes.io/batch-cpu: 500, cpu: 0}}"), best_effort},
           {resources("{}\n  resources: {limits: {cpu: 2, memory: 1Gi}}"), guaranteed},
           {resources("{requests: {cpu: 1}}\n  resources: {limits: {cpu: 2, memory: 1Gi}}"),
            burstable},
       }) {
    EXPECT_EQ(only_pod(yaml).description.qos, qos) << yaml;
  }
}

TEST(Manifests, GiveEachContainerItsRoleAndRequests) {
  const auto pod = only_pod(R"(
kind: Pod
metadata:
  name: web
  namespace: shop
  annotations: {kubernetes.io/main-container-name: app, qrmd.io/l3-domains: 0}
spec:
  priority: -5
  resources: {requests: {cpu: 8}}
  initContainers:
  - {name: fetch, resources: &small {limits: {cpu: 1, memory: 1Gi}}}
  - {name: proxy, restartPolicy: Always, resources: {<<: *small, requests: {cpu: 250m}}}
  containers:
  - {name: logs}
  - {name: app, resources: {limits: {kubernetes.io/batch-cpu: 2k}}}
)");
  EXPECT_THAT(pod.containers,
              ElementsAre(Container{"fetch", Role::init, 0, requests(1000, gib(1))},
                          Container{"proxy", Role::restartable_init, 1, requests(250, gib(1))},
                          Container{"logs", Role::sidecar, 0, requests(0, {})},
                          Container{"app", Role::main, 1, requests(2000, {})}));
  EXPECT_EQ(pod.resource_lists.at("app"), (ResourceList{{"kubernetes.io/batch-cpu", 2000}}));
  EXPECT_EQ(pod.total, Requests{whole_cpus(8)});
  EXPECT_EQ(pod.description.uid.text, "shop/web");
  EXPECT_EQ(pod.description.priority, -5);
  EXPECT_EQ(pod.description.annotations.at("qrmd.io/l3-domains"), "0");
}

TEST(Manifests, FindThePodsInEveryKind) {
  const auto manifests = must(read(R"(kind: Service
---
---
kind: List
items:
- {kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: &pod {spec: {containers: [{name: a}]}}}}
- {kind: StatefulSet, metadata: {name: db}, spec: {replicas: "1", template: *pod}}
- {kind: ReplicaSet, metadata: {name: old}, spec: {replicas: 0, template: *pod}}
- {kind: DaemonSet, metadata: {name: agent, namespace: ops}, spec: {template: *pod}}
- {kind: Job, metadata: {generateName: run-}, spec: {template: *pod}}
- {kind: CronJob, metadata: {name: nightly}, spec: {jobTemplate: {spec: {parallelism: 2, template: *pod}}}}
- kind: PodList
  items:
  - {<<: *pod, metadata: {name: alive, deletionTimestamp: null}}
  - {metadata: {name: leaving, deletionTimestamp: 2030-01-01T00:00:00Z}}
  - {<<: *pod, metadata: {name: done}, status: {phase: Succeeded}}
)"));
  EXPECT_THAT(uids(manifests),
              ElementsAre("default/web/Deployment", "default/db/StatefulSet", "ops/agent/DaemonSet",
                          "default/run-1/Job", "default/nightly/CronJob", "default/alive",
                          "-default/leaving", "-default/done"));
  EXPECT_THAT(
      manifests.notes,
      ElementsAre(HasSubstr("pods.yaml:1: skipped the kind \"Service\""),
                  HasSubstr("planned one of the 2 pods of this Deployment"),
                  HasSubstr("pods.yaml:8: skipped a ReplicaSet"), HasSubstr("of this CronJob")));
  EXPECT_THAT(must(read("# nothing")).notes, ElementsAre(HasSubstr("it holds no document")));
}

TEST(Manifests, ReadTheSameHoweverTheyWereSaved) {
  const std::string clean = resources("{limits: {cpu: 2, memory: 1Gi}}\n");
  std::string windows = "\xEF\xBB\xBF";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : clean) {
    windows += letter == '\n' ? std::string{" \r\n"} : std::string{letter};
    utf16 += {letter, '\0'};
  }
  std::string classic_mac = clean;
  std::ranges::replace(classic_mac, '\n', '\r');
  const std::string json =
      "{\n\t\"kind\":\"Pod\",\n\t\"metadata\":{\"name\":\"web\",\"labels\":{\"a\":"
      "\"\\ud83d\\ude00\"}},"
      R"("spec":{"containers":[{"name":"app","resources":{"limits":{"cpu":2.0,"memory":"1Gi"}}}]}})";
  for (const auto& yaml :
       {windows, utf16, classic_mac, json, fmt::format("{0}\n{0}", json), fmt::format("[{}]", json),
        fmt::format("# saved\n---\n{}...\n---\n", clean),
        resources("{Limits: {CPU: '2000m', Memory: 1073741824}}")}) {
    const auto pod = only_pod(yaml);
    EXPECT_EQ(pod.description.name, "web") << yaml;
    EXPECT_EQ(pod.description.qos, KubernetesQos::guaranteed) << yaml;
    EXPECT_EQ(pod.containers, only_pod(clean).containers) << yaml;
  }
}

TEST(Manifests, NameTheLineAndTheFault) {
  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 30; ++level) {
    laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  }
  for (const auto& [yaml, fault] : std::vector<std::pair<std::string, std::string>>{
           {resources("{limits: {memory: 4GB}}"),
            R"(pods.yaml:6: "memory": "4GB" is not a quantity)"},
           {resources("{limits: {cpu: -1}}"),
            ":6: request for \"cpu\": the quantity -1 is negative"},
           {resources("{limits: {cpus: 1}}"), ":6: the resource \"cpus\" is not one of cpu"},
           {resources("{limit: {cpu: 1}}"), ":6: under resources, \"limit\" is not one of"},
           {resources("{limits: {cpu: 1}, requests: {cpu: 2}}"),
            ":6: the request for \"cpu\" is above"},
           {resources("{limits: {cpu: 1, cpu: 2}}"), ":6: \"cpu\" was already set on line 6"},
           {resources("{limits: {cpu: 2}}\n  resources: {requests: {cpu: 1}}"), "than the pod"},
           {pod_with("containers: [{name: a, resource: {}}]"), "the nearest is resources"},
           {pod_with("containers: [{name: a}, {name: a}]"), ":4: two containers are named a"},
           {pod_with("containers: {name: a}"), ":4: expected a list"},
           {pod_with("containers: []"), ":4: the pod has no containers"},
           {"\nkind: Pod\nspec: {}", ":2: metadata.name is missing"},
           {"kind: Pod\nmetadata: {name: \"a\\e[2J\"}",
            R"(:2: metadata.name: "a\x1b[2J" is not a name)"},
           {"kind: Pod\nmetadata: {name: a, annotations: {b: {c: d}}}", "put it in single quotes"},
           {"metadata: {name: a}", ":1: the document has no kind"},
           {"hello", ":1: expected keys with values"},
           {"kind: Deployment\nspec: {replicas: 1e9}",
            ":2: replicas: \"1e9\" is not a whole number"},
           {"kind: Pod\nmetadata:\n\tname: a\n\tnamespace: b", "indent with spaces, not tabs"},
           {"kind:\u00a0Pod\nmetadata: {}", "non-breaking space"},
           {"```yaml\nkind: Pod\n```",
            ":1: this is not valid YAML, at \"```yaml\": remove the Markdown"},
           {"kind: Pod.", ":1: \"Pod.\" is not a kind"},
           {"a: &a [*a]", "inside its own anchor"},
           {std::string(10'000, '['), "nest deeper"},
           {fmt::format("- &a {0}{1}\n- {0}*a{1}", std::string(60, '['), std::string(60, ']')),
            ":2: values nest deeper"},
           {laughs, "the aliases stand for more than"},
       }) {
    const auto manifests = read(yaml);
    ASSERT_FALSE(manifests) << yaml;
    EXPECT_THAT(manifests.error(), HasSubstr(fault));
  }
}

}  // namespace
}  // namespace qrmd
