#include "tests/support/cluster_test.h"

namespace qrmd {
namespace {

constexpr auto katalyst_cpu = "resource.katalyst.kubewharf.io/reclaimed_millicpu";
constexpr auto katalyst_memory = "resource.katalyst.kubewharf.io/reclaimed_memory";

class Reports : public ClusterTest {
 protected:
  [[nodiscard]] bool offers(const std::string& resource, double amount) const {
    return eventually([&] {
      Json status = api().get(node_path())["status"];
      const Json& shown = status["allocatable"][resource];
      return shown.is_string() && shown == status["capacity"][resource] &&
             parse_quantity(shown.get<std::string>()) == amount;
    });
  }
};

TEST_F(Reports, LentCapacityFollowsTheHeadroom) {
  EXPECT_TRUE(offers(katalyst_cpu, 14'000));
  EXPECT_TRUE(offers(katalyst_memory, static_cast<double>(gib(32).value)));
  run(TestPod{"db", "dedicated", 2}.bound());
  EXPECT_TRUE(offers(katalyst_cpu, 12'000));
  EXPECT_FALSE(api().get(node_path())["status"]["capacity"].contains("kubernetes.io/batch-cpu"));
}

TEST_F(Reports, LentCapacityNeverFallsBelowWhatPodsRequest) {
  const TestPod waiting = create({"batch", "reclaimed", 20});
  EXPECT_TRUE(offers(katalyst_cpu, 20'000));
  erase(waiting);
  EXPECT_TRUE(offers(katalyst_cpu, 14'000));
}

TEST_F(Reports, WipedCapacityIsRestored) {
  ASSERT_TRUE(offers(katalyst_cpu, 14'000));
  for (const Json& wiped : {Json("0"), Json()}) {
    api().send(Verb::patch, node_path() + "/status",
               {{"status", {{"capacity", {{katalyst_cpu, wiped}}}}}});
    EXPECT_TRUE(offers(katalyst_cpu, 14'000));
  }
}

TEST_F(Reports, FollowAReload) {
  ASSERT_TRUE(offers(katalyst_cpu, 14'000));
  settings["reclaimedNames"] = "katalyst,koordinator";
  more_settings["kubernetes"] = settings;
  put_file(flags["--config"], more_settings.dump());
  EXPECT_TRUE(offers("kubernetes.io/batch-cpu", 14'000));
  more_settings["kubernetes"]["reclaimedNames"] = "koordinator";
  put_file(flags["--config"], more_settings.dump());
  EXPECT_BECOMES(get("/metrics").body.contains(katalyst_cpu), false);
}

class DryRun : public ClusterTest {
 protected:
  DryRun() { more_settings["dryRun"] = true; }
};

TEST_F(DryRun, FollowsTheApiServerAndChangesNothingThere) {
  const TestPod bound = run(TestPod{"db", "dedicated", 2}.bound());
  EXPECT_FALSE(kubelet->admit(create({"giant", "shared", 99})));
  const Json pod_before = api().get(path_of(bound));
  catch_up();
  catch_up();
  EXPECT_EQ(api().get(path_of(bound)), pod_before);
  EXPECT_FALSE(pod_before.dump().contains("numa_bind_result"));
  EXPECT_FALSE(api().get(node_path()).dump().contains(katalyst_cpu));
  EXPECT_TRUE(api().get("/api/v1/namespaces/" + name + "/events")["items"].empty());
  for (const std::string purpose : {"annotations", "events", "node-status", "topology"}) {
    EXPECT_FALSE(get("/metrics").body.contains("purpose=\"" + purpose)) << purpose;
  }
}

TEST_F(Reports, AnUninstallWithdrawsOnlyItsOwnNames) {
  ASSERT_TRUE(offers(katalyst_cpu, 14'000));
  const Json others = {{"kubernetes.io/batch-cpu", "5"}};
  api().send(Verb::patch, node_path() + "/status",
             {{"status", {{"capacity", others}, {"allocatable", others}}}});
  daemon.process().stop(SIGTERM);
  EXPECT_TRUE(offers(katalyst_cpu, 14'000));
  EXPECT_THAT(uninstall(), testing::HasSubstr("the node is restored"));
  Json status = api().get(node_path())["status"];
  EXPECT_EQ(status["capacity"], others);
  EXPECT_EQ(status["allocatable"], others);
}

// Only the chart's own Role lets a daemon read its DaemonSet.
TEST_F(Reports, ADaemonThatCannotTellIfItIsUninstalledLeavesAllAsItIs) {
  flags["--daemon-set"] = "kube-system/absent";
  restart_with_settings();
  ASSERT_TRUE(offers(katalyst_cpu, 14'000));
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
  EXPECT_THAT(daemon.process().output(), testing::HasSubstr("taking this for a restart"));
  EXPECT_TRUE(offers(katalyst_cpu, 14'000));
}

class KoordinatorReports : public Reports {
 protected:
  KoordinatorReports() { settings["reclaimedNames"] = {"katalyst", "koordinator"}; }
};

TEST_F(KoordinatorReports, WhatIsRequestedUnderOneNameIsNotOfferedUnderTheOther) {
  create({"batch", "reclaimed", 4});
  EXPECT_TRUE(offers("kubernetes.io/batch-cpu", 10'000));
  EXPECT_TRUE(offers(katalyst_cpu, 14'000));
}

// The fields that a topology-aware scheduler reads. The server rejects an apply with any other.
constexpr auto topology_crd = R"({
  "metadata": {"name": "noderesourcetopologies.topology.node.k8s.io",
               "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
  "spec": {
    "group": "topology.node.k8s.io", "scope": "Cluster",
    "names": {"kind": "NodeResourceTopology", "plural": "noderesourcetopologies"},
    "versions": [{"name": "v1alpha2", "served": true, "storage": true, "schema": {"openAPIV3Schema": {
      "type": "object", "required": ["zones"], "properties": {
        "attributes": {"type": "array", "items": {"type": "object", "properties": {
          "name": {"type": "string"}, "value": {"type": "string"}}}},
        "zones": {"type": "array", "items": {"type": "object", "properties": {
          "name": {"type": "string"}, "type": {"type": "string"},
          "costs": {"type": "array", "items": {"type": "object", "properties": {
            "name": {"type": "string"}, "value": {"type": "integer"}}}},
          "resources": {"type": "array", "items": {"type": "object", "properties": {
            "name": {"type": "string"}, "capacity": {"type": "string"},
            "allocatable": {"type": "string"}, "available": {"type": "string"}}}}}}}}}}}]}})";

TEST_F(Reports, EachNumaNodeIsAZoneWhereTheCrdExists) {
  const auto answered = [&](const std::string& code) {
    return eventually([&] {
      return metric(
          fmt::format(R"(qrmd_kubernetes_requests_total{{code="{}",purpose="topology"}})", code));
    });
  };
  EXPECT_TRUE(answered("404"));
  daemon.process().stop(SIGTERM);
  const std::string objects = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies";
  api().send(Verb::create, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
             Json::parse(topology_crd));
  ASSERT_TRUE(eventually([&] { return api().call(Verb::get, objects).ok(); }));
  start();
  ASSERT_TRUE(answered("201"));

  const auto zones = [&] { return api().get(objects + "/" + name)["zones"]; };
  EXPECT_EQ(zones().size(), 4);
  EXPECT_EQ(zones()[0]["name"], "node-0");
  EXPECT_EQ(
      zones()[0]["resources"][0],
      R"({"name": "cpu", "capacity": "4000m", "allocatable": "2000m", "available": "2000m"})"_json);
  EXPECT_EQ(zones()[1]["resources"][2]["name"], katalyst_cpu);
  EXPECT_EQ(zones()[1]["resources"][2]["available"], "4000");
  const auto taken =
      format_as(admit(create(TestPod{"db", "dedicated", 2}.exclusive())).mems.front());
  EXPECT_TRUE(eventually([&] { return zones()[taken]["resources"][1]["available"] == "0"; }));

  const auto outlives_an_uninstall = [&] {
    daemon.process().stop(SIGTERM);
    uninstall();
    return api().call(Verb::get, objects + "/" + name).ok();
  };
  EXPECT_FALSE(outlives_an_uninstall());
  start();
  ASSERT_TRUE(answered("201"));

  api().send(Verb::patch, objects + "/" + name + "?fieldManager=another",
             {{"zones", Json::array()}});
  start();
  EXPECT_TRUE(answered("409"));
  EXPECT_TRUE(zones().empty());
  EXPECT_TRUE(outlives_an_uninstall());
}

}  // namespace
}  // namespace qrmd
