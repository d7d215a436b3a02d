#pragma once

#include <expected>
#include <filesystem>
#include <string>

#include "state/descriptor.h"

// Stream sockets that never block.

namespace qrmd::rpc {

// The socket is its owner's alone from its first moment. It replaces a socket that a dead process
// left at the path, and nothing else.
std::expected<Descriptor, std::string> listen_at(const std::filesystem::path& path);

std::expected<Descriptor, std::string> connect_to(const std::filesystem::path& path);

}  // namespace qrmd::rpc
