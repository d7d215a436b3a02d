#pragma once

#include <expected>
#include <filesystem>
#include <string>

#include "state/topology.h"

namespace qrmd::nri {

// Makes the runtime forget every container's pin, which it would otherwise put back at the next
// resize, and systemd at its next reload. For when no door is open.
std::expected<void, std::string> erase_stored_pins(const std::filesystem::path& socket,
                                                   const Topology& topology);

}  // namespace qrmd::nri
