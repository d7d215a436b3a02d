#include "host/daemon/daemon_config.h"

#include "host/daemon/kubernetes.h"

namespace qrmd {

// A daemon that describes another machine must not meet this one's kubelet or ledger by default.
std::expected<Config, std::string> load_daemon_config(const ConfigSources& sources) {
  auto config = load_config(sources);
  if (!config) return config;
  if (const auto sound = check_kubernetes(*config); !sound) return failure(sound);
  if (config->topology.empty()) return config;
  if (config->write_under_topology && config->cgroup_root.empty()) {
    return std::unexpected("cgroup.writeUnderTopology needs --cgroup-root too");
  }
  const auto door = config->mode == Mode::nri ? std::pair{"--nri-socket", &Config::nri_socket}
                                              : std::pair{"--plugin-dir", &Config::plugin_dir};
  for (const auto& [flag, folder] : {std::pair{"--state-dir", &Config::state_dir}, door}) {
    if ((*config).*folder == Config{}.*folder && !sources.flags.contains(flag)) {
      return std::unexpected(
          fmt::format("--topology describes another machine, so {} must be given too", flag));
    }
  }
  return config;
}

}  // namespace qrmd
