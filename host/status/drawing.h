#pragma once

#include <nlohmann/json_fwd.hpp>

#include "host/status/terminal.h"

// Turns descriptions into text for people.

namespace qrmd::status {

// Who has each CPU, by socket, NUMA node and L3, and then the pools, claims and pods.
std::string draw_allocation(const nlohmann::json& node, const Style& style = {});
// The same, with how the daemon and its pods are faring.
std::string draw_status(const nlohmann::json& node, const Style& style);
std::string draw_explanation(const nlohmann::json& pod, const Style& style);

// Such as "50% of its CPU time is withheld, for 12s now".
std::string throttle_in_words(const nlohmann::json& throttle);

}  // namespace qrmd::status
