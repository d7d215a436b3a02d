#include <gmock/gmock.h>

#include "host/kubeconfig.h"
#include "host/policies.h"
#include "host/supervisor/supervisor.h"
#include "reactors/kubernetes_link.h"
#include "tests/support/api_server.h"

namespace qrmd {
namespace {

// No door shows traits, so this test looks into the ledger itself.
TEST(Traits, FollowThePodWhileItsRulesAndGrantsStay) {
  const ScratchFolder state;
  const auto supervisor = must(Supervisor::start(
      make_machine(sixteen_cpus, {.kept_labels = {"team"}}), hosted_policies(), state.path()));
  prometheus::Registry registry;
  Readiness readiness;
  const auto link = must(KubernetesLink::start(
      {must(read_kubeconfig(api().kubeconfig())), "traits"}, *supervisor, registry, readiness));

  const std::string pods = "/api/v1/namespaces/default/pods";
  const PodUid uid{api().send(Verb::create, pods, R"({
    "metadata": {"name": "batch", "annotations": {"katalyst.kubewharf.io/qos_level": "reclaimed_cores"}},
    "spec": {"nodeName": "traits", "priorityClassName": "system-cluster-critical",
             "containers": [{"name": "main", "image": "none"}]}})"_json)["metadata"]["uid"]};
  ASSERT_TRUE(supervisor->ask(Admit{{uid, "default", "batch", {.qos = QosClass::reclaimed}},
                                    {{.name = "main", .requests = {.cpu = whole_cpus(1)}}}}));
  const auto held = [&] { return *supervisor->snapshot()->pods().find(uid); };
  const Pod admitted = held();
  EXPECT_TRUE(eventually([&] { return held().intent.traits.priority == 2'000'000'000; }));

  api().send(Verb::patch, pods + "/batch", R"({"metadata": {
    "labels": {"team": "search", "other": "dropped"},
    "annotations": {
      "katalyst.kubewharf.io/cpu_enhancement": "{\"suppression_tolerance_rate\": \"2.5\"}",
      "katalyst.kubewharf.io/memory_enhancement": "{\"numa_binding\": \"true\"}"}}})"_json);
  ASSERT_TRUE(eventually([&] { return held().intent.traits.suppression_tolerance == 2.5; }));
  EXPECT_EQ(held().intent.traits.labels, (StringMap{{"team", "search"}}));
  EXPECT_EQ(held().rules(), admitted.rules());
  EXPECT_EQ(held().cpu, admitted.cpu);
}

}  // namespace
}  // namespace qrmd
