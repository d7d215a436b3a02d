#include "host/qrm/door.h"

#include "host/qrm/protocol.h"
#include "host/qrm/registration.h"
#include "host/qrm/service.h"

namespace qrmd::qrm {

std::expected<std::unique_ptr<rpc::Server>, std::string> open_door(
    const std::filesystem::path& plugin_dir, Resource resource, Dispatcher& dispatcher,
    const ThrottleOverlay& throttles, status::History& history, prometheus::Registry& registry,
    Readiness& readiness) {
  return serve_plugin({socket_path(plugin_dir, resource), plugin_type,
                       std::string{to_string(resource)}, "the kubelet", door_name(resource)},
                      plugin_service(resource, dispatcher, throttles, history, registry),
                      readiness);
}

}  // namespace qrmd::qrm
