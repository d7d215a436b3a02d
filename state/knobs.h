#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "state/advice.h"

// What an external advisor asks of cgroups. None of it is stored.

namespace qrmd {

enum class Knob : std::uint8_t {
  cgroup_config,
  memory_limit_in_bytes,
  memory_high,
  swap_max,
  drop_cache,
  memory_offloading,
  dying_memcg_reclaim,
  balance_numa_memory,
  cpuset_mems,
  reclaimed_memory_size,
};
constexpr auto names_of(Knob /*unused*/) {
  return std::to_array<std::string_view>({"cgroup_config", "memory_limit_in_bytes", "memory_high",
                                          "swap_max", "drop_cache", "memory_offloading",
                                          "dying_memcg_reclaim", "balance_numa_memory",
                                          "cpuset_mems", "reclaimed_memory_size"});
}

// Moves containers' pages off a node, to each destination in turn, until enough have gone.
struct Balance {
  NumaId source{};
  std::vector<NumaId> destinations;
  std::map<ContainerId, NodeSet> containers;  // With the destinations that each may use.
  Bytes enough;
};

struct KnobSetting {
  Knob knob{};
  std::variant<std::string, ContainerId> target;  // A cgroup's path, or a container.
  // Nothing lifts a cap or a limit. Otherwise the knob decides which it holds.
  std::variant<std::monostate, MilliCpu, Bytes, bool, Balance> value;
};

// Why a knob is not applied.
enum class Obstacle : std::uint8_t {
  unknown,      // There is no such knob.
  invalid,      // Its value or its kind of target makes no sense.
  inert,        // The protocol gives it no effect.
  outside,      // Its path is not inside the pods' tree.
  absent,       // Its cgroup is not there.
  unsupported,  // This kernel or cgroup version cannot do it.
  read_only,    // qrmd writes no cgroups.
  limit,        // Too many knobs stand or wait already.
};
constexpr auto names_of(Obstacle /*unused*/) {
  return std::to_array<std::string_view>(
      {"unknown", "invalid", "inert", "outside", "absent", "unsupported", "read-only", "limit"});
}

struct RejectedKnob {
  std::string name;
  Obstacle obstacle{};
  std::string why;
};

}  // namespace qrmd
