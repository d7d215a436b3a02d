#include "host/dra/door.h"

#include <spdlog/spdlog.h>

#include "host/dra/cdi.h"
#include "host/dra/service.h"
#include "host/qrm/registration.h"
#include "reactors/dra/devices.h"
#include "reactors/kubernetes_link.h"

namespace qrmd::dra {
namespace {

namespace fs = std::filesystem;

constexpr auto component = "dra";

// Under --topology, this machine's own folders are used only if the operator names them.
bool may_use(const Config& config, std::string_view key) {
  return config.topology.empty() || config.origins.contains(key);
}

class OpenDoor final : public Door, private Observer {
 public:
  OpenDoor(Dispatcher& dispatcher, fs::path cdi_dir)
      : dispatcher_(dispatcher), cdi_dir_(std::move(cdi_dir)) {
    dispatcher_.observe(*this);
  }
  OpenDoor(const OpenDoor&) = delete;
  OpenDoor& operator=(const OpenDoor&) = delete;
  ~OpenDoor() override { dispatcher_.forget(*this); }

  // The files are on a tmpfs, and a kubelet does not prepare again what it has checkpointed.
  std::expected<void, std::string> restore_files() const {
    const auto snapshot = dispatcher_.snapshot();
    for (const auto& [uid, claim] : snapshot->claims()) {
      auto written = write_cdi_file(cdi_dir_, snapshot->topology(), claim);
      if (!written) return written;
    }
    return prune_cdi_files(cdi_dir_, snapshot->claims());
  }

  // The service comes first, since a kubelet calls it as soon as it has seen the other socket.
  std::expected<void, std::string> listen(const Config& config, const ClaimReader& reader,
                                          Readiness& readiness) {
    qrm::Plugin plugin{.socket = config.plugin_dir / fmt::format("{}-reg.sock", driver),
                       .type = "DRAPlugin",
                       .name = std::string{driver},
                       .registrar = "the kubelet",
                       .component = component,
                       .versions = {},
                       .endpoint = absolute(config.kubelet_dir / "plugins" / driver / "dra.sock")};
    for (const auto* version : versions) {
      plugin.versions.push_back(fmt::format("{}.DRAPlugin", version));
    }
    auto service = rpc::Server::start(
        plugin.endpoint, plugin_service(dispatcher_, reader, cdi_dir_, config.kubelet_dir));
    if (!service) return failure(service);
    service_ = std::move(*service);
    auto registration = qrm::serve_plugin(plugin, {}, readiness);
    if (!registration) return failure(registration);
    registration_ = std::move(*registration);
    return {};
  }

 private:
  void changed(const SnapshotPtr& before, const SnapshotPtr& after) override {
    if (after->claims().size() >= before->claims().size()) return;
    if (const auto pruned = prune_cdi_files(cdi_dir_, after->claims()); !pruned) {
      spdlog::warn("dra: {}", pruned.error());
    }
  }

  Dispatcher& dispatcher_;
  fs::path cdi_dir_;
  std::unique_ptr<rpc::Server> service_;
  std::unique_ptr<rpc::Server> registration_;
};

}  // namespace

std::expected<std::unique_ptr<Door>, std::string> Door::open(const Config& config,
                                                             Dispatcher& dispatcher,
                                                             KubernetesLink* kubernetes,
                                                             Readiness& readiness) {
  const auto snapshot = dispatcher.snapshot();
  const bool needed = !snapshot->settings().dra_cpus.empty() || !snapshot->claims().empty();
  if (!needed || config.dry_run) return nullptr;
  const bool has_folders = may_use(config, "qrm.pluginDir") && may_use(config, "kubelet.dir") &&
                           may_use(config, "dra.cdiDir");
  if (kubernetes == nullptr || !has_folders) {
    const auto why = fmt::format(
        "no claim can be prepared, since {}",
        kubernetes == nullptr ? "there is no API server"
                              : "--topology needs --plugin-dir, kubelet.dir and dra.cdiDir too");
    spdlog::warn("dra: {}", why);
    readiness.degraded(component, why);
    return nullptr;
  }
  auto door = std::make_unique<OpenDoor>(dispatcher, config.cdi_dir);
  if (const auto restored = door->restore_files(); !restored) {
    spdlog::error("dra: {}", restored.error());
  }
  const auto listening = door->listen(config, kubernetes->claims(), readiness);
  if (!listening) return failure(listening);
  return door;
}

std::expected<void, std::string> remove_cdi_files(const Config& config) {
  if (!may_use(config, "dra.cdiDir")) return {};
  return prune_cdi_files(config.cdi_dir, {});
}

}  // namespace qrmd::dra
