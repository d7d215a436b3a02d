#pragma once

#include <vector>

#include "plugins/policy.h"

namespace qrmd {

// How many free CPUs an owner can take or close off without starving the shared pods. Floating
// pods may count on CPUs set aside for DRA claims, but must keep one that no claim can take.
class Spare {
 public:
  // `keep` and `held` are the CPUs and nodes that the owner has already.
  Spare(const Ask& ask, const CpuSet& keep, const NodeSet& held);

  // The nodes whose residents will have it, and that it will have.
  const NodeSet& eligible() const { return eligible_; }
  const CpuSet& free() const { return free_; }
  // Without what the bound shared pods there request.
  MilliCpu unrequested(NumaId node) const;
  // The most that it may take from one node.
  std::size_t on(NumaId node) const { return on_[topology_.position(node)]; }
  // The nodes that floating pods count on, and the most that it may take from them together.
  const NodeSet& open_nodes() const { return open_nodes_; }
  std::size_t on_open_nodes() const { return on_open_nodes_; }

  // Whether it may bind itself to these nodes, which takes them from the floating pods.
  bool may_close(const NodeSet& nodes) const;
  // Whether it may take just these CPUs.
  bool may_take(const CpuSet& cpus) const;
  // Such as "; floating shared pods need 11 of the 14 CPUs on unbound nodes", for a refusal.
  std::string describe() const;
  std::string describe_set_aside() const;

 private:
  const Snapshot& others_;
  const Topology& topology_;
  CpuSet free_;
  CpuSet set_aside_;  // Free too, but only for claims and pools.
  NodeSet eligible_;
  NodeSet open_nodes_;
  std::vector<std::size_t> free_on_;
  std::vector<std::size_t> on_;
  std::size_t open_cpus_ = 0;
  std::size_t floating_need_ = 0;
  std::size_t unneeded_ = 0;  // Of the open CPUs, with those set aside.
  std::size_t on_open_nodes_ = 0;
};

// The CPUs that floating shared pods can count on: the free ones of nodes with no bound pod.
std::size_t open_cpu_count(const Snapshot& snapshot);

}  // namespace qrmd
