#pragma once

#include <optional>
#include <vector>

#include "plugins/binding.h"
#include "plugins/cpu/allocator.h"
#include "plugins/cpu/spare.h"
#include "plugins/cpu/whole_domains.h"

namespace qrmd {

// A request for dedicated CPUs, turned into a supply of nodes and a demand on the allocator.
class Dedicated : public Bid {
 public:
  // Refuses what no state of the machine could grant.
  static Result<> check(const Ask& ask);

  explicit Dedicated(const Ask& ask);

  Result<Hints> hints(Breadth breadth) const override;
  std::optional<Cost> cost(const NodeSet& nodes) const override;
  Result<Pod> grant(const NodeSet& hinted) const override;

 private:
  // What one node can give: CPUs that cost the shared pods nothing, and free ones.
  struct Room {
    std::size_t owned = 0;
    std::size_t free = 0;
    std::size_t in_whole_cores = 0;
    std::size_t all() const { return owned + free; }
  };

  void gather_candidates();
  void measure_nodes();
  // Whether the CPUs that it holds are enough. Such a request is never refused.
  bool satisfied() const { return !demand_.keep.empty() && demand_.count <= demand_.keep.size(); }
  const Room& room(NumaId node) const { return rooms_[topology_.position(node)]; }
  bool fits(const NodeSet& nodes) const;
  bool fits_evenly(const NodeSet& nodes) const;
  bool in_fewest_sockets(const NodeSet& nodes) const;
  bool spreads_over_nodes(const NodeSet& nodes) const;
  // Drops the hints that spread it unevenly, and marks those that a claim or socket rule prefers.
  void refine(Hints& hints) const;
  CpuSet candidates_on(const NodeSet& nodes) const;
  std::optional<Pick> pick(const NodeSet& nodes) const;
  // All the chosen nodes where its rules fix them, and otherwise just those of its CPUs.
  NodeSet nodes_granted(const NodeSet& chosen, const CpuSet& cpus) const;
  Refusal shortage() const;

  const Ask& ask_;
  const Rules& rules_;
  const Topology& topology_;
  Demand demand_;
  Spare spare_;
  std::optional<WholeDomains> domains_;
  std::vector<Room> rooms_;
  std::size_t threads_ = 1;
  std::size_t fewest_sockets_ = 1;
  Supply supply_;
};

}  // namespace qrmd
