#pragma once

#include <vector>

#include "host/qrm/protocol.h"
#include "host/rpc/server.h"
#include "metrics/readiness.h"

// The handshake by which a kubelet, or Katalyst's agent, takes up a socket that it has found.

namespace qrmd::qrm {

struct Plugin {
  std::filesystem::path socket;
  std::string type;
  std::string name;
  std::string registrar;  // For messages, such as "the kubelet".
  std::string component;  // For readiness notes.
  int largest_request = rpc::largest_request;
  std::vector<std::string> versions = {protocol_version};
  std::filesystem::path endpoint;  // Where its own methods are served, if not on this socket.
};

// Serves the methods beside the handshake, and offers the socket again if it is turned down.
std::expected<std::unique_ptr<rpc::Server>, std::string> serve_plugin(const Plugin& plugin,
                                                                      rpc::Methods methods,
                                                                      Readiness& readiness);

}  // namespace qrmd::qrm
