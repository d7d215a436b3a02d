#include <fstream>

#include "host/dra/door.h"
#include "host/dra/plugin.pb.h"
#include "host/kubeconfig.h"
#include "host/qrm/plugin.pb.h"
#include "host/qrm/protocol.h"
#include "host/qrm/registration.pb.h"
#include "host/rpc/client.h"
#include "reactors/dra/slice_publisher.h"
#include "tests/support/dra_test.h"

namespace qrmd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
namespace fs = std::filesystem;

constexpr auto gate_off = "DRAConsumableCapacity=false";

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
