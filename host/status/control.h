#pragma once

#include <expected>
#include <filesystem>
#include <functional>
#include <string>

#include "state/descriptor.h"

// The socket on which a daemon answers its owner. A client sends its question and shuts its end;
// the daemon sends the answer and hangs up. It is apart from the HTTP address, so that it answers
// however busy that is, and needs no gRPC, which takes longer to start than a status may.

namespace qrmd::status {

inline std::filesystem::path control_socket(const std::filesystem::path& state_dir) {
  return state_dir / "control.sock";
}

// Gives up on a client that is silent, or does not read, for a few seconds.
void answer_client(const Descriptor& client,
                   const std::function<std::string(std::string_view question)>& answer);

// The error says how to reach the daemon.
std::expected<std::string, std::string> ask_daemon(const std::filesystem::path& state_dir,
                                                   std::string_view question);

}  // namespace qrmd::status
