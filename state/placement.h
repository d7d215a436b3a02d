#pragma once

#include <optional>
#include <vector>

#include "state/snapshot.h"

// What each container should have now. Replies, metrics and reports all ask here.

namespace qrmd {

// Never empty. Absent when the container holds no grant of that resource.
std::optional<CpuSet> cpus_of(const Snapshot& snapshot, const Pod& pod, std::string_view container);
std::optional<NodeSet> mems_of(const Snapshot& snapshot, const Pod& pod,
                               std::string_view container);

// Whether those two may answer otherwise for a pod that is the same in both snapshots.
bool moves_bystanders(const Snapshot& before, const Snapshot& after);

// What the grant takes from each node: an exclusive pod takes all that its nodes have.
ByNode<Pages> charges_of(const Snapshot& snapshot, const Pod& pod, const MemoryGrant& grant);
// What no grant has taken from a node.
Bytes free_memory(const Snapshot& snapshot, NumaId node, Bytes page_size);
Pages free_memory(const Snapshot& snapshot, NumaId node);

// The pool that a shared container runs in, after any advice.
PoolId pool_of(const Snapshot& snapshot, const Pod& pod, std::string_view container);

// The reserved CPUs that the default shared pool also runs on.
CpuSet shared_reserve(const Settings& settings);
// The usable CPUs that no pod owns.
CpuSet free_cpus(const Snapshot& snapshot);
// Those, and the CPUs whose owners all lend them to reclaimed pods.
CpuSet lendable_cpus(const Snapshot& snapshot);
// The CPUs that the shared pools of one node divide, or with no node the floating pools.
CpuSet pool_zone(const Snapshot& snapshot, std::optional<NumaId> node);
// The CPUs that reclaimed pods may use. May be empty.
CpuSet reclaim_cpus(const Snapshot& snapshot);

// The nodes that floating shared pods take their memory from.
NodeSet open_memory_nodes(const Snapshot& snapshot);
// The nodes with no bound reclaimed pod, where the unbound ones run.
NodeSet open_reclaim_nodes(const Snapshot& snapshot);

// The node that a reclaimed pod is bound to.
std::optional<NumaId> reclaimed_node(const Pod& pod);
// The cgroup for the reclaimed pods of a node, such as "/kubepods/besteffort-2".
std::string reclaimed_cgroup(const Settings& settings, NumaId node);

// The L3 domains that a pod has claimed. Each is named by its lowest CPU.
std::vector<CpuSet> claimed_domains(const Topology& topology, const Pod& pod);

}  // namespace qrmd
