#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <unistd.h>

#include "host/advisor/scripted_advisor.h"
#include "host/qrm/plugin.pb.h"
#include "state/descriptor.h"
#include "tests/bench/timing.h"
#include "tests/support/daemon.h"

// The real daemon through its sockets, with 250 pods on 384 CPUs. Each figure is a median, in
// microseconds or as a ratio of two timings that took turns in the same rounds.

namespace qrmd {
namespace {

using Clock = std::chrono::steady_clock;
constexpr int pod_count = 250;

// Two fifths shared, and a fifth each reclaimed, bound shared and dedicated.
TestPod sample_pod(int slot) {
  const std::array levels{"shared", "shared", "reclaimed", "shared", "dedicated"};
  const auto fifth = static_cast<std::size_t>(5 * slot / pod_count);
  TestPod pod{fmt::format("pod-{}", slot), levels.at(fifth), fifth == 4 ? 2 : 0.25, mib(256)};
  return fifth >= 3 ? pod.bound() : pod;
}

struct FullNode {
  explicit FullNode(std::optional<ScriptedAdvisor::Mode> mode = {}) {
    std::vector<std::string> flags{"--topology", large_machine, "--reserved-cpus", "0,1"};
    if (mode) {
      advisor = must(ScriptedAdvisor::start(advisor_dir.path(), *mode));
      flags.insert(flags.end(), {"--advisor-dir", advisor_dir.path()});
    }
    daemon.start(flags).value();
    must(kubelet.register_plugins());
    for (int slot = 0; slot < pod_count; ++slot) must(kubelet.admit(sample_pod(slot)));
  }

  void replace(int round) {
    const TestPod pod = sample_pod(round * 37 % pod_count);
    removal.add([&] { must(kubelet.remove(pod.description.uid)); });
    admission.add([&] { must(kubelet.admit(pod)); });
  }

  qrm::wire::NodeAllocations list(Resource resource) {
    return must(kubelet.call<qrm::wire::NodeAllocations>(resource, "GetResourcesAllocation",
                                                         qrm::wire::Empty{}));
  }

  ScratchFolder advisor_dir;
  std::unique_ptr<ScriptedAdvisor> advisor;
  LocalDaemon daemon{"./qrmd"};
  qrm::Kubelet kubelet{daemon.plugin_dir()};
  Timing admission;
  Timing removal;
};

// The floor is what no durable plugin can avoid: four empty calls and two syncs.
void qrm_calls(benchmark::State& state) {
  FullNode node;
  const Descriptor file{open((node.daemon.folder() / "sync").c_str(), O_CREAT | O_WRONLY, 0600)};
  const std::string page(4096, '\0');
  Timing floor;
  Timing reconcile;
  Timing scrape;
  for (int round = 0; state.KeepRunning(); ++round) {
    reconcile.add([&] { return std::pair{node.list(Resource::cpu), node.list(Resource::memory)}; });
    node.replace(round);
    floor.add([&] {
      for (int call = 0; call < 4; ++call) {
        must(node.kubelet.call<qrm::wire::Options>(Resource::cpu, "GetResourcePluginOptions",
                                                   qrm::wire::Empty{}));
        if (call < 2) continue;
        if (pwrite(file.get(), page.data(), page.size(), 0) < 0 || fdatasync(file.get()) != 0) {
          state.SkipWithError("cannot sync");
        }
      }
    });
    if (round % 10 == 0)
      scrape.add([&] { return fetch(node.daemon.address(), "/metrics").value(); });
  }
  state.counters = {{"floor_us", floor.median()},
                    {"admission/floor", node.admission.median() / floor.median()},
                    {"removal/floor", node.removal.median() / floor.median()},
                    {"reconcile/floor", reconcile.median() / floor.median()},
                    {"scrape_us", scrape.median()}};
}
BENCHMARK(qrm_calls)->Iterations(300)->Unit(benchmark::kMillisecond);

// From the advisor's push to the end of the first GetResourcesAllocation that shows the new pool.
void advice(benchmark::State& state) {
  FullNode node{ScriptedAdvisor::Mode::streaming};
  const auto share_size = [&] {
    const auto listed = node.list(Resource::cpu);
    const auto& grant = listed.by_uid(0).value().by_name(0).value().by_resource(0).value();
    return cpu_list(grant.allocation_result()).size();
  };
  Timing visible;
  for (std::size_t round = 0; state.KeepRunning(); ++round) {
    const std::size_t size = 26 + round % 2 * 8;
    if (!node.advisor->give({.pools = {{"share", {{-1, size}}}}})) state.SkipWithError("no stream");
    const auto deadline = Clock::now() + std::chrono::seconds{5};
    visible.add([&] {
      while (share_size() != size) {
        if (Clock::now() > deadline) throw std::runtime_error(node.daemon.process().output());
      }
    });
  }
  state.counters["visible_us"] = visible.median();
}
BENCHMARK(advice)->Iterations(100)->Unit(benchmark::kMillisecond);

void hanging_advisor(benchmark::State& state) {
  FullNode alone;
  FullNode advised{ScriptedAdvisor::Mode::polled};
  advised.advisor->hang();
  if (!eventually([&] { return advised.advisor->unanswered_calls() > 0; })) {
    state.SkipWithError("the advisor was never asked");
  }
  for (int round = 0; state.KeepRunning(); ++round) {
    alone.replace(round);
    advised.replace(round);
  }
  state.counters["admission/alone"] = advised.admission.median() / alone.admission.median();
}
BENCHMARK(hanging_advisor)->Iterations(300)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace qrmd
