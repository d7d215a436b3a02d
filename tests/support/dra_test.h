#pragma once

#include <fstream>

#include "host/dra/plugin.pb.h"
#include "host/rpc/client.h"
#include "tests/support/cluster_test.h"
#include "tests/support/nri_runtime.h"

// The real daemon as a DRA driver, with the parts of the scheduler, the kubelet and the runtime.

namespace qrmd {

// Two nodes of two L3s: 0-3, 4-7, 8-11 and 12-15. The last two are set aside.
class Dra : public ClusterTest {
 protected:
  Dra() {
    flags = {{"--topology", "pack:2 numa:1(memory=8GiB) l3:2 core:2 pu:2"},
             {"--mode", "nri"},
             {"--nri-socket", daemon.folder() / "nri.sock"}};
    more_settings["dra"] = {{"domains", {8, 12}}, {"cdiDir", cdi_dir}};
    more_settings["kubelet"]["dir"] = daemon.folder() / "kubelet";
    settings["gracePeriod"] = "1s";
  }

  void SetUp() override {
    ClusterTest::SetUp();
    for (const auto& [kind, attribute] : {std::pair{"cpu", "divisible"}, {"l3", "wholeL3"}}) {
      Json object = {{"apiVersion", "resource.k8s.io/v1"}, {"kind", "DeviceClass"}};
      object["metadata"]["name"] = fmt::format("{}.qrmd.io", kind);
      object["spec"]["selectors"][0]["cel"]["expression"] = fmt::format(
          R"(device.driver == "cpu.qrmd.io" && device.attributes["cpu.qrmd.io"].{})", attribute);
      api().send(Verb::apply,
                 fmt::format("{}deviceclasses/{}.qrmd.io?fieldManager=test", resources, kind),
                 object);
    }
    api().send(Verb::patch, node_path(), {{"metadata", {{"labels", {{"test", name}}}}}});
    api().send(Verb::patch, node_path() + "/status",
               {{"status", {{"allocatable", {{"pods", "99"}}}}}});
  }

  std::string slices_path() const {
    return resources + "resourceslices?fieldSelector=spec.nodeName=" + name;
  }
  std::string claims() const { return resources + "namespaces/" + name + "/resourceclaims"; }

  // The devices of a complete pool, each with any capacity, such as "l3-8=4 l3-12=4".
  std::string devices() const {
    const Json slices = api().get(slices_path())["items"];
    std::vector<std::string> names;
    for (const Json& slice : slices) {
      const Json& pool = slice["spec"]["pool"];
      if (pool != slices[0]["spec"]["pool"] || pool["resourceSliceCount"] != slices.size()) {
        return "an incomplete pool";
      }
      for (const Json& device : slice["spec"]["devices"]) {
        names.push_back(device["name"]);
        const auto capacity = device.value("/capacity/cpu/value"_json_pointer, "");
        if (!capacity.empty()) names.back() += "=" + capacity;
      }
    }
    return fmt::to_string(fmt::join(names, " "));
  }
  testing::AssertionResult publishes(const std::string& wanted) const {
    if (eventually([&] { return devices() == wanted; })) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the devices are " << devices();
  }

  static Json whole() { return {{"deviceClassName", "l3.qrmd.io"}}; }
  static Json cpus(int count) {
    return {{"deviceClassName", "cpu.qrmd.io"}, {"capacity", {{"requests", {{"cpu", count}}}}}};
  }

  // Makes a claim and a pod that uses it, both of this name. An array lists alternatives.
  void ask(const std::string& claim, const Json& request) {
    Json object = {{"metadata", {{"name", claim}}}};
    object["spec"]["devices"]["requests"][0] = {
        {"name", "cpus"}, {request.is_array() ? "firstAvailable" : "exactly", request}};
    uids[claim] = api().send(Verb::create, claims(), object)["metadata"]["uid"];
    add_pod(claim, claim);
  }
  Json add_pod(const std::string& pod_name, const std::string& claim) {
    Json pod = {{"metadata", {{"name", pod_name}}}};
    pod["spec"]["nodeSelector"]["test"] = name;
    pod["spec"]["resourceClaims"][0] = {{"name", "cpus"}, {"resourceClaimName", claim}};
    pod["spec"]["containers"][0] = {{"name", "main"}, {"image", "none"}};
    return api().send(Verb::create, pods(), pod);
  }

  // The scheduler's verdict on a new claim: its first device, or "pending".
  std::string schedule(const std::string& claim, const Json& request) {
    ask(claim, request);
    const auto verdict = "/status/conditions/0/status"_json_pointer;
    EXPECT_TRUE(eventually([&] { return api().get(pods() + "/" + claim).contains(verdict); }));
    return device_of(claim);
  }
  std::string device_of(const std::string& claim) const {
    return api()
        .get(claims() + "/" + claim)
        .value("/status/allocation/devices/results/0/device"_json_pointer, "pending");
  }

  // Does a scheduler's part, right or wrong.
  void allocate(const std::string& claim, const Json& request, const std::string& device,
                const std::string& amount) {
    ask(claim, request);
    Json status;
    status["allocation"]["devices"]["results"][0] = {
        {"request", "cpus"}, {"driver", "cpu.qrmd.io"}, {"pool", name},
        {"device", device},  {"shareID", uids[claim]},  {"consumedCapacity", {{"cpu", amount}}}};
    status["reservedFor"][0] = {{"resource", "pods"},
                                {"name", claim},
                                {"uid", api().get(pods() + "/" + claim)["metadata"]["uid"]}};
    api().send(Verb::patch, claims() + "/" + claim + "/status", {{"status", status}});
  }

  // Does the controller manager's part once a claim's pod is gone.
  void release(const std::string& claim) {
    api().send(Verb::remove, pods() + "/" + claim, {{"gracePeriodSeconds", 0}});
    api().send(Verb::patch, claims() + "/" + claim + "/status",
               {{"status", {{"allocation", nullptr}, {"reservedFor", nullptr}}}});
  }

  template <class Answer>
  Answer call(const std::string& method, const std::vector<std::string>& names) {
    dra::wire::Claims request;
    for (const auto& claim : names) {
      auto& named = *request.add_claims();
      named.set_name_space(name);
      named.set_name(claim);
      named.set_uid(uids.at(claim));
    }
    return must(rpc::Client{endpoint}.call<Answer>(
        fmt::format("/k8s.io.kubelet.pkg.apis.dra.{}.DRAPlugin/{}", version, method), request));
  }
  // The claim's CPUs as its containers would be told, or the error.
  std::string prepare(const std::string& claim) {
    const auto reply = call<dra::wire::PrepareReply>("NodePrepareResources", {claim});
    const auto& error = reply.claims().at(uids[claim]).error();
    return error.empty() ? environment(claim)["QRMD_CPUS"] : error;
  }
  std::string unprepare(const std::string& claim) {
    return call<dra::wire::UnprepareReply>("NodeUnprepareResources", {claim})
        .claims()
        .at(uids[claim])
        .error();
  }

  StringMap environment(const std::string& claim) {
    std::ifstream file{cdi_dir / fmt::format("qrmd.io-claim-{}.json", uids[claim])};
    StringMap variables;
    if (!file) return variables;
    const Json spec = Json::parse(file);
    for (const std::string text : spec["devices"][0]["containerEdits"]["env"]) {
      variables[text.substr(0, text.find('='))] = text.substr(text.find('=') + 1);
    }
    return variables;
  }
  // Starts the pod's container with what the CDI files of these claims say.
  rpc::Outcome<std::string> start_container(const std::string& pod_name,
                                            const std::vector<std::string>& used) {
    NriPod pod{pod_name};
    pod.sandbox.set_name_space(name);
    pod.sandbox.set_uid(api().get(pods() + "/" + pod_name)["metadata"]["uid"].get<std::string>());
    std::vector<std::string> variables;
    for (const auto& claim : used) {
      for (const auto& [key, value] : environment(claim))
        variables.push_back(fmt::format("{}={}", key, value));
    }
    return runtime.create(pod, 1.5, "main", gib(1), variables);
  }
  std::optional<double> claimed(int domain) const {
    return metric(fmt::format(R"(qrmd_dra_domain_cpus{{l3_domain="{}",use="claimed"}})", domain));
  }

  const std::string resources = "/apis/resource.k8s.io/v1/";
  const std::filesystem::path cdi_dir = daemon.folder() / "cdi";
  const std::filesystem::path endpoint = daemon.folder() / "kubelet/plugins/cpu.qrmd.io/dra.sock";
  std::string version = "v1";
  StringMap uids;
  NriRuntime runtime{daemon.folder() / "nri.sock"};
};

}  // namespace qrmd
