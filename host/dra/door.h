#pragma once

#include <expected>
#include <memory>
#include <string>

#include "host/config/config.h"
#include "metrics/readiness.h"
#include "state/dispatcher.h"

namespace qrmd {
class KubernetesLink;
}  // namespace qrmd

namespace qrmd::dra {

// The DRA driver's two sockets, and its CDI files. Destroying it removes only the sockets.
class Door {
 public:
  // Null where no domain is set aside and no claim is left to unprepare, in a dry run, and
  // where there is no API server.
  static std::expected<std::unique_ptr<Door>, std::string> open(const Config& config,
                                                                Dispatcher& dispatcher,
                                                                KubernetesLink* kubernetes,
                                                                Readiness& readiness);
  virtual ~Door() = default;
};

// For uninstalling, once the daemon has stopped. `slice_removal` does the same for the slices.
std::expected<void, std::string> remove_cdi_files(const Config& config);

}  // namespace qrmd::dra
