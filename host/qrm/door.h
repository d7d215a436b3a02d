#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "host/rpc/server.h"
#include "host/status/history.h"
#include "metrics/readiness.h"
#include "state/dispatcher.h"
#include "state/throttles.h"

namespace prometheus {
class Registry;
}

namespace qrmd::qrm {

// Serves one resource on its socket in a kubelet's plugin folder, until the server is destroyed.
// The registry and the throttles must outlive the dispatcher.
std::expected<std::unique_ptr<rpc::Server>, std::string> open_door(
    const std::filesystem::path& plugin_dir, Resource resource, Dispatcher& dispatcher,
    const ThrottleOverlay& throttles, status::History& history, prometheus::Registry& registry,
    Readiness& readiness);

}  // namespace qrmd::qrm
