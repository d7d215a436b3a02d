#pragma once

#include <filesystem>
#include <memory>

#include "metrics/readiness.h"
#include "reactors/eviction/outlet.h"

namespace qrmd::eviction {

// The agent sends every pod of the node, whole, with each call.
constexpr int largest_pod_list = 64 << 20;

// Serves Katalyst's eviction-plugin protocol on a socket in the folder, until it is destroyed. The
// agent polls, and evicts the pods that it is handed.
std::expected<std::unique_ptr<Outlet>, std::string> open_door(const std::filesystem::path& folder,
                                                              Readiness& readiness);

}  // namespace qrmd::eviction
