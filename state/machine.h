#pragma once

#include <expected>
#include <memory>
#include <string>
#include <vector>

#include "state/intent.h"
#include "state/topology.h"

namespace qrmd {

// Which nodes a NUMA-bound shared pod prefers.
enum class NodeChoice : std::uint8_t { spreading, packing, dynamic_packing };
constexpr auto names_of(NodeChoice /*unused*/) {
  return std::to_array<std::string_view>({"spreading", "packing", "dynamic-packing"});
}

// The options of the kubelet's static CPU policy that a pod may also set for itself.
struct StaticOptions {
  bool full_pcpus_only = false;
  bool distribute_across_numa = false;
  bool distribute_across_cores = false;
  bool align_by_socket = false;
};

// The operator's choices that bear on placement.
struct Settings {
  CpuSet reserved_cpus;
  Bytes reserved_memory;
  bool strict_cpu_reservation = true;  // Off, the default shared pool also runs on reserved CPUs.
  CpuSet system_cpus;                  // Where system pods run. Empty means anywhere.
  bool system_cpus_exclusive = true;
  std::vector<std::string> system_namespaces = {"kube-system"};
  CpuSet dra_cpus;  // The L3 domains set aside for claims. No other exclusive grant lies there.
  std::size_t max_ref_count = 1;  // How many pods may own one CPU.
  NodeChoice node_choice = NodeChoice::spreading;
  double packing_threshold = 0;  // Dynamic packing fills a node until this share of it is left.

  // These guide the reading of dialects.
  bool pin_guaranteed = true;
  StaticOptions static_options;
  TopologyPolicy topology_policy = TopologyPolicy::best_effort;
  TopologyScope topology_scope = TopologyScope::container;
  bool bind_reclaimed = true;
  bool confine_best_effort = false;  // Koordinator's BECPUManager gate.
  std::vector<std::string> kept_labels;

  std::string reclaimed_cgroup = "/kubepods/besteffort";
};

// A topology under settings: all that a policy knows besides the ledger.
struct Machine {
  // Fails when the settings name CPUs that the topology lacks, or reserve everything.
  static std::expected<std::shared_ptr<const Machine>, std::string> make(Topology topology,
                                                                         Settings settings);

  // What a node can give to pods.
  const Pages& allocatable(NumaId node) const { return memory[topology.position(node)]; }

  Topology topology;
  Settings settings;
  CpuSet usable;  // Neither reserved nor kept for system pods.
  std::vector<Pages> memory;
};

}  // namespace qrmd
