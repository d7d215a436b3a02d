#include "host/qrm/door.h"

#include <spdlog/spdlog.h>

#include <future>

#include "host/qrm/plugin.pb.h"
#include "host/qrm/protocol.h"
#include "host/qrm/registration.pb.h"
#include "host/qrm/service.h"

namespace qrmd::qrm {
namespace {

constexpr std::chrono::milliseconds first_wait{500};
constexpr std::chrono::milliseconds longest_wait{60'000};

// The handshake by which a kubelet takes up a socket that it has found.
struct Registration {
  Resource resource;
  Readiness& readiness;
  std::shared_future<rpc::Server*> server;  // A notice can come before the server's start returns.
  std::chrono::milliseconds wait = first_wait;

  void introduce(const wire::Empty& /*request*/, const rpc::CallPtr& call) const {
    wire::PluginInfo info;
    info.set_type(plugin_type);
    info.set_name(std::string{to_string(resource)});
    info.add_supported_versions(protocol_version);
    call->reply(info);
  }

  void hear(const wire::RegistrationStatus& status, const rpc::CallPtr& call) {
    if (status.plugin_registered()) {
      spdlog::info("the kubelet registered the {} socket", resource);
      readiness.recovered(door_name(resource));
      wait = first_wait;
    } else {
      const auto why = fmt::format("the kubelet did not register the {} socket: {}", resource,
                                   quote(status.error()));
      spdlog::warn("{}; offering it again in {} ms", why, wait.count());
      readiness.degraded(door_name(resource), why);
      // The kubelet tries again only when it sees a new socket.
      server.get()->renew_socket(wait);
      wait = std::min(wait * 2, longest_wait);
    }
    call->reply(wire::Empty{});
  }
};

}  // namespace

std::expected<std::unique_ptr<rpc::Server>, std::string> open_door(
    const std::filesystem::path& plugin_dir, Resource resource, Dispatcher& dispatcher,
    prometheus::Registry& registry, Readiness& readiness) {
  std::promise<rpc::Server*> started;
  const auto registration =
      std::make_shared<Registration>(Registration{resource, readiness, started.get_future()});
  auto methods = plugin_service(resource, dispatcher, registry);
  methods[registration_method("GetInfo")] =
      rpc::taking<wire::Empty>(std::bind_front(&Registration::introduce, registration));
  methods[registration_method("NotifyRegistrationStatus")] =
      rpc::taking<wire::RegistrationStatus>(std::bind_front(&Registration::hear, registration));

  auto server = rpc::Server::start(socket_path(plugin_dir, resource), std::move(methods));
  if (server) started.set_value(server->get());
  return server;
}

}  // namespace qrmd::qrm
