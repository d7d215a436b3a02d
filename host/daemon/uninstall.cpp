#include "host/daemon/uninstall.h"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "host/checkpoints/kubelet_state.h"
#include "host/commands.h"
#include "host/daemon/cgroups.h"
#include "host/daemon/daemon_config.h"
#include "host/daemon/kubernetes.h"
#include "host/dra/door.h"
#include "host/nri/farewell.h"
#include "host/policies.h"
#include "metrics/kernel_file.h"
#include "reactors/cgroups/restoration.h"
#include "reactors/reports/withdrawal.h"

namespace qrmd {
namespace {

using Outcome = std::expected<void, std::string>;

// Within Helm's five minutes. A node that is down would otherwise hold the uninstall up for good.
constexpr std::chrono::seconds patience_for_pods{180};

std::optional<DaemonSet> parse_daemon_set(std::string_view text) {
  const auto parts = split(text, '/');
  if (parts.size() != 2 || parts[0].empty() || parts[1].empty()) return std::nullopt;
  return DaemonSet{std::string{parts[0]}, std::string{parts[1]}};
}

void add_daemon_set_option(CLI::App& command, const std::string& flag, std::string& value,
                           const std::string& help) {
  command.add_option(flag, value, help)
      ->type_name("NAMESPACE/NAME")
      ->check([](const std::string& text) {
        return parse_daemon_set(text) ? "" : "it must be a namespace, a slash and a name";
      });
}

Outcome restore_pods(const Config& config, const Machine& machine) {
  if (!writes_cgroups(config)) return {};
  Readiness unheard;
  return restore_cgroups({visible_cgroup_root(config), machine},
                         allowed_cgroup_settings(config, unheard));
}

Outcome restore_runtime(const Config& config, const Machine& machine) {
  if (config.mode != Mode::nri || rivalry_in(visible_kubelet_dir(config))) return {};
  if (Outcome removed = dra::remove_cdi_files(config); !removed) return removed;
  return nri::erase_stored_pins(config.nri_socket, machine.topology);
}

// Claims stay: the scheduler still counts them, and a kubelet prepares none twice.
Outcome forget_pods(Supervisor& supervisor) {
  Outcome outcome;
  const SnapshotPtr snapshot = supervisor.snapshot();
  snapshot->pods().for_each([&](const Pod& pod) {
    const auto removed = supervisor.ask(Remove{pod.intent.uid});
    if (!removed) outcome = std::unexpected(removed.error().message);
  });
  return outcome;
}

Outcome withdraw_reports(const Config& config) {
  if (!has_api_server(config)) {
    spdlog::info("no API server is configured, so the node's object is left as it is");
    return {};
  }
  const auto cluster = find_cluster(config);
  if (!cluster) return failure(cluster);
  return withdraw(*cluster, {node_name(config), config.kubernetes, config.mode == Mode::nri});
}

Outcome delete_daemon_set(const DaemonSet& daemon_set, const Config& config) {
  if (!has_api_server(config)) return std::unexpected("outside a pod, this needs --kubeconfig");
  const auto cluster = find_cluster(config);
  if (!cluster) return failure(cluster);
  if (config.dry_run) return {};
  const auto ended = delete_and_wait(*cluster, daemon_set, patience_for_pods);
  if (!ended) return failure(ended);
  if (!*ended) spdlog::warn("some pods have not stopped, so their nodes may not be restored");
  return {};
}

int run_uninstall(const ConfigSources& sources, const std::string& daemon_set) {
  const auto config = load_daemon_config(sources);
  if (!config) {
    spdlog::error("{}", config.error());
    return 2;
  }
  const auto named = parse_daemon_set(daemon_set);
  const Outcome done = named ? delete_daemon_set(*named, *config) : uninstall(*config);
  if (!done) spdlog::error("{}", done.error());
  return done ? 0 : 1;
}

}  // namespace

void add_uninstall_command(CLI::App& program, int& exit_status) {
  CLI::App& command = *program.add_subcommand(
      "uninstall", "Undo all that a stopped qrmd has done to this node and its pods");
  const auto sources = std::make_shared<ConfigSources>();
  const auto daemon_set = std::make_shared<std::string>();
  add_config_flags(command, FlagSet::daemon, *sources);
  add_daemon_set_option(
      command, "--delete-daemon-set", *daemon_set,
      "Instead, delete this DaemonSet and wait for its pods to restore their nodes");
  command.footer(
      "Give it the daemon's own flags.\n\n"
      "Example:\n"
      "  systemctl disable --now qrmd && qrmd uninstall --config /etc/qrmd/qrmd.yaml");
  command.callback(
      [sources, daemon_set, &exit_status] { exit_status = run_uninstall(*sources, *daemon_set); });
}

void add_daemon_set_flag(CLI::App& command, std::string& daemon_set) {
  add_daemon_set_option(command, "--daemon-set", daemon_set,
                        "This pod's DaemonSet. Once that is deleted, a stop uninstalls");
}

bool is_being_uninstalled(const Config& config, const std::string& daemon_set) {
  const auto named = parse_daemon_set(daemon_set);
  if (!named || !has_api_server(config)) return false;
  const auto cluster = find_cluster(config);
  const auto deleted = cluster ? is_deleted(*cluster, *named) : failure(cluster);
  if (!deleted) spdlog::warn("taking this for a restart: {}", deleted.error());
  if (deleted == true) spdlog::info("the DaemonSet is being deleted, so this is an uninstall");
  return deleted == true;
}

Outcome uninstall(const Config& config) {
  const auto machine = build_machine(config);
  if (!machine) return failure(machine);
  if (config.dry_run) {
    spdlog::info("this is a dry run, so the node is left as it is");
    return {};
  }
  // Any pin on such a node is some other agent's.
  if (std::error_code unseen; !std::filesystem::exists(config.state_dir, unseen)) {
    return std::unexpected(fmt::format("there is no state folder {}, so qrmd has not run here",
                                       quote(config.state_dir.native())));
  }
  const auto supervisor = Supervisor::start(*machine, hosted_policies(), config.state_dir);
  if (!supervisor) return failure(supervisor);
  // Each step is taken, whatever came of those before it. The slowest is last.
  for (const Outcome& step : {restore_pods(config, **machine), forget_pods(**supervisor),
                              withdraw_reports(config), restore_runtime(config, **machine)}) {
    if (!step) return step;
  }
  spdlog::info("the node is restored");
  return {};
}

}  // namespace qrmd
