#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "plugins/owner.h"
#include "state/refusal.h"
#include "state/request.h"
#include "state/snapshot.h"

namespace qrmd {

// One owner's request for one resource, set against the ledger.
struct Ask {
  Resource resource;
  const Snapshot& others;  // The ledger without the grant in question.
  const Pod& pod;          // With all the grants that it has so far.
  std::string_view owner;  // Empty for the whole pod.
  QosClass qos;
  Requests requests;
  bool resize = false;
  Time now;

  const Rules& rules() const { return pod.rules(); }
  const Topology& topology() const { return others.topology(); }
  // Whether a grant is in question. The whole pod stands for all but its claimants'.
  bool covers(std::string_view grant_owner) const { return stands_for(pod, owner, grant_owner); }
  // Whether it takes its resources from particular nodes.
  bool tied() const {
    return qos == QosClass::dedicated || (qos == QosClass::shared && rules().bound());
  }
  bool grows() const { return outgrows(pod, owner, resource, requests); }
  // The pod with a grant of this request on these nodes. What it takes there is left as it was.
  Pod granted_on(const NodeSet& nodes) const;
};

// Ranks node sets that suit equally. Lower is better.
using Cost = std::array<std::int64_t, 8>;

// Which sets of nodes hints must list. They may list more.
enum class Breadth : std::uint8_t { all, narrowest };

// What a policy can do for one ask. It is worked out once, and good for as long as the ask is.
class Bid {
 public:
  Bid() = default;
  Bid(const Bid&) = delete;
  Bid& operator=(const Bid&) = delete;
  virtual ~Bid() = default;

  virtual Result<Hints> hints(Breadth breadth) const = 0;
  // Absent where these nodes cannot serve the request.
  virtual std::optional<Cost> cost(const NodeSet& nodes) const = 0;
  // The pod with the request granted on these nodes, or with none on the best there are.
  virtual Result<Pod> grant(const NodeSet& hinted) const = 0;
};

// Decides one resource. A policy is pure: it has no state, and does no I/O.
class Policy {
 public:
  virtual ~Policy() = default;

  virtual Resource resource() const = 0;

  // Refuses what no state of the machine could grant.
  virtual Result<std::unique_ptr<Bid>> bid(const Ask& ask) const = 0;
  // The pod with the request granted just where a container already runs. Absent where that is not
  // valid, or where the request names no place.
  virtual std::optional<Pod> keep(const Ask& /*ask*/, const Running& /*found*/) const {
    return std::nullopt;
  }

  // Takes in or forgets the advice, if it is about this resource.
  virtual Result<> heed(Snapshot& proposal, const Request& advice) const = 0;
  // Drops the grants of a stored pod that the machine can no longer honour, and says why.
  virtual std::vector<std::string> review(const Snapshot& others, Pod& pod) const = 0;
  // Brings what it shares out among pods in line with their grants, after any change.
  virtual void settle(Snapshot& /*proposal*/) const {}
};

// In the order in which a joint admission applies them.
using Policies = std::vector<std::shared_ptr<const Policy>>;

const Policy& policy_for(const Policies& policies, Resource resource);
void settle(const Policies& policies, Snapshot& proposal);

// Whether containers come from a runtime. Its shared ones cannot be refused, so room is kept for
// them before there are any.
inline bool serves_runtime(const Snapshot& snapshot) { return snapshot.tenure->since.has_value(); }

}  // namespace qrmd
