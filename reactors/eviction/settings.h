#pragma once

#include <filesystem>
#include <vector>

#include "reactors/pace.h"
#include "state/units.h"

namespace qrmd::eviction {

// In the order that they are heard, so the victims of one count towards the next.
enum class Rule : std::uint8_t {
  numa_memory,
  system_memory,
  memory_throttling,
  rss_overuse,
  reserved_cpus,
  cpu_pressure,
  suppression_tolerance,
  cpu_satisfaction,
};
constexpr auto names_of(Rule /*unused*/) {
  return std::to_array<std::string_view>({"numa-memory", "system-memory", "memory-throttling",
                                          "rss-overuse", "reserved-cpus", "cpu-pressure",
                                          "suppression-tolerance", "cpu-satisfaction"});
}

// Whether the OOM killer is near, so that a victim cannot have its own grace period.
constexpr bool urgent(Rule rule) {
  return rule == Rule::numa_memory || rule == Rule::system_memory;
}

// Who carries an eviction out.
enum class Through : std::uint8_t { api, katalyst };
constexpr auto names_of(Through /*unused*/) {
  return std::to_array<std::string_view>({"api", "katalyst"});
}

// The operator's choices. docs/eviction.md explains each.
struct Options {
  std::vector<Rule> rules = {Rule::numa_memory,   Rule::system_memory, Rule::memory_throttling,
                             Rule::reserved_cpus, Rule::cpu_pressure,  Rule::suppression_tolerance};
  Through through = Through::api;
  std::filesystem::path katalyst_dir = "/var/lib/katalyst/plugin-socks";

  Milliseconds patience{30'000};
  Bytes memory_floor;  // Zero scales it to the memory that it guards.
  Milliseconds memory_grace{1'000};
  double rss_threshold = 1.05;
  Milliseconds longest_suppression{600'000};
  double most_tolerance = 5;
  Milliseconds tolerance_patience{300'000};
  int satisfaction_lower_percent = 60;
  int satisfaction_upper_percent = 80;
};

}  // namespace qrmd::eviction
