#pragma once

#include <map>
#include <vector>

#include "state/claim.h"
#include "state/machine.h"
#include "state/pod.h"

namespace qrmd {

// How many times each CPU is held.
class CpuCounter {
 public:
  void add(CpuSet cpus);
  void remove(const CpuSet& cpus);
  // The CPUs held at least this many times, from 1.
  const CpuSet& at_least(std::size_t times) const;

  bool operator==(const CpuCounter&) const = default;

 private:
  std::vector<CpuSet> levels_;
};

// A group of grants and what they request.
template <class Unit>
struct Load {
  int owners = 0;
  int loners = 0;  // Those that do not share a node.
  Unit requested;

  bool operator==(const Load&) const = default;
};

struct NodeTally {
  Load<MilliCpu> dedicated;  // Counts owners only.
  Load<MilliCpu> shared;
  int cpu_binders = 0;  // CPU grants that close the node to floating pods.
  int cpu_exclusive = 0;

  int memory_owners = 0;
  int memory_binders = 0;
  int memory_exclusive = 0;
  Pages charged;

  int reclaimed_pods = 0;
  MilliCpu reclaimed_cpu;
  Bytes reclaimed_memory;

  bool operator==(const NodeTally&) const = default;
};

// A shared pool floats over the open nodes, or lies on one node.
struct PoolId {
  using Prints = void;
  std::string name;
  std::optional<NumaId> node;

  auto operator<=>(const PoolId&) const = default;
};
std::string to_string(const PoolId& pool);  // "share", or "share-NUMA1"
PoolId pool_of(const Rules& rules, const CpuGrant& grant);

// Sums over the pods, kept in step with each change so that no request walks them all.
struct Tally {
  explicit Tally(const Topology& topology) : nodes(topology.nodes().size()) {}

  // Counts a pod in, or with a sign of -1 out again.
  void count(const Topology& topology, const Pod& pod, int sign);
  void count(const ResourceClaim& claim, int sign);

  std::vector<NodeTally> nodes;  // By position in the topology.
  std::map<PoolId, Load<MilliCpu>> pools;

  CpuCounter owners;
  CpuCounter lenders;  // The owners that let reclaimed pods in.
  CpuCounter apart_by_core;
  CpuCounter apart_by_node;
  CpuSet sealed;   // Whole nodes and L3s, which take no second owner.
  CpuSet claimed;  // Whole L3s.

  // Floating grants.
  Load<MilliCpu> shared_cpu;
  Load<MilliCpu> system_cpu;
  Load<Bytes> shared_memory;
  int reclaimed_pods = 0;
  MilliCpu reclaimed_cpu;
  Bytes reclaimed_memory;

  bool operator==(const Tally&) const = default;
};

}  // namespace qrmd
