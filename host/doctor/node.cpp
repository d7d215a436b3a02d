#include <sys/un.h>

#include <nlohmann/json.hpp>

#include "host/advisor/protocol.h"
#include "host/checkpoints/kubelet_state.h"
#include "host/doctor/findings.h"
#include "host/qrm/protocol.h"
#include "host/rpc/unix_socket.h"
#include "host/status/control.h"
#include "host/status/terminal.h"
#include "host/yaml/yaml.h"

namespace qrmd::doctor {
namespace {

namespace fs = std::filesystem;

bool there(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

// Whether qrmd could make the file, and any folders on the way to it.
Finding check_room_for(const char* check, const fs::path& file, std::string_view setting) {
  const fs::path folder = fs::absolute(file).parent_path();
  const std::string name = quote(folder.native());
  fs::path nearest = folder;
  while (!there(nearest) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (access((nearest / ".").c_str(), W_OK | X_OK) != 0) {
    return {check, Verdict::failed,
            system_failure("cannot write in {}", quote(nearest.native())).error(),
            fmt::format("run as root, mount it writable, or name another folder with {}", setting)};
  }
  if (file.extension() == ".sock" && file.native().size() >= sizeof sockaddr_un::sun_path) {
    return {check, Verdict::failed, name + " is too long a path for a socket",
            fmt::format("name a shorter one with {}", setting)};
  }
  if (nearest != folder) return {check, Verdict::ok, name + " will be made"};
  if (std::error_code error;
      (fs::status(folder, error).permissions() & fs::perms::others_write) != fs::perms::none) {
    return {check, Verdict::warning, name + " can be written by any user", "chmod o-w " + name};
  }
  return {check, Verdict::ok, name};
}

Finding check_plugin_dir(const Config& config) {
  constexpr auto check = "plugin-dir";
  for (const Resource resource : qrm::resources) {
    const auto rival = config.plugin_dir / fmt::format("qrm_{}_plugin_dynamic.sock", resource);
    if (!rpc::connect_to(rival)) continue;
    return {check, Verdict::failed, "Katalyst's own plugin serves " + quote(rival.native()),
            fmt::format("turn off the {} QRM plugin of Katalyst's agent", resource)};
  }
  Finding finding =
      check_room_for(check, qrm::socket_path(config.plugin_dir, Resource::memory), "--plugin-dir");
  if (finding.verdict != Verdict::ok || there(config.plugin_dir) || !config.topology.empty()) {
    return finding;
  }
  return {check, Verdict::warning,
          quote(config.plugin_dir.native()) + " is not there, so no kubelet watches it",
          "start the kubelet, or name plugins_registry in its root folder with --plugin-dir"};
}

Finding check_nri(const Config& config) {
  const auto socket = rpc::connect_to(config.nri_socket);
  if (socket) return {"nri", Verdict::ok, "a runtime serves " + quote(config.nri_socket.native())};
  return {"nri", Verdict::failed, socket.error(),
          errno == EACCES
              ? "run as root"
              : "turn NRI on and restart the runtime: in containerd 1.7, disable = false under "
                "[plugins.\"io.containerd.nri.v1.nri\"]; in CRI-O, enable_nri = true under "
                "[crio.nri]. In a pod, mount the socket's folder. See also --nri-socket"};
}

Finding check_kubelet(const fs::path& folder) {
  if (folder.empty()) return {"kubelet", Verdict::skipped, "under --topology, none is looked for"};
  const auto kubelet = read_kubelet_state(folder);
  if (!kubelet) return {"kubelet", Verdict::warning, kubelet.error(), "run as root"};
  if (const auto why = rivalry(*kubelet)) {
    return {"kubelet", Verdict::failed, "it runs a static policy of its own", *why};
  }
  if (!kubelet->cpu_policy.empty()) return {"kubelet", Verdict::ok, "it pins nothing itself"};
  return {"kubelet", Verdict::warning,
          fmt::format("{} has no cpu_manager_state, so its policies are unknown",
                      quote(folder.lexically_normal().native())),
          "name the kubelet's root folder with --kubelet-dir, and mount it in a pod"};
}

Finding check_reserve(const fs::path& kubelet_dir, const CpuSet& reserved) {
  CpuSet kubelets;
  if (const auto file = kubelet_dir / "config.yaml"; !kubelet_dir.empty() && there(file)) {
    std::ignore = read_yaml(file, [&](const Yaml& root) {
      kubelets = CpuSet::parse(root["reservedSystemCPUs"].text()).value_or(CpuSet{});
    });
  }
  if (!reserved.contains(kubelets)) {
    return {
        "reserve", Verdict::warning,
        fmt::format("pods may be given CPUs {}, which the kubelet reserves", kubelets - reserved),
        fmt::format("set cpu.reserved to {}", kubelets | reserved)};
  }
  if (!reserved.empty()) return {"reserve", Verdict::ok, "CPUs " + reserved.list()};
  return {"reserve", Verdict::warning, "no CPU is kept for the system and the kubelet",
          "set cpu.reserved or --reserved-cpus, for instance to one core"};
}

// Binds without listening, so that nobody can connect.
Finding check_address(const HostPort& address) {
  const auto bound = bind_to(address);
  if (bound) return {"http", Verdict::ok, url_of(address) + " is free"};
  return {"http", Verdict::failed, bound.error(), "choose another with --http-address"};
}

Finding check_advisor(const fs::path& folder, Resource resource) {
  const auto path = advisor_socket(folder, resource);
  const std::string check = fmt::format("{}-advisor", resource);
  const auto socket = rpc::connect_to(path);
  if (socket) return {check, Verdict::ok, quote(path.native())};
  return {check, Verdict::warning, socket.error() + "; the built-in advisor stands in",
          "start the advisor, or leave out --advisor-dir"};
}

// Empty where none runs.
Findings hear_daemon(const fs::path& state_dir) {
  const auto node =
      nlohmann::json::parse(status::ask_daemon(state_dir, "status").value_or(""), nullptr, false);
  if (!node.contains("degraded")) return {};
  Findings findings{{"daemon", Verdict::ok,
                     fmt::format("it is running, with {} in its ledger",
                                 status::counted(node.at("pods").size(), "pod"))}};
  for (const auto& [part, why] : node["degraded"].items()) {
    findings.push_back({"daemon", Verdict::warning, part + ": " + why.get<std::string>(),
                        "look up \"" + part + "\" in the manual's troubleshooting page"});
  }
  return findings;
}

}  // namespace

Findings examine_node(const Config& config, const Machine& machine) {
  const fs::path kubelet_dir = visible_kubelet_dir(config);
  Findings findings{
      check_room_for("state-dir", status::control_socket(config.state_dir), "--state-dir"),
      config.mode == Mode::qrm ? check_plugin_dir(config) : check_nri(config),
      check_kubelet(kubelet_dir), check_reserve(kubelet_dir, machine.settings.reserved_cpus)};
  if (!machine.settings.dra_cpus.empty()) {
    if (config.mode != Mode::qrm) findings.push_back(check_plugin_dir(config));
    findings.push_back(check_room_for("cdi-dir", config.cdi_dir / "claim.json", "dra.cdiDir"));
  }
  if (!config.advisor_dir.empty()) {
    for (const Resource resource : qrm::resources) {
      findings.push_back(check_advisor(config.advisor_dir, resource));
    }
  }
  // A daemon that runs holds the address itself.
  Findings daemon = hear_daemon(config.state_dir);
  if (daemon.empty()) daemon.push_back(check_address(config.http_address));
  findings.insert(findings.end(), daemon.begin(), daemon.end());
  return findings;
}

}  // namespace qrmd::doctor
