#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "state/id_set.h"
#include "state/topology.h"
#include "state/units.h"

// What a pod asks for, in words that belong to no dialect and no door.

namespace qrmd {

struct PodUid {
  using Prints = void;
  std::string text;

  friend const std::string& to_string(const PodUid& uid) { return uid.text; }
  auto operator<=>(const PodUid&) const = default;
};

struct ClaimUid {
  using Prints = void;
  std::string text;

  friend const std::string& to_string(const ClaimUid& uid) { return uid.text; }
  auto operator<=>(const ClaimUid&) const = default;
};

enum class Resource : std::uint8_t { cpu, memory };
constexpr auto names_of(Resource /*unused*/) {
  return std::to_array<std::string_view>({"cpu", "memory"});
}

enum class QosClass : std::uint8_t { dedicated, shared, reclaimed, system };
constexpr auto names_of(QosClass /*unused*/) {
  return std::to_array<std::string_view>({"dedicated", "shared", "reclaimed", "system"});
}

enum class Binding : std::uint8_t {
  none,       // Floats over the nodes that are open to its class. Never for dedicated pods.
  local,      // Dedicated CPUs with their memory beside them, on nodes that stay open to others.
  node,       // Bound to its nodes, which close to the memory of floating pods.
  exclusive,  // Dedicated, and alone on its nodes.
};
constexpr auto names_of(Binding /*unused*/) {
  return std::to_array<std::string_view>({"none", "local", "node", "exclusive"});
}

enum class Ownership : std::uint8_t {
  pod,        // One grant serves all its containers.
  container,  // Each has its own. In a dedicated pod, one without whole CPUs counts as shared.
};
constexpr auto names_of(Ownership /*unused*/) {
  return std::to_array<std::string_view>({"pod", "container"});
}

enum class CoreUse : std::uint8_t {
  packed,            // The fewest cores within the fewest L3s.
  whole_preferred,   // Wholly free cores where there are enough.
  whole_but_one,     // Wholly free cores, and loose threads only for an odd remainder.
  whole_only,        // Wholly free cores that add up to the request.
  spread_preferred,  // One thread of each core, then second threads.
  spread_only,       // One thread of each core.
};
constexpr auto names_of(CoreUse /*unused*/) {
  return std::to_array<std::string_view>({"packed", "whole-preferred", "whole-but-one",
                                          "whole-only", "spread-preferred", "spread-only"});
}

enum class Strength : std::uint8_t { off, preferred, required };
constexpr auto names_of(Strength /*unused*/) {
  return std::to_array<std::string_view>({"off", "preferred", "required"});
}

// The level at which a pod would rather keep away from others that ask the same.
enum class Apart : std::uint8_t { none, core, node };
constexpr auto names_of(Apart /*unused*/) {
  return std::to_array<std::string_view>({"none", "core", "node"});
}

enum class TopologyPolicy : std::uint8_t { none, best_effort, restricted, single_numa_node };
constexpr auto names_of(TopologyPolicy /*unused*/) {
  return std::to_array<std::string_view>({"none", "best-effort", "restricted", "single-numa-node"});
}

enum class TopologyScope : std::uint8_t { container, pod };
constexpr auto names_of(TopologyScope /*unused*/) {
  return std::to_array<std::string_view>({"container", "pod"});
}

constexpr std::string_view default_pool = "share";

// How a pod is placed. Fixed at admission.
struct Rules {
  QosClass qos = QosClass::shared;
  Binding binding = Binding::none;
  Ownership ownership = Ownership::pod;
  // Shared: its pool, or empty for the default one. System: the prefix of the pools it runs on.
  std::string pool;
  bool shares_node = true;  // Whether it bears other classes and pools on its nodes.
  NodeSet confined_to;      // A floating pod uses only its pool's CPUs on these nodes.

  // The rest is for dedicated pods.
  NodeSet nodes;                 // Exactly these nodes.
  std::size_t node_count = 0;    // Exactly this many.
  CpuSet cpus;                   // Exactly these CPUs, as a scheduler chose them.
  std::size_t l3_domains = 0;    // This many whole L3s.
  bool whole_cpus_only = false;  // A request with a fraction is refused, not rounded up.
  bool lends_cpus = false;       // Reclaimed pods may run on its CPUs.
  CoreUse core_use = CoreUse::packed;
  Strength even_nodes = Strength::off;  // The same number of CPUs on each of its nodes.
  Strength fewest_sockets = Strength::off;
  Apart apart = Apart::none;
  // These two apply where qrmd merges the hints itself. Over QRM the kubelet's own do.
  TopologyPolicy topology_policy = TopologyPolicy::best_effort;
  TopologyScope topology_scope = TopologyScope::container;

  bool bound() const { return binding == Binding::node || binding == Binding::exclusive; }
  bool operator==(const Rules&) const = default;
};

// What may change while a pod runs. None of it moves the pod.
struct Traits {
  std::int32_t priority = 0;
  std::optional<double> suppression_tolerance;
  StringMap labels;        // Only those that the settings keep.
  StringMap enhancements;  // Katalyst's, flattened, for its advisor to read.

  bool operator==(const Traits&) const = default;
};

// An absent amount was never stated, which differs from a request for nothing.
struct Requests {
  std::optional<MilliCpu> cpu;
  Pages memory;

  bool states(Resource resource) const {
    return resource == Resource::cpu ? cpu.has_value() : !memory.empty();
  }
  bool operator==(const Requests&) const = default;
};

struct PodIntent {
  PodUid uid;
  std::string name_space;
  std::string name;
  Rules rules;
  Traits traits;
  Requests total;  // Of the whole pod, where the door or an annotation tells.

  bool operator==(const PodIntent&) const = default;
};

enum class Role : std::uint8_t {
  init,              // Runs to its end before the next container starts.
  restartable_init,  // Starts among the init containers, and runs as long as the pod.
  main,
  sidecar,  // Any other app container.
};
constexpr auto names_of(Role /*unused*/) {
  return std::to_array<std::string_view>({"init", "restartable-init", "main", "sidecar"});
}

// Why a container may run in the shared pool although its pod's rules say otherwise.
enum class Standing : std::uint8_t {
  placed,     // It has what the rules say.
  waiting,    // It did not fit, and is tried again.
  predating,  // It ran before qrmd came, and stays as it is until it restarts.
};
constexpr auto names_of(Standing /*unused*/) {
  return std::to_array<std::string_view>({"placed", "waiting", "predating"});
}

struct Container {
  std::string name;
  Role role = Role::main;
  std::uint32_t index = 0;  // Among the init containers, or among the app containers.
  Requests requests;
  Standing standing = Standing::placed;
  std::vector<ClaimUid> claims;  // Their CPUs replace what its class would give it.
  std::string hindrance;         // Why it is waiting.

  bool operator==(const Container&) const = default;
};

// One container's request. A container with no name stands for the whole pod.
struct Intent {
  PodIntent pod;
  Container container;
  bool resize = false;  // Without it, a request for less than is held changes nothing.
};

}  // namespace qrmd
