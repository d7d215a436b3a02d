#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "host/config/config.h"

namespace qrmd {

// The part of the daemon that takes a key's new value, in the order in which they do.
enum class Reach : std::uint8_t {
  restart,  // None can.
  start,    // None needs to: only a start reads it.
  placement,
  kubernetes,
  cgroups,
  protection,
  advisors,
  eviction,
};

// A key needs a restart until it is listed in reach.cpp.
Reach reach_of(std::string_view key);

using ChangedKeys = std::map<Reach, std::vector<std::string_view>>;
ChangedKeys changed_keys(const Config& before, const Config& after);

}  // namespace qrmd
