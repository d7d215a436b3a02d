#include "host/qrm/plugin.pb.h"
#include "tests/bench/bench.h"
#include "tests/support/dra_test.h"
#include "tests/support/kubelet_cgroups.h"

// The real daemon with a real API server.

namespace qrmd::bench {
namespace {

using namespace std::chrono_literals;

// The tests' fixture, with no test around it.
class Node final : public Dra {
 public:
  explicit Node(const Size& size) : size_(size) {
    if (!ApiServer::installed()) throw Skipped{"etcd and kube-apiserver must be on PATH"};
    settings = {{"gracePeriod", "1h"}};
    flags["--topology"] = size.topology;
    if (flags["--topology"].empty()) flags.erase("--topology");
    more_settings["dra"]["domains"] = {format_as(domain_)};
  }

  void time_claims(Figures& figures) {
    SetUp();
    for (int slot = 0; slot < size_.pods; ++slot) {
      start_pod(TestPod{fmt::format("pod-{}", slot), "shared", 0.25}, "burstable");
    }
    for (int round = 0; round < rounds; ++round) {
      const auto claim = fmt::format("claim-{}", round);
      allocate(claim, cpus(2), fmt::format("l3-{}", domain_), "2");
      std::this_thread::sleep_for(quiet_spell);
      figures.time("A bare GET of a claim", [&] { api().get(claims() + "/" + claim); });
      figures.time("NodePrepareResources", [&] {
        if (const auto got = prepare(claim); !CpuSet::parse(got)) throw std::runtime_error(got);
      });
      figures.time("NodeUnprepareResources", [&] { return unprepare(claim); });
    }
    note_memory(figures);
  }

  // The same node under a QRM kubelet, which can ask cheaply whether a pod is still held.
  void time_deletions(Figures& figures) {
    for (const auto* flag : {"--mode", "--nri-socket"}) flags.erase(flag);
    more_settings.erase("dra");
    restart_with_settings();
    for (int round = 0; round < rounds; ++round) {
      const TestPod pod = run({fmt::format("brief-{}", round), "shared", 0.25});
      qrm::wire::UsageRequest request;
      request.set_pod_uid(pod.description.uid.text);
      request.set_container_name("main");
      const auto held = [&] {
        const auto* method = "GetTopologyAwareResources";
        return !must(kubelet->call<qrm::wire::UsageReply>(Resource::cpu, method, request))
                    .pod_name()
                    .empty();
      };
      std::this_thread::sleep_for(quiet_spell);
      const auto start = Figures::Clock::now();
      figures.time("A bare DELETE of a pod", [&] { erase(pod); });
      while (held()) {
        if (Figures::Clock::now() > start + 10s)
          throw std::runtime_error(daemon.process().output());
      }
      figures.note("From sending that DELETE to freed", Figures::Clock::now() - start);
    }
  }

  // The pods' cgroups are real, and each has a sandbox beside its container.
  void watch_at_rest(const KubeletCgroups& cgroups, Figures& figures) {
    more_settings["reclaimed"]["cgroup"] = cgroups.reclaimed_cgroup();
    SetUp();
    for (int slot = 0; slot < size_.pods; ++slot) {
      const bool lent = slot % 5 == 0;
      const auto* tier = lent ? "besteffort" : "burstable";
      const TestPod pod = start_pod(
          {fmt::format("pod-{}", slot), lent ? "reclaimed" : "shared", 0.004, mib(1)}, tier);
      cgroups.add_pod(tier, pod.description.uid.text, 4, {"sandbox", last_id_});
    }
    std::this_thread::sleep_for(11s);  // A new cgroup is looked at again for a while.
    if (const auto page = get("/readyz").body; page != "ready\n") throw Skipped{page};

    constexpr auto window = 20s;
    const auto before = cpu_time_of(daemon.process().id());
    std::this_thread::sleep_for(window);
    figures.note("CPU, in % of a core",
                 100 * (cpu_time_of(daemon.process().id()) - before) / window);
    for (int round = 0; round < 21; ++round) figures.time("A scrape", [&] { get("/metrics"); });
    note_memory(figures);
  }

 private:
  static constexpr int rounds = 15;
  // Lets the API server finish with one request before another is timed.
  static constexpr auto quiet_spell = 20ms;

  void TestBody() override {}

  TestPod start_pod(const TestPod& wanted, const std::string& tier) {
    TestPod pod = create(wanted);
    const auto& amounts = pod.resource_lists.at("main");
    const double request = amounts.contains("cpu") ? amounts.at("cpu") : 0;
    last_id_ = must(runtime.create(NriPod{pod.description, tier}, request));
    return pod;
  }

  void note_memory(Figures& figures) {
    get("/metrics");
    for (const auto& [row, key] :
         {std::pair{"Resident, in MiB", "VmRSS"}, {"Of that, not files' pages", "RssAnon"}}) {
      figures.note(row,
                   static_cast<double>(memory_of(daemon.process().id(), key).value) / (1 << 20));
    }
  }

  Size size_;
  CpuId domain_ = must(Topology::load(size_.topology)).l3s().back().front();
  std::string last_id_;
};

}  // namespace

void cluster(const Size& size, Figures& figures) {
  Node node{size};
  node.time_claims(figures);
  node.time_deletions(figures);
}

void idle(const Size& size, Figures& figures) {
  if (const auto why = KubeletCgroups::obstacle(); !why.empty()) throw Skipped{why};
  const KubeletCgroups cgroups;
  Node{size}.watch_at_rest(cgroups, figures);
}

}  // namespace qrmd::bench
