#pragma once

#include <optional>
#include <vector>

#include "plugins/cpu/spare.h"

namespace qrmd {

// Picks whole L3 domains. A domain can be claimed when it lies in one socket and every one of its
// CPUs is usable and has no owner.
class WholeDomains {
 public:
  WholeDomains(const Ask& ask, const Spare& spare);

  // The CPUs of as many domains as the pod claims, all within the nodes and its request.
  std::optional<CpuSet> pick(const NodeSet& nodes) const;
  bool fits(const NodeSet& nodes) const;
  Refusal shortage() const;

 private:
  struct Domain {
    const CpuSet* cpus;
    std::size_t size;
    NodeSet nodes;
  };

  const Ask& ask_;
  const Spare& spare_;
  std::size_t budget_;
  std::size_t claimable_ = 0;  // On an empty machine.
  std::size_t unowned_ = 0;
  std::vector<Domain> free_;  // Those of them that shared pods can spare, largest first.
};

}  // namespace qrmd
