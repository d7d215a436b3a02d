#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "host/advisor/scripted_advisor.h"
#include "host/qrm/plugin.pb.h"
#include "state/descriptor.h"
#include "tests/bench/bench.h"
#include "tests/support/daemon.h"
#include "tests/support/nri_runtime.h"

// The real daemon through its sockets and its commands, with no API server.

namespace qrmd::bench {
namespace {

namespace wire = qrm::wire;
using namespace std::chrono_literals;

constexpr int rounds = 200;

// Two fifths shared, and a fifth each reclaimed, bound shared and dedicated.
TestPod sample_pod(int slot, const Size& size) {
  const std::array levels{"shared", "shared", "reclaimed", "shared", "dedicated"};
  const auto fifth = static_cast<std::size_t>(5 * slot / size.pods);
  TestPod pod{fmt::format("pod-{}", slot), levels.at(fifth), fifth == 4 ? 2 : 0.25, mib(256)};
  return fifth >= 3 ? pod.bound() : pod;
}

std::vector<std::string> machine_flags(const Size& size) {
  return {"--topology", size.topology, "--reserved-cpus", "0"};
}

void start(LocalDaemon& daemon, const std::vector<std::string>& flags) {
  if (const auto started = daemon.start(flags); !started) throw std::runtime_error(started.error());
}

struct FullNode {
  explicit FullNode(const Size& wanted, std::optional<ScriptedAdvisor::Mode> mode = {})
      : size(wanted) {
    if (mode) {
      advisor = must(ScriptedAdvisor::start(advisor_dir.path(), *mode));
      flags.insert(flags.end(), {"--advisor-dir", advisor_dir.path()});
    }
    start(daemon, flags);
    must(kubelet.register_plugins());
    for (int slot = 0; slot < size.pods; ++slot) must(kubelet.admit(sample_pod(slot, size)));
  }

  void replace_a_pod(int round, Figures& figures) {
    const TestPod pod = sample_pod(round * 37 % size.pods, size);
    figures.time("Removal", [&] { must(kubelet.remove(pod.description.uid)); });
    figures.time("Admission", [&] { must(kubelet.admit(pod)); });
  }

  // A kubelet's own time to read the reply is not ours, so by default its fields are skipped.
  template <class Reply = wire::Empty>
  Reply call(const char* method, const rpc::Message& request = wire::Empty{},
             Resource resource = Resource::cpu) {
    return must(kubelet.call<Reply>(resource, method, request));
  }

  Size size;
  std::vector<std::string> flags = machine_flags(size);
  ScratchFolder advisor_dir;
  std::unique_ptr<ScriptedAdvisor> advisor;
  LocalDaemon daemon{"./qrmd"};
  qrm::Kubelet kubelet{daemon.plugin_dir()};
};

// Takes a bound dedicated pod through each method of the CPU socket.
void time_methods(FullNode& node, Figures& figures) {
  const TestPod pod = TestPod{"new", "dedicated", 1, mib(256)}.bound();
  auto container = qrm::request_for(pod, pod.containers.front(), Resource::cpu);
  wire::PodRequest whole;
  whole.set_pod_uid(container.pod_uid());
  whole.set_pod_namespace(container.pod_namespace());
  whole.set_pod_name(container.pod_name());
  whole.set_resource_name(container.resource_name());
  *whole.mutable_resource_requests() = container.resource_requests();
  *whole.mutable_annotations() = container.annotations();
  wire::UsageRequest usage;
  usage.set_pod_uid(container.pod_uid());
  usage.set_container_name(container.container_name());
  wire::RemovePodRequest removal;
  removal.set_pod_uid(container.pod_uid());

  const auto time = [&](const char* method, const rpc::Message& request) {
    figures.time(method, [&] { node.call(method, request); });
  };
  const auto hints = node.call<wire::ContainerHints>("GetTopologyHints", container);
  *whole.mutable_hint() = *container.mutable_hint() = hints.resource_hints(0).value().hints(0);
  time("GetTopologyHints", container);
  time("GetPodTopologyHints", whole);
  time("Allocate", container);
  time("PreStartContainer", wire::Empty{});
  time("GetTopologyAwareResources", usage);
  time("RemovePod", removal);
  time("AllocateForPod", whole);
  node.call("RemovePod", removal);
  time("GetTopologyAwareAllocatableResources", wire::Empty{});
  time("GetResourcesAllocation", wire::Empty{});
}

void time_command(const std::string& row, const std::vector<std::string>& command,
                  Figures& figures) {
  const ScratchFolder folder;
  figures.time(row, [&] {
    ChildProcess process{command, folder.path() / "output"};
    if (process.wait() != 0) throw std::runtime_error(process.output());
  });
}

void write_manifests(const Size& size, const std::filesystem::path& path) {
  std::ofstream file{path};
  for (int slot = 0; slot < size.pods; ++slot) {
    const TestPod pod = sample_pod(slot, size);
    file << fmt::format("---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: {}\n  annotations:\n",
                        pod.description.name);
    for (const auto& [key, value] : pod.description.annotations) {
      file << fmt::format("    {}: '{}'\n", key, value);
    }
    file << "spec:\n  containers:\n  - name: main\n    resources:\n      limits:\n";
    for (const auto& [name, amount] : pod.resource_lists.at("main")) {
      file << fmt::format("        {}: {}\n", name, amount);
    }
  }
}

}  // namespace

// The floor is what no durable plugin can avoid in an admission: four empty calls and two syncs.
void qrm_calls(const Size& size, Figures& figures) {
  FullNode node{size};
  const Descriptor file{open((node.daemon.folder() / "sync").c_str(), O_CREAT | O_WRONLY, 0600)};
  const std::string page(4096, '\0');
  const auto sync = [&] {
    if (pwrite(file.get(), page.data(), page.size(), 0) < 0 || fdatasync(file.get()) != 0) {
      throw std::runtime_error(system_failure("cannot sync").error());
    }
  };
  for (int round = 0; round < rounds; ++round) {
    figures.time("Floor", [&] {
      for (int call = 0; call < 4; ++call) {
        figures.time("An empty call", [&] { node.call("GetResourcePluginOptions"); });
        if (call >= 2) figures.time("A bare fdatasync", sync);
      }
    });
    node.replace_a_pod(round, figures);
    figures.time("Reconcile", [&] {
      for (const Resource resource : qrm::resources) {
        node.call<wire::NodeAllocations>("GetResourcesAllocation", wire::Empty{}, resource);
      }
    });
  }
  for (const std::string row : {"Admission", "Removal", "Reconcile"}) {
    figures.note(row + ", in floors", figures.median(row) / figures.median("Floor"));
  }
  for (int round = 0; round < rounds / 2; ++round) time_methods(node, figures);
}

void advice(const Size& size, Figures& figures) {
  FullNode node{size, ScriptedAdvisor::Mode::streaming};
  const auto share_size = [&] {
    const auto listed = node.call<wire::NodeAllocations>("GetResourcesAllocation");
    const auto& pod =
        *std::ranges::find(listed.by_uid(), "pod-0", &wire::NodeAllocations::Pod::key);
    return cpu_list(pod.value().by_name(0).value().by_resource(0).value().allocation_result())
        .size();
  };
  for (int round = 0; round < rounds / 5; ++round) {
    std::this_thread::sleep_for(10ms);  // Within the limit on a stream's rate.
    const auto cpus = static_cast<std::size_t>(size.pods / 10 + 1 + round % 2);
    if (!node.advisor->give({.pools = {{"share", {{-1, cpus}}}}})) {
      throw std::runtime_error("the advisor has no stream");
    }
    const auto deadline = Figures::Clock::now() + 5s;
    figures.time("From advice to the reconcile that shows it", [&] {
      while (share_size() != cpus) {
        if (Figures::Clock::now() > deadline)
          throw std::runtime_error(node.daemon.process().output());
      }
    });
  }
  node.advisor->hang();
  Figures hanging;
  for (int round = 0; round < rounds / 2; ++round) node.replace_a_pod(round, hanging);
  figures.note("Admission while the advisor hangs", hanging.median("Admission"));
}

// Each is from a call's first byte to its answer's last. Every pod is shared, so a Guaranteed
// newcomer costs as many updates as it can.
void nri_calls(const Size& size, Figures& figures) {
  LocalDaemon daemon{"./qrmd"};
  const auto socket = daemon.folder() / "nri.sock";
  NriRuntime runtime{socket};
  auto flags = machine_flags(size);
  flags.insert(flags.end(), {"--mode", "nri", "--nri-socket", socket});
  start(daemon, flags);
  for (int slot = 0; slot < size.pods; ++slot) {
    must(runtime.create(NriPod{fmt::format("pod-{}", slot), "burstable"}, 0.25));
  }
  for (int round = 0; round < 5; ++round) {
    start(daemon, flags);
    runtime.take_update_count();  // Waits for the runtime to finish its greeting.
    figures.note("Synchronize, after a restart", runtime.round_trip);
  }

  for (int round = 0; round < rounds / 2; ++round) {
    const NriPod web{fmt::format("web-{}", round), "burstable"};
    must(runtime.create(web, 0.25));
    figures.note("CreateContainer, shared", runtime.round_trip);
    runtime.take_update_count();
    const NriPod db{fmt::format("db-{}", round)};
    const std::string id = must(runtime.create(db, 2));
    figures.note("CreateContainer, Guaranteed", runtime.round_trip);
    if (runtime.take_update_count() <= size.pods) throw std::runtime_error("no pool shrank");
    must(runtime.resize(id, 4));
    figures.note("UpdateContainer, 2 CPUs to 4", runtime.round_trip);
    runtime.stop(id);
    figures.note("StopContainer", runtime.round_trip);
    runtime.end(db);
    figures.note("StopPodSandbox", runtime.round_trip);
    runtime.end(web);
  }
}

void commands(const Size& size, Figures& figures) {
  FullNode node{size};
  const auto ready = [&] { return fetch(node.daemon.address(), "/readyz").value_or(Page{{}, 0}); };
  const auto manifests = node.daemon.folder() / "pods.yaml";
  write_manifests(size, manifests);
  auto simulate = machine_flags(size);
  simulate.insert(simulate.begin(), {"./qrmd", "simulate", manifests});

  for (int round = 0; round < 21; ++round) {
    figures.time("A scrape", [&] { return fetch(node.daemon.address(), "/metrics").value(); });
    time_command("qrmd --version", {"./qrmd", "--version"}, figures);
    time_command("qrmd status", {"./qrmd", "status", "--state-dir", node.daemon.state_dir()},
                 figures);
  }
  node.daemon.process().stop(SIGTERM);
  for (int round = 0; round < 5; ++round) {
    time_command("qrmd simulate", simulate, figures);
    const auto begun = Figures::Clock::now();
    ChildProcess again{node.daemon.command(node.flags), node.daemon.folder() / "log"};
    while (ready().status != 200) {
      if (!again.running()) throw std::runtime_error(again.output());
      std::this_thread::sleep_for(1ms);
    }
    figures.note("qrmd run, until it is ready", Figures::Clock::now() - begun);
    again.stop(SIGTERM);
  }
}

}  // namespace qrmd::bench
