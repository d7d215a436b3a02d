#pragma once

#include <expected>
#include <memory>
#include <string>

#include "host/config.h"
#include "metrics/readiness.h"
#include "state/dispatcher.h"

namespace qrmd {
class Client;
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

// Deletes the node's ResourceSlices and our CDI files, for good once the daemon has stopped.
// It waits for the server, so the client's loop must be running, on another thread. Without a
// client it removes only the files.
std::expected<void, std::string> withdraw(const Config& config, Client* client,
                                          const std::string& node);

}  // namespace qrmd::dra
