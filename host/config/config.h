#pragma once

#include <chrono>
#include <expected>
#include <filesystem>
#include <memory>
#include <string>

#include "host/http/address.h"
#include "metrics/pressure/settings.h"
#include "reactors/cgroups/settings.h"
#include "reactors/eviction/settings.h"
#include "reactors/kubernetes_settings.h"
#include "state/machine.h"

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name.
class App;
}

namespace qrmd {

// Who asks for containers' CPUs and memory: a QRM kubelet, or the container runtime.
enum class Mode : std::uint8_t { qrm, nri };
constexpr auto names_of(Mode /*unused*/) { return std::to_array<std::string_view>({"qrm", "nri"}); }

// All that the operator chooses. Each field has one line in host/config/keys.cpp.
struct Config {
  StringMap origins;  // Where each key was set, as a message names it.
  Settings settings;
  std::string topology;  // An hwloc XML file or synthetic string. Empty means this machine.
  bool grant_isolated_cpus = false;

  Mode mode = Mode::qrm;
  std::filesystem::path state_dir = "/var/lib/qrmd";
  std::filesystem::path migrate_from;  // Empty means that there is nothing to take over.
  std::filesystem::path plugin_dir = "/var/lib/kubelet/plugins_registry";
  std::filesystem::path nri_socket = "/var/run/nri/nri.sock";
  std::filesystem::path kubelet_dir = "/var/lib/kubelet";
  HostPort http_address{"127.0.0.1", 9464};

  std::vector<std::string> dra_domains;  // As written. Only the topology can tell their CPUs.
  std::filesystem::path cdi_dir = "/var/run/cdi";

  std::filesystem::path advisor_dir;  // Empty means no external advisor.
  std::chrono::milliseconds advisor_interval = std::chrono::seconds{5};
  std::chrono::milliseconds advisor_expiry = std::chrono::seconds{30};
  double advisor_margin = 0.1;

  std::filesystem::path kubeconfig;
  std::string node_name;
  KubernetesSettings kubernetes;
  eviction::Options eviction;

  std::filesystem::path cgroup_root;  // Empty means this machine's, or none under `topology`.
  bool dry_run = false;
  bool write_under_topology = false;
  CgroupSettings cgroups;

  SensorKind sensor = SensorKind::ebpf;
  bool sense_under_topology = false;
  Thresholds thresholds;
};

// Where the pods' cgroups can be read. Empty where they cannot.
inline std::filesystem::path visible_cgroup_root(const Config& config) {
  const bool by_default = config.cgroup_root.empty() && config.topology.empty();
  return by_default ? "/sys/fs/cgroup" : config.cgroup_root;
}

// Where the kubelet keeps its own state. Empty where that would be another machine's.
inline std::filesystem::path visible_kubelet_dir(const Config& config) {
  if (config.origins.contains("kubelet.dir")) return config.kubelet_dir;
  if (config.mode == Mode::qrm) return config.plugin_dir / "..";
  return config.topology.empty() ? config.kubelet_dir : "";
}

// What a command line says of the configuration.
struct ConfigSources {
  std::string file;
  StringMap flags;  // By flag, such as "--state-dir".
};

// A command that only plans a machine has no flags for the daemon's files and sockets.
enum class FlagSet : std::uint8_t { machine, daemon };

// Adds --config and the keys' flags. Parsing fills `sources`, which must outlive the command.
void add_config_flags(CLI::App& command, FlagSet set, ConfigSources& sources);

// The defaults, then the file, then the flags. An error names the file and line, or the flag.
std::expected<Config, std::string> load_config(const ConfigSources& sources);

// What the sources say of the state folder alone, whatever is wrong with the file's other keys.
std::filesystem::path state_dir_in(const ConfigSources& sources);

std::expected<std::shared_ptr<const Machine>, std::string> build_machine(const Config& config);
// On a topology that is already loaded.
std::expected<std::shared_ptr<const Machine>, std::string> build_machine(const Config& config,
                                                                         const Topology& topology);

}  // namespace qrmd
