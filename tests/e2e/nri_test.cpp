#include <sys/resource.h>

#include <random>

#include "host/dra/plugin.pb.h"
#include "host/nri/roster.h"
#include "host/policies.h"
#include "host/supervisor/supervisor.h"
#include "tests/support/claims.h"
#include "tests/support/daemon.h"
#include "tests/support/kernel_cgroups.h"
#include "tests/support/nri_runtime.h"

namespace qrmd {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

constexpr auto all_shared = "1-7,9-15";
constexpr auto qos_level = "katalyst.kubewharf.io/qos_level";

TEST(NriFrames, ARegistrationIsTheBytesThatARuntimeExpects) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const Descriptor runtime{ends[0]};
  nri::wire::Registration registration;
  registration.set_plugin_name("demo");
  registration.set_plugin_idx("10");
  ASSERT_TRUE(nri::Connection{Descriptor{ends[1]}}.call(
      nri::Lane::runtime, {"RegisterPlugin", registration.SerializeAsString()}));
  std::string bytes(200, '\0');
  bytes.resize(static_cast<std::size_t>(read(runtime.get(), bytes.data(), bytes.size())));
  EXPECT_EQ(bytes,
            "\0\0\0\x02\0\0\0\x44"
            "\0\0\0\x3a\0\0\0\x01\x01\0"
            "\x0a\x1c"
            "nri.pkg.api.v1alpha1.Runtime"
            "\x12\x0e"
            "RegisterPlugin"
            "\x1a\x0a\x0a\x04"
            "demo"
            "\x12\x02"
            "10"s);
}

TEST(NriFrames, ALongFrameGoesAsABufferfulAndThenAllTheRest) {
  const std::string bytes = nri::encode({.body = std::string(10'000, 'x')});
  EXPECT_EQ(bytes.substr(0, 8), "\0\0\0\x01\0\0\x10\0"s);
  EXPECT_EQ(bytes.substr(8 + 4096, 8), "\0\0\0\x01\0\0\x17\x1a"s);
  EXPECT_EQ(bytes.size(), 8 + 8 + 10 + 10'000);
}

TEST(NriFrames, AreReadHoweverTheyAreCutAndGarbageIsSurvived) {
  std::mt19937 random{7};
  for (int round = 0; round < 400; ++round) {
    std::vector<nri::Frame> sent;
    std::string bytes = "\0\0\0\x09\0\0\0\x02no"s;  // On a lane that nobody reads.
    for (std::uint32_t stream = 1; stream < 12; stream += 2) {
      sent.push_back({random() % 2 == 0 ? nri::Lane::plugin : nri::Lane::runtime, stream,
                      nri::Frame::Kind::answer,
                      std::string(random() % 3 * (random() % 3000), '\1')});
      bytes += nri::encode(sent.back());
    }
    const bool garbled = round % 2 == 1;
    if (garbled) bytes[random() % 40] ^= static_cast<char>(1 + random() % 255);
    nri::FrameReader reader;
    std::vector<nri::Frame> got;
    for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
      size = 1 + random() % (random() % 2 == 0 ? 9 : 5000);
      const auto frames = reader.feed(std::string_view{bytes}.substr(at, size));
      if (!frames) {
        EXPECT_THAT(frames.error(), HasSubstr("the limit is 4194"));
        break;
      }
      got.insert(got.end(), frames->begin(), frames->end());
    }
    ASSERT_TRUE(garbled || got == sent) << "round " << round;
  }
}

TEST(NriCensus, IsLimitedInPodsAndContainersTogether) {
  nri::Census census;
  ASSERT_TRUE(census.add(nri::Sandbox{}));
  for (std::size_t count = 1; count < nri::Census::most_entries; ++count) {
    ASSERT_TRUE(census.add("", {}, true));
  }
  EXPECT_FALSE(census.add("", {}, true));
}

// The daemon as the plugin of a runtime. A test starts it when its story has it installed.
class Nri : public DaemonTest {
 protected:
  Nri() { flags.insert({{"--mode", "nri"}, {"--nri-socket", daemon.folder() / "nri.sock"}}); }
  void SetUp() override {}

  void kill() { daemon.process().stop(SIGKILL); }
  void configure(const std::string& yaml) {
    put_file(flags["--config"] = daemon.folder() / "config.yaml", yaml);
  }
  std::string run(const NriPod& pod, double cpus, const std::string& name = "main") {
    return must(runtime.create(pod, cpus, name));
  }
  std::string refusal(const NriPod& pod, double cpus) {
    const auto id = runtime.create(pod, cpus);
    return id ? "it was given " + runtime.cpus(*id) : id.error().message;
  }
  // Gives qrmd a reply that can carry updates.
  void prompt() { runtime.stop(runtime.plant(NriPod{"passer-by"}, 0)); }
  std::string told(const std::string& id) {
    prompt();
    return runtime.cpus(id);
  }
  std::size_t width(const std::string& id) { return cpu_list(told(id)).size(); }
  double standing(const std::string& name) const {
    return metric(fmt::format(R"(qrmd_nri_containers{{standing="{}"}})", name)).value_or(-1);
  }

  NriRuntime runtime{daemon.folder() / "nri.sock"};
  const NriPod web{"web", "burstable"};
  const NriPod db{"db"};
};

TEST_F(Nri, AnUninstallErasesThePinsThatTheRuntimeHasStored) {
  start();
  const auto containers = {run(web, 0.5), run(db, 2)};
  kill();
  runtime.split_synchronize = true;
  EXPECT_THAT(uninstall(), HasSubstr("the node is restored"));
  for (const auto& id : containers) {
    EXPECT_EQ(runtime.cpus(id), "0-15");
    EXPECT_EQ(runtime.mems(id), "0-3");
  }
}

TEST_F(Nri, ThePoolShrinksForAGuaranteedContainerAndRegrowsAfterIt) {
  start();
  const auto shared = run(web, 0.5);
  EXPECT_EQ(runtime.cpus(shared), all_shared);
  const auto pinned = run(db, 2);
  EXPECT_EQ(runtime.cpus(pinned), "1,9");
  EXPECT_EQ(runtime.mems(pinned), "0");
  EXPECT_EQ(runtime.quota(pinned), 200'000) << "only the runtime's record can restore it";
  EXPECT_EQ(runtime.cpus(shared), "2-7,10-15");
  EXPECT_EQ(runtime.take_update_count(), 1);

  const auto fraction = run(NriPod{"half"}, 1.5);
  EXPECT_EQ(runtime.cpus(fraction), "2-7,10-15");
  EXPECT_EQ(runtime.quota(fraction), 150'000);
  EXPECT_EQ(runtime.take_update_count(), 0);
  runtime.end(db);
  EXPECT_EQ(told(shared), all_shared);
  EXPECT_EQ(metric(R"(qrmd_rpc_duration_seconds_count{door="nri",method="CreateContainer"})"), 3);
  EXPECT_FALSE(exists(daemon.plugin_dir()));
}

TEST_F(Nri, ThePoolIsShrunkAgainThoughTheRuntimeNeverHeardOfItsRegrowth) {
  start();
  run(web, 0.5);
  run(db, 2);
  runtime.end(db);
  runtime.take_update_count();
  EXPECT_EQ(runtime.cpus(run(NriPod{"next"}, 2)), "1,9");
  EXPECT_EQ(runtime.take_update_count(), 1);
}

// Older runtimes deadlock when a plugin's call meets one of their own.
TEST_F(Nri, UpdatesWaitForAReplyAndAreNeverPushed) {
  start();
  const auto shared = run(web, 0.5);
  run(db, 2);
  EXPECT_BECOMES(standing("placed"), 2);
  runtime.end(db);
  EXPECT_BECOMES(standing("placed"), 1);
  EXPECT_EQ(runtime.cpus(shared), "2-7,10-15");
  EXPECT_EQ(told(shared), all_shared);
}

TEST_F(Nri, ContainersThatEachShowThePodsResourcesGetNoMoreThanItRequests) {
  start();
  const NriPod pod = NriPod{"pod-level"}.totalling(4);
  const auto shared = run(web, 1);
  run(pod, 4, "first");
  const auto second = run(pod, 4, "second");
  run(pod, 4, "third");
  runtime.stop(second);
  EXPECT_EQ(width(run(pod, 4, "second")), 10);
  EXPECT_EQ(width(shared), 10);
}

TEST_F(Nri, TheClassIsReadFromTheCgroupParentOfEitherDriver) {
  start();
  int count = 0;
  for (const auto& [parent, pinned] : std::map<std::string, bool>{
           {"kubepods-pod1f3c.slice", true},
           {"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1f3c.slice", false},
           {"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod1f3c.slice", true},
           {"/kubepods/besteffort-2/pod1f3c", false},
           {"/k8s.io", false}}) {
    NriPod pod{std::to_string(++count)};
    pod.sandbox.mutable_os()->set_cgroup_parent(parent);
    EXPECT_EQ(width(run(pod, 1)) == 1, pinned) << parent;
  }
}

TEST_F(Nri, ARestartedContainerKeepsItsCpusWhateverComesLate) {
  runtime.per_event_methods = true;
  start();
  const auto first = run(db, 2);
  const auto second = run(db, 2);
  runtime.stop(first);
  NriPod earlier = db;
  earlier.sandbox.set_id("an earlier sandbox");
  runtime.end(earlier);
  runtime.end(NriPod{"never seen"});
  EXPECT_EQ(runtime.cpus(second), "1,9");
  runtime.stop(second);
  start();
  EXPECT_EQ(runtime.cpus(run(web, 1)), "2-7,10-15");
  EXPECT_EQ(runtime.cpus(run(db, 2)), "1,9");
  runtime.end(db);
  EXPECT_EQ(runtime.cpus(run(web, 1)), all_shared);
}

TEST_F(Nri, AnInitContainerIsToldFromASidecarWithoutAnApiServer) {
  start();
  const auto shared = run(web, 1);
  const auto sidecar = run(db, 2, "proxy");
  const auto init = run(db, 4, "setup");
  runtime.stop(init);
  const CpuSet app = cpu_list(runtime.cpus(run(db, 2)));
  EXPECT_TRUE(cpu_list(runtime.cpus(init)).contains(app));
  EXPECT_EQ(cpu_list(runtime.cpus(shared)),
            cpu_list(all_shared) - app - cpu_list(runtime.cpus(sidecar)));
  EXPECT_EQ(width(shared), 10);
}

TEST_F(Nri, AResizeKeepsItsCpusAndIsAlwaysAnsweredWithThem) {
  start();
  const auto shared = run(web, 1);
  run(NriPod{"first"}, 2);
  const auto id = run(db, 2);
  const CpuSet original = cpu_list(runtime.cpus(id));
  must(runtime.resize(id, 4));
  EXPECT_EQ(cpu_list(runtime.cpus(id)), make_machine(sixteen_cpus)->topology.caches_of(original));
  EXPECT_EQ(cpu_list(runtime.cpus(shared)).size(), 8);
  must(runtime.resize(id, 2));
  EXPECT_EQ(cpu_list(runtime.cpus(id)), original);
  runtime.take_update_count();
  must(runtime.resize(shared, 2));
  EXPECT_EQ(runtime.take_update_count(), 1);
  must(runtime.resize(id, 2.5));
  EXPECT_EQ(runtime.cpus(id), runtime.cpus(shared));
  EXPECT_EQ(runtime.quota(id), 250'000);
}

TEST_F(Nri, InstallingMovesNothingThatRuns) {
  flags.erase("--reserved-cpus");
  const auto shared = run(web, 1);
  const auto unpinned = run(db, 2);
  run(NriPod{"job", "besteffort"}.annotated(qos_level, "reclaimed_cores"), 0);
  run(NriPod{"odd", "burstable"}.annotated(qos_level, "no such level"), 1);
  start();
  start();
  EXPECT_EQ(runtime.take_update_count(), 0);
  EXPECT_EQ(standing("predating"), 2);
  EXPECT_EQ(metric(R"(qrmd_pods{qos="reclaimed"})").value_or(0), 0);
  must(runtime.resize(unpinned, 3));
  EXPECT_EQ(runtime.cpus(unpinned), "0-15");
  runtime.stop(unpinned);
  EXPECT_EQ(width(run(db, 2)), 2);
  EXPECT_EQ(width(shared), 14);
}

TEST_F(Nri, APredatingContainerThatRestartsWhileItIsAwayIsPinnedOnItsReturn) {
  runtime.date = std::chrono::system_clock::now();
  const auto old = run(NriPod{"old"}, 2);
  const auto first = run(db, 2);
  start();
  kill();
  runtime.date += std::chrono::hours{1};
  runtime.stop(first);
  const auto second = run(db, 2);
  start();
  EXPECT_EQ(runtime.cpus(second), "1,9");
  EXPECT_EQ(runtime.cpus(old), "2-7,10-15");
}

TEST_F(Nri, APinFromBeforeIsKeptAndTheRestLeaveIt) {
  const auto shared = runtime.plant(web, 1, "0-15");
  const auto pinned = runtime.plant(db, 2, "3,6");
  start();
  EXPECT_EQ(runtime.take_update_count(), 1);
  EXPECT_EQ(runtime.cpus(pinned), "3,6");
  EXPECT_EQ(runtime.mems(pinned), "");
  EXPECT_EQ(runtime.cpus(shared), "1-2,4-5,7,9-15");
}

TEST_F(Nri, PinsTakenOverFromAKubeletAreKeptOrGivenBackAndInitContainersFreed) {
  const auto shared = runtime.plant(web, 1, "0-15");
  const auto pinned = runtime.plant(db, 2, "3,6");
  const auto restarted = runtime.plant(NriPod{"cache"}, 1);
  flags["--migrate-from"] = daemon.folder() / "old";
  std::filesystem::create_directory(flags["--migrate-from"]);
  put_file(daemon.folder() / "old/cpu_manager_state", R"({"policyName": "static", "entries": {
    "db": {"setup": "3-6", "main": "3,6"}, "cache": {"main": "15"}, "gone": {"main": "1"}}})");
  start();
  EXPECT_EQ(told(pinned), "3,6");
  EXPECT_EQ(told(restarted), "15");
  EXPECT_EQ(told(shared), "1-2,4-5,7,9-14");
  EXPECT_THAT(get("/metrics").body, HasSubstr(R"(namespace="default",pod="db")"));
}

TEST_F(Nri, WhatHappenedWhileItWasAwayIsTakenInFromASplitSynchronize) {
  start();
  const auto shared = run(web, 1);
  const auto old = run(db, 2);
  const NriPod gone{"gone"};
  run(gone, 4);
  kill();
  runtime.end(gone);
  const auto late = run(NriPod{"late"}.annotated("note", std::string(200'000, 'x')), 2);
  EXPECT_EQ(runtime.cpus(late), "");
  runtime.split_synchronize = true;
  start();
  EXPECT_EQ(runtime.cpus(old), "1,9");
  EXPECT_EQ(cpu_list(runtime.cpus(late)).size(), 2);
  EXPECT_EQ(cpu_list(runtime.cpus(shared)).size(), 10);

  const auto missed = runtime.plant(NriPod{"missed"}, 2);
  runtime.started(missed);
  EXPECT_EQ(width(missed), 2);
}

TEST_F(Nri, ItIsUnreadyWithoutTheRuntimeAndComesBackToIt) {
  start();
  const auto id = run(db, 2);
  runtime.go_down();
  EXPECT_BECOMES(get("/readyz").status, 503);
  EXPECT_THAT(get("/readyz").body, HasSubstr("degraded nri: "));
  EXPECT_EQ(metric("qrmd_nri_synchronized"), 0);
  runtime.listen();
  EXPECT_BECOMES(get("/readyz").body, "ready\n");
  EXPECT_EQ(metric("qrmd_nri_connected"), 1);
  EXPECT_EQ(runtime.cpus(id), "1,9");
  EXPECT_EQ(runtime.take_update_count(), 0);
  EXPECT_EQ(daemon.process().stop(SIGTERM), 0);
}

TEST_F(Nri, APlainContainerThatDoesNotFitWaitsInThePoolUntilItDoes) {
  start();
  const auto shared = run(web, 1);
  run(db, 10);
  const auto late = run(NriPod{"late"}, 6);
  EXPECT_EQ(runtime.cpus(late), runtime.cpus(shared));
  EXPECT_EQ(runtime.quota(late), 600'000);
  EXPECT_THAT(daemon.process().output(),
              HasSubstr("runs in the shared pool for now: it asks for 6"));
  EXPECT_BECOMES(standing("waiting"), 1);
  runtime.end(db);
  EXPECT_BECOMES(width(late), 6);
}

TEST_F(Nri, AnExplicitRequirementIsRefusedUnlessItIsQrmdsOwn) {
  start();
  const auto whole_node = [](const std::string& name) {
    return NriPod{name}
        .annotated(qos_level, "dedicated_cores")
        .annotated("pod.kubernetes.io/pod-aggregated-requests", R"({"cpu": "4"})")
        .annotated(TestPod::memory_enhancement,
                   R"({"numa_binding": "true", "numa_exclusive": "true"})");
  };
  const auto l3 = [](const std::string& name) {
    return NriPod{name}.annotated("qrmd.io/l3-domains", "1");
  };
  EXPECT_THAT(refusal(whole_node("greedy"), 1), HasSubstr("but requests only 1"));
  EXPECT_THAT(refusal(l3("stingy"), 2), HasSubstr("request cpu: 4"));
  EXPECT_THAT(refusal(NriPod{"typo"}.annotated("qrmd.io/l3-domain", "1"), 4),
              HasSubstr("the nearest is"));
  NriPod self = l3("self").labelled("app.kubernetes.io/name", "qrmd");
  EXPECT_THAT(refusal(self, 2), HasSubstr("request cpu: 4"));
  runtime.end(self);
  self.sandbox.set_name_space("kube-system");
  EXPECT_EQ(runtime.cpus(run(self, 2)), all_shared);

  const NriPod pair = l3("pair").totalling(4);
  const auto sidecar = run(pair, 0.5, "proxy");
  EXPECT_EQ(width(sidecar), 4);
  EXPECT_EQ(runtime.cpus(run(pair, 3.5)), runtime.cpus(sidecar));
  EXPECT_EQ(width(run(whole_node("fair"), 4)), 4);
}

TEST_F(Nri, AContainerStartsSharedWhileTheLedgerCannotBeWritten) {
  // The daemon inherits this, so that its writes fail and do not end it.
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  start();
  (void)std::signal(SIGXFSZ, handler);
  rlimit limit{0, RLIM_INFINITY};
  ASSERT_EQ(prlimit(daemon.process().id(), RLIMIT_FSIZE, &limit, nullptr), 0);
  const auto id = run(db, 2);
  EXPECT_EQ(runtime.cpus(id), all_shared);
  EXPECT_EQ(metric("qrmd_nri_fallbacks_total"), 1);
  limit.rlim_cur = RLIM_INFINITY;
  ASSERT_EQ(prlimit(daemon.process().id(), RLIMIT_FSIZE, &limit, nullptr), 0);
  EXPECT_BECOMES(told(id), "1,9");
}

TEST_F(Nri, AContainerIsPinnedLaterWhenThereIsNoTimeToAskTheLedger) {
  runtime.timeout = std::chrono::milliseconds{1};
  start();
  const auto id = run(db, 2);
  EXPECT_THAT(runtime.cpus(id), testing::AnyOf(all_shared, "1,9"));
  EXPECT_BECOMES(width(id), 2);
}

TEST_F(Nri, BadCallsGetErrorsAndABadFrameANewConnection) {
  start();
  EXPECT_EQ(runtime.call({"UpdatePodSandbox", ""}).error().code, rpc::Code::unimplemented);
  EXPECT_EQ(runtime.call({"CreateContainer", "\xff"}).error().code, rpc::Code::invalid_argument);
  for (const auto* method :
       {"CreateContainer", "UpdateContainer", "StopContainer", "StateChange"}) {
    EXPECT_EQ(must(runtime.call({method, ""})), "") << method;
  }
  EXPECT_EQ(runtime.cpus(must(runtime.create(web, 1, "main", {}, {"A=\xff"}))), all_shared);
  runtime.send_bytes("\0\0\0\x01\xff\xff\xff\xff"s);
  EXPECT_BECOMES(metric("qrmd_nri_connections_total").value(), 2);
  EXPECT_BECOMES(get("/readyz").status, 200);
  EXPECT_EQ(runtime.cpus(run(db, 2)), "1,9");
}

TEST_F(Nri, AContainerWithTooLongANameIsLeftAlone) {
  start();
  EXPECT_EQ(runtime.cpus(run(web, 1, std::string(256, 'n'))), all_shared);
  EXPECT_EQ(runtime.cpus(run(web, 1, std::string(257, 'n'))), "");
}

TEST_F(Nri, ADraCallIsLimitedInItsClaims) {
  flags["--kubelet-dir"] = daemon.folder();
  flags["--node-name"] = "node";
  put_file(flags["--kubeconfig"] = daemon.folder() / "kubeconfig", kubeconfig_of_no_server());
  configure("dra: {domains: 2, cdiDir: " + (daemon.folder() / "cdi").native() + "}");
  start();
  rpc::Client driver{daemon.folder() / "plugins/cpu.qrmd.io/dra.sock"};
  dra::wire::Claims claims;
  for (int count = 0; count < 1025; ++count) claims.add_claims();
  const auto reply = driver.call<dra::wire::PrepareReply>(
      "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/NodePrepareResources", claims);
  EXPECT_THAT(reply.error().message, HasSubstr("1024 claims at most"));
}

TEST_F(Nri, AContainerRunsOnAllItsPreparedClaimsAndIsToldSo) {
  configure("dra.domains: 2,4");
  {
    const auto machine = make_machine(
        sixteen_cpus, {.reserved_cpus = cpu_list("0,8"), .dra_cpus = cpu_list("2-5,10-13")});
    const auto ledger = must(Supervisor::start(machine, hosted_policies(), daemon.state_dir()));
    ASSERT_TRUE(ledger->ask(preparation("1f-3c", "db", cpu_list("2-3,10-11"), 2)));
    ASSERT_TRUE(ledger->ask(preparation("77", "db", cpu_list("4-5,12-13"), 2)));
  }
  start();
  const std::vector<std::string> env{"QRMD_CLAIM_1f_3c=0-15", "QRMD_CLAIM_77=", "QRMD_CPUS=4,12"};
  EXPECT_EQ(runtime.cpus(must(runtime.create(db, 4, "main", gib(1), env))), "2,4,10,12");
  EXPECT_EQ(runtime.added_env, (StringMap{{"QRMD_CPUS", "2,4,10,12"}, {"QRMD_L3_DOMAINS", "2,4"}}));
}

TEST_F(Nri, AServicesVariablesNameNoClaim) {
  start();
  const std::vector<std::string> env{"QRMD_CLAIM_PORT=tcp://10.0.0.7:80",
                                     "QRMD_CLAIM_77_SERVICE_HOST=10.0.0.7"};
  EXPECT_EQ(runtime.cpus(must(runtime.create(db, 2, "main", gib(1), env))), "1,9");
}

TEST_F(Nri, ADryRunDecidesButTouchesAndRefusesNothing) {
  configure("dryRun: true");
  start();
  EXPECT_EQ(runtime.cpus(run(db, 2)), "");
  EXPECT_EQ(runtime.cpus(run(NriPod{"big"}.annotated("qrmd.io/l3-domains", "9"), 2)), "");
  EXPECT_BECOMES(standing("placed"), 1);
  EXPECT_EQ(runtime.take_update_count(), 0);
}

TEST_F(Nri, ItStandsBackFromAKubeletThatPinsContainersItself) {
  flags["--kubelet-dir"] = daemon.folder();
  put_file(daemon.folder() / "cpu_manager_state", R"({"policyName":"none","defaultCpuSet":""})");
  start();
  EXPECT_EQ(runtime.cpus(run(db, 2)), "1,9");
  put_file(daemon.folder() / "memory_manager_state", R"({"policyName":"Static","entries":null})");
  run(web, 1);
  EXPECT_BECOMES(get("/readyz").body.contains("standing back"), true);
  start();
  EXPECT_THAT(get("/readyz").body, HasSubstr("memoryManagerPolicy to None"));
  EXPECT_EQ(runtime.cpus(run(NriPod{"next"}, 2)), "");
}

TEST_F(Nri, AnotherMachinesDaemonMustBeToldItsSocket) {
  flags.erase("--nri-socket");
  EXPECT_THAT(daemon.start(flag_words()).error(), HasSubstr("--nri-socket must be given too"));
}

TEST_F(Nri, CgroupsAreFoundByTheRuntimesIdsAndRegrowWithNoFurtherCall) {
  const KernelCgroups tree;
  if (!tree.usable()) GTEST_SKIP() << "cgroups cannot be made here";
  tree.make("kubepods");
  if (!cpu_list(tree.cpus("kubepods")).contains(cpu_list("0-1")))
    GTEST_SKIP() << "this needs CPUs 0 and 1";
  flags["--topology"] = "numa:1(memory=8GiB) core:2 pu:1";
  flags["--cgroup-root"] = tree.root();
  flags.erase("--reserved-cpus");
  configure("cgroup.writeUnderTopology: true");
  start();
  // Each container of a Guaranteed pod has its own grant, so these must be told apart.
  const std::string shared = "kubepods/podhalf/crio-" + run(NriPod{"half"}, 0.5) + ".scope";
  const auto id = run(db, 1);
  for (const auto& name : {shared, "kubepods/poddb/" + id}) tree.make(name);
  EXPECT_BECOMES(tree.cpus("kubepods/poddb/" + id), runtime.cpus(id));
  EXPECT_BECOMES(tree.cpus(shared), runtime.cpus(id) == "0" ? "1" : "0");
  runtime.end(db);
  EXPECT_BECOMES(tree.cpus(shared), "0-1");
}

}  // namespace
}  // namespace qrmd
