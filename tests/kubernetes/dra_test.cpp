#include <fstream>

#include "host/dra/door.h"
#include "host/dra/plugin.pb.h"
#include "host/qrm/plugin.pb.h"
#include "host/qrm/protocol.h"
#include "host/qrm/registration.pb.h"
#include "host/rpc/client.h"
#include "reactors/dra/slice_publisher.h"
#include "tests/support/cluster_test.h"
#include "tests/support/nri_runtime.h"

namespace qrmd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
namespace fs = std::filesystem;

const std::string resources = "/apis/resource.k8s.io/v1/";
constexpr auto gate_off = "DRAConsumableCapacity=false";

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

  const fs::path cdi_dir = daemon.folder() / "cdi";
  const fs::path endpoint = daemon.folder() / "kubelet/plugins/cpu.qrmd.io/dra.sock";
  std::string version = "v1";
  StringMap uids;
  NriRuntime runtime{daemon.folder() / "nri.sock"};
};

TEST_F(Dra, RegistersAndAnswersForEachClaim) {
  const auto info =
      must(rpc::Client{daemon.plugin_dir() / "cpu.qrmd.io-reg.sock"}.call<qrm::wire::PluginInfo>(
          qrm::registration_method("GetInfo"), qrm::wire::Empty{}));
  EXPECT_EQ(info.type(), "DRAPlugin");
  EXPECT_EQ(info.name(), "cpu.qrmd.io");
  EXPECT_EQ(info.endpoint(), endpoint);
  EXPECT_THAT(info.supported_versions(), ElementsAre("v1.DRAPlugin", "v1beta1.DRAPlugin"));

  allocate("good", cpus(2), "l3-8", "2000m");
  allocate("half", whole(), "l3-12", "2");
  allocate("fraction", cpus(1), "l3-12", "500m");
  allocate("stranger", cpus(1), "l3-9", "1");
  allocate("replaced", cpus(1), "l3-12", "1");
  ask("unallocated", cpus(1));
  uids["replaced"] = "an-earlier-uid";
  uids["absent"] = "absent";
  uids["path"] = "../path";
  const StringMap errors{{"half", "has 2 of the 4 CPUs"},
                         {"fraction", "not a whole number"},
                         {"stranger", "no device"},
                         {"replaced", "has been replaced"},
                         {"unallocated", "allocated no CPUs"},
                         {"absent", "has been deleted"},
                         {"path", "is not a name"}};
  std::vector<std::string> all{"good"};
  for (const auto& [claim, error] : errors) all.push_back(claim);
  for (const auto* spoken : {"v1", "v1beta1"}) {
    version = spoken;
    const auto reply = call<dra::wire::PrepareReply>("NodePrepareResources", all);
    for (const auto& [claim, error] : errors) {
      EXPECT_THAT(reply.claims().at(uids[claim]).error(), HasSubstr(error));
    }
    const auto& devices = reply.claims().at(uids["good"]).devices();
    ASSERT_EQ(devices.size(), 1);
    EXPECT_THAT(devices[0].request_names(), ElementsAre("cpus"));
    EXPECT_EQ(devices[0].pool_name() + "/" + devices[0].device_name(), name + "/l3-8");
    EXPECT_THAT(devices[0].cdi_device_ids(), ElementsAre("qrmd.io/cpu=claim-" + uids["good"]));
  }
  std::string variable = "QRMD_CLAIM_" + uids["good"];
  std::ranges::replace(variable, '-', '_');
  EXPECT_EQ(environment("good"),
            (StringMap{{variable, "8-9"}, {"QRMD_CPUS", "8-9"}, {"QRMD_L3_DOMAINS", "8"}}));
  EXPECT_EQ(claimed(8), 2);
  EXPECT_EQ(claimed(12), 0);

  for (const auto* claim : {"good", "good", "absent", "path"}) EXPECT_EQ(unprepare(claim), "");
  EXPECT_TRUE(fs::is_empty(cdi_dir));
  EXPECT_EQ(claimed(8), 0);
}

TEST_F(Dra, PreparedClaimsOutliveAKillAndTheirDomain) {
  allocate("first", cpus(1), "l3-8", "1");
  allocate("second", cpus(2), "l3-8", "2");
  EXPECT_EQ(prepare("first"), "8");
  EXPECT_EQ(prepare("second"), "10-11");
  EXPECT_EQ(unprepare("first"), "");
  ASSERT_TRUE(publishes("l3-8=4 l3-12=4"));

  daemon.process().stop(SIGKILL);
  fs::remove_all(cdi_dir);
  more_settings["dra"].erase("domains");
  restart_with_settings();
  EXPECT_EQ(environment("second")["QRMD_CPUS"], "10-11");
  EXPECT_EQ(prepare("second"), "10-11");
  EXPECT_THAT(prepare("first"), HasSubstr("no longer set aside"));
  EXPECT_TRUE(publishes(""));
  EXPECT_EQ(unprepare("second"), "");
}

TEST_F(Dra, NoClaimIsPreparedBesideAKubeletThatPinsContainersItself) {
  allocate("one", cpus(1), "l3-8", "1");
  put_file(daemon.folder() / "kubelet/cpu_manager_state", R"({"policyName": "static"})");
  EXPECT_THAT(prepare("one"), HasSubstr("cpuManagerPolicy to none"));
}

TEST_F(Dra, AClaimThatIsNeverUnpreparedDoesNotLeak) {
  allocate("kept", cpus(1), "l3-8", "1");
  allocate("lost", whole(), "l3-12", "4");
  EXPECT_EQ(prepare("kept"), "8");
  EXPECT_EQ(prepare("lost"), "12-15");
  api().send(Verb::remove, claims() + "/lost", Json::object());
  EXPECT_TRUE(eventually([&] { return claimed(12) == 0 && environment("lost").empty(); }));
  EXPECT_EQ(claimed(8), 1);
}

TEST_F(Dra, SlicesAreRestoredReplacedAndWithdrawn) {
  const auto generation = [&] {
    return api().get(slices_path())["items"][0]["spec"]["pool"]["generation"];
  };
  ASSERT_TRUE(publishes("l3-8=4 l3-12=4"));
  api().send(Verb::remove, slices_path(), Json::object());
  ASSERT_TRUE(publishes("l3-8=4 l3-12=4"));
  const Json before = generation();

  more_settings["dra"]["domains"] = "all";
  flags["--reserved-cpus"] = "4";
  restart_with_settings();
  ASSERT_TRUE(publishes("l3-4=2 l3-0=4 l3-8=4 l3-12=4"));
  EXPECT_GT(generation(), before);
  more_settings["dra"]["domains"] = 4;
  flags["--reserved-cpus"] = "4-6";
  restart_with_settings();
  ASSERT_TRUE(publishes("l3-4=1"));

  allocate("one", cpus(1), "l3-4", "1");
  EXPECT_EQ(prepare("one"), "7");
  daemon.process().stop(SIGTERM);
  put_file(cdi_dir / "another-vendor.json", "{}");
  ApiCaller caller{must(read_kubeconfig(api().kubeconfig()))};
  EXPECT_TRUE(caller.call(dra::slice_removal(name)).ok());
  EXPECT_TRUE(dra::remove_cdi_files({.cdi_dir = cdi_dir}));
  EXPECT_EQ(devices(), "");
  EXPECT_THAT(environment("one"), IsEmpty());
  EXPECT_TRUE(fs::exists(cdi_dir / "another-vendor.json"));
}

TEST_F(Dra, TheSchedulerKeepsWholeDomainsAndCpusApart) {
  ASSERT_TRUE(publishes("l3-8=4 l3-12=4"));
  const auto scheduler = api().start_scheduler();
  const std::string taken = schedule("whole", whole());
  const std::string other = taken == "l3-8" ? "l3-12" : "l3-8";
  EXPECT_EQ(schedule("one", cpus(1)), other);
  EXPECT_EQ(schedule("two", cpus(2)), other);
  EXPECT_EQ(schedule("more", cpus(2)), "pending");
  api().send(Verb::remove, pods() + "/more", Json::object());
  EXPECT_EQ(schedule("next", whole()), "pending");
  const std::string whole_cpus = prepare("whole");
  EXPECT_EQ(cpu_list(whole_cpus).size(), 4);
  EXPECT_EQ((cpu_list(prepare("one")) | cpu_list(prepare("two")) | cpu_list(whole_cpus)).size(), 7);

  EXPECT_EQ(unprepare("whole"), "");
  release("whole");
  ASSERT_TRUE(eventually([&] { return device_of("next") == taken; }));
  EXPECT_EQ(prepare("next"), whole_cpus);
}

TEST_F(Dra, RequestsAreRoundedUpToCoresAndAnAlternativeAnswersToItsRequestsName) {
  more_settings["cpu"]["policyOptions"] = "full-pcpus-only";
  flags["--reserved-cpus"] = "8";
  restart_with_settings();
  ASSERT_TRUE(publishes("l3-8=2 l3-12=4"));
  const auto scheduler = api().start_scheduler();
  EXPECT_EQ(schedule("three", cpus(3)), "l3-12");
  EXPECT_EQ(prepare("three"), "12-15");

  Json alternatives = Json::array({whole(), cpus(1)});
  alternatives[0]["name"] = "all";
  alternatives[1]["name"] = "some";
  EXPECT_EQ(schedule("either", alternatives), "l3-8");
  EXPECT_EQ(prepare("either"), "10-11");
  const auto reply = call<dra::wire::PrepareReply>("NodePrepareResources", {"either"});
  const auto& devices = reply.claims().at(uids["either"]).devices();
  ASSERT_EQ(devices.size(), 1);
  EXPECT_THAT(devices[0].request_names(), ElementsAre("cpus"));
}

// A kubelet prepares a claim only for the first pod that uses it.
TEST_F(Dra, ASecondPodMayShareAClaimAndAStrangerMayNot) {
  ASSERT_TRUE(publishes("l3-8=4 l3-12=4"));
  const auto scheduler = api().start_scheduler();
  ASSERT_NE(schedule("first", whole()), "pending");
  const std::string domain = prepare("first");
  const std::string first = must(start_container("first", {"first"}));
  EXPECT_EQ(runtime.cpus(first), domain);
  EXPECT_EQ(runtime.mems(first), "1");
  EXPECT_EQ(runtime.quota(first), 150'000);

  add_pod("second", "first");
  rpc::Outcome<std::string> second;
  ASSERT_TRUE(
      eventually([&] { return (second = start_container("second", {"first"})).has_value(); }));
  EXPECT_EQ(runtime.cpus(*second), domain);
  add_pod("stranger", "another");
  const auto refused = start_container("stranger", {"first"});
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().message, HasSubstr("not prepared for this pod"));
}

TEST_F(Dra, WithoutTheGateTheSplitIsStatic) {
  allocate("earlier", cpus(1), "l3-8", "1");
  EXPECT_EQ(prepare("earlier"), "8");
  api().stop(SIGKILL);
  EXPECT_EQ(prepare("earlier"), "8");

  api().start(gate_off);
  ASSERT_TRUE(publishes("l3-8-slot-0 l3-8-slot-1 l3-8-slot-2 l3-12-whole"));
  const auto scheduler = api().start_scheduler();
  EXPECT_EQ(schedule("two", {{"deviceClassName", "cpu.qrmd.io"}, {"count", 2}}), "l3-8-slot-0");
  EXPECT_EQ(schedule("more", {{"deviceClassName", "cpu.qrmd.io"}, {"count", 2}}), "pending");
  EXPECT_EQ(schedule("whole", whole()), "l3-12-whole");
  EXPECT_EQ(prepare("two"), "10-11");
  EXPECT_EQ(prepare("whole"), "12-15");
}

}  // namespace
}  // namespace qrmd
