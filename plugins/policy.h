#pragma once

#include <memory>
#include <vector>

#include "state/refusal.h"
#include "state/request.h"
#include "state/snapshot.h"

namespace qrmd {

// A container's request, set against the ledger.
struct Ask {
  const Snapshot& others;  // The ledger without this pod.
  const Pod& pod;          // With the grants it has so far, and the request noted in it.
  const Container& container;
  bool resize = false;
  Time now;

  const Rules& rules() const { return pod.rules(); }
  const Topology& topology() const { return others.topology(); }
};

// Ranks node sets that suit equally. Lower is better.
using Cost = std::array<std::int64_t, 6>;

// Decides one resource. A policy is pure: it has no state, and does no I/O.
class Policy {
 public:
  virtual ~Policy() = default;

  virtual Resource resource() const = 0;

  virtual Result<Hints> hints(const Ask& ask) const = 0;
  // What serving the request from these nodes would cost. Absent where they cannot serve it.
  virtual std::optional<Cost> cost(const Ask& ask, const NodeSet& nodes) const = 0;
  // The pod with the request granted on these nodes, or with none on the best there are.
  virtual Result<Pod> grant(const Ask& ask, const NodeSet& nodes) const = 0;

  // Drops the grants of a stored pod that the machine can no longer honour, and says why.
  virtual std::vector<std::string> review(const Snapshot& others, Pod& pod) const = 0;
  // Brings what it shares out among pods in line with their grants, after any change.
  virtual void settle(Snapshot& /*proposal*/) const {}
};

// In the order in which a joint admission applies them.
using Policies = std::vector<std::shared_ptr<const Policy>>;

}  // namespace qrmd
