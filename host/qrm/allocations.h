#pragma once

#include <string>
#include <vector>

#include "state/throttles.h"

namespace qrmd::qrm {

namespace wire {
class Allocation;
class Allocations;
class Hint;
class NodeAllocations_Pod;
}  // namespace wire

void write_hint(const NodeSet& nodes, bool preferred, wire::Hint& hint);

// Writes one resource's grants as a kubelet applies them. Each reconcile replaces what Allocate
// said, so both are written here. The snapshot must outlive the writer.
class AllocationWriter {
 public:
  AllocationWriter(const Snapshot& snapshot, ThrottlesPtr throttles, Resource resource)
      : snapshot_(snapshot), throttles_(std::move(throttles)), resource_(resource) {}

  // No container's name stands for the whole pod.
  bool holds(const Pod& pod, std::string_view container) const;
  // Takes a container that holds the resource.
  void write(const Pod& pod, std::string_view container, wire::Allocations& allocations);
  // Writes nothing for a pod in which no running container holds the resource.
  void write_running(const Pod& pod, wire::NodeAllocations_Pod& listed);

 private:
  void write_cpus(const Pod& pod, std::string_view container, wire::Allocation& allocation);
  void write_mems(const Pod& pod, std::string_view container, wire::Allocation& allocation) const;
  const std::string& pool_list(const CpuSet& cpus);

  const Snapshot& snapshot_;
  ThrottlesPtr throttles_;
  Resource resource_;
  std::vector<std::pair<CpuSet, std::string>> pool_lists_;  // Many containers share a few pools.
};

}  // namespace qrmd::qrm
