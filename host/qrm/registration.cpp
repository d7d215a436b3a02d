#include "host/qrm/registration.h"

#include <spdlog/spdlog.h>

#include <future>

#include "host/qrm/plugin.pb.h"
#include "host/qrm/registration.pb.h"

namespace qrmd::qrm {
namespace {

constexpr std::chrono::milliseconds first_wait{500};
constexpr std::chrono::milliseconds longest_wait{60'000};

struct Registration {
  Plugin plugin;
  Readiness& readiness;
  std::shared_future<rpc::Server*> server;  // A notice can come before the server's start returns.
  std::chrono::milliseconds wait = first_wait;

  void introduce(const wire::Empty& /*request*/, const rpc::CallPtr& call) const {
    wire::PluginInfo info;
    info.set_type(plugin.type);
    info.set_name(plugin.name);
    info.set_endpoint(plugin.endpoint.native());
    for (const auto& version : plugin.versions) info.add_supported_versions(version);
    call->reply(info);
  }

  void hear(const wire::RegistrationStatus& status, const rpc::CallPtr& call) {
    if (status.plugin_registered()) {
      spdlog::info("{} registered the {} socket", plugin.registrar, plugin.name);
      readiness.recovered(plugin.component);
      wait = first_wait;
    } else {
      const auto why = fmt::format("{} did not register the {} socket: {}", plugin.registrar,
                                   plugin.name, quote(status.error()));
      spdlog::warn("{}; offering it again in {} ms", why, wait.count());
      readiness.degraded(plugin.component, why);
      // A registrar tries again only when it sees a new socket.
      server.get()->renew_socket(wait);
      wait = std::min(wait * 2, longest_wait);
    }
    call->reply(wire::Empty{});
  }
};

}  // namespace

std::expected<std::unique_ptr<rpc::Server>, std::string> serve_plugin(const Plugin& plugin,
                                                                      rpc::Methods methods,
                                                                      Readiness& readiness) {
  std::promise<rpc::Server*> started;
  const auto registration =
      std::make_shared<Registration>(Registration{plugin, readiness, started.get_future()});
  methods[registration_method("GetInfo")] =
      rpc::taking<wire::Empty>(std::bind_front(&Registration::introduce, registration));
  methods[registration_method("NotifyRegistrationStatus")] =
      rpc::taking<wire::RegistrationStatus>(std::bind_front(&Registration::hear, registration));

  auto server = rpc::Server::start(plugin.socket, std::move(methods), plugin.largest_request);
  if (server) started.set_value(server->get());
  return server;
}

}  // namespace qrmd::qrm
