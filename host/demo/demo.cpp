#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "host/advisor/protocol.h"
#include "host/advisor/scripted_advisor.h"
#include "host/commands.h"
#include "host/demo/local_daemon.h"
#include "host/qrm/kubelet.h"
#include "host/status/control.h"
#include "host/status/drawing.h"
#include "host/stop_signals.h"

namespace qrmd {
namespace {

constexpr auto sample_machine = "pack:2 numa:2(memory=32GiB) l3:2 core:4 pu:2(indexes=2*32:1*2)";
constexpr auto reserved_cpus = "0,32";
constexpr auto sample_pods =
#include "deploy/sample-pods.yaml.inc"
    ;

// A step that fails ends the demo.
template <class T, class Error>
T need(std::expected<T, Error> result) {
  if (!result) throw std::runtime_error(fmt::format("{}", result.error()));
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

std::vector<ManifestPod> read_samples(const std::filesystem::path& folder) {
  const auto file = folder / "sample-pods.yaml";
  std::ofstream{file} << sample_pods;
  return need(read_manifests({file})).pods;
}

void admit(qrm::Kubelet& kubelet, const std::vector<ManifestPod>& pods) {
  fmt::print("\nA stand-in kubelet admits the sample pods through the QRM sockets.\n\n");
  for (const ManifestPod& pod : pods) {
    const auto admitted = kubelet.admit(pod);
    const bool refused = !admitted && admitted.error().code == rpc::Code::resource_exhausted;
    if (refused) {
      need(kubelet.remove(pod.description.uid));
    } else {
      need(admitted);
    }
    const auto lead =
        fmt::format("  {:<9} {:<10} ", refused ? "refused" : "admitted", pod.description.name);
    const auto& purpose = pod.description.annotations.at("kubernetes.io/description");
    fmt::print("{}", status::wrap(lead, refused ? admitted.error().message : purpose));
  }
}

void show_allocation(const std::filesystem::path& state_dir) {
  const auto node = nlohmann::json::parse(need(status::ask_daemon(state_dir, "status")));
  fmt::print("\nWho got what, as `qrmd status` draws it:\n\n{}",
             status::draw_allocation(node, status::Style::of_standard_output()));
}

// Leaves reclaimed pods two CPUs on each of their nodes, and takes those from the shared pools.
Script lend_two_cpus(const std::map<PodUid, qrm::Assignments>& node) {
  const Topology topology = need(Topology::load(sample_machine));
  const auto cpus = [&](const std::string& pod) {
    return node.at({"default/" + pod}).begin()->second.cpus;
  };
  const auto rest = [&](const char* pod) {
    return cpus(pod).size() - 2 * topology.nodes_of(cpus(pod)).size();
  };
  const unsigned bound = format_as(topology.node_of(cpus("cache").front()));
  Script script{.pools = {{"share", {{any_node, rest("web")}}},
                          {fmt::format("share-NUMA{}", bound), {{bound, rest("cache")}}}}};
  for (const NumaId id : topology.nodes_of(cpus("batch") | cpus("render"))) {
    script.pools["reclaim"][format_as(id)] = 2;
  }
  return script;
}

void advise(qrm::Kubelet& kubelet, const std::vector<ManifestPod>& pods, ScriptedAdvisor& advisor) {
  fmt::print(
      "\nAn external advisor streams its word: two CPUs of each node for reclaimed pods,\n"
      "apart from the shared pools. Unless it is renewed, that stands for 30 seconds.\n\n");
  const auto before = need(kubelet.reconcile());
  if (!advisor.give(lend_two_cpus(before))) throw std::runtime_error("no advice could be sent");
  auto after = before;
  for (int tries = 0; after == before; ++tries) {
    if (tries == 3000) throw std::runtime_error("the daemon did not follow the advice");
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    after = need(kubelet.reconcile());
  }
  for (const ManifestPod& pod : pods) {
    for (const auto& [name, now] : after[pod.description.uid]) {
      const CpuSet& was = before.at(pod.description.uid).at(name).cpus;
      if (was == now.cpus) continue;
      fmt::print("  {:<18} {:<22} ->  {}\n", pod.description.name + "/" + name, was, now.cpus);
    }
  }
}

void show_metrics(const HostPort& address) {
  const auto page = fetch(address, "/metrics");
  if (!page) throw std::runtime_error("the daemon serves no metrics");
  fmt::print("\nThe metrics are at {}/metrics. Among them:\n\n", url_of(address));
  std::istringstream lines{page->body};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("qrmd_pods") || line.starts_with("qrmd_pool_cpus")) {
      fmt::print("  {}\n", line);
    }
  }
}

int demo() {
  hold_stop_signals();
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  LocalDaemon daemon{program};
  const auto advisor_dir = daemon.folder() / "advisor";
  need(daemon.start({"--topology", sample_machine, "--reserved-cpus", reserved_cpus,
                     "--reserved-memory", "4Gi", "--advisor-dir", advisor_dir}));
  fmt::print("qrmd is running on a simulated machine. CPUs {} are reserved.\n", reserved_cpus);

  const auto pods = read_samples(daemon.folder());
  qrm::Kubelet kubelet{daemon.plugin_dir()};
  need(kubelet.register_plugins());
  admit(kubelet, pods);
  show_allocation(daemon.state_dir());
  const auto advisor = need(ScriptedAdvisor::start(advisor_dir, ScriptedAdvisor::Mode::streaming));
  advise(kubelet, pods, *advisor);
  show_metrics(daemon.address());

  if (isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1) {
    fmt::print(
        "\nThe daemon keeps running until Ctrl-C. Open {0}, or try:\n\n"
        "  {2} status --state-dir {1}\n  {2} explain cache --state-dir {1}\n",
        url_of(daemon.address()), daemon.state_dir().native(), program.native());
    await_stop_signal();
  } else {
    fmt::print("\nThe daemon stops now. On a terminal it would keep running until Ctrl-C.\n");
  }
  return daemon.process().stop(SIGTERM);
}

}  // namespace

void add_demo_command(CLI::App& program, int& exit_status) {
  program
      .add_subcommand("demo", "Run the daemon on a simulated machine, and admit some sample pods")
      ->footer(
          "It needs no cluster and no privilege, and leaves nothing behind.\n\n"
          "Example:\n  qrmd demo")
      ->callback([&exit_status] { exit_status = demo(); });
}

}  // namespace qrmd
