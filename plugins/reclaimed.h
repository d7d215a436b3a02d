#pragma once

#include <optional>

#include "plugins/policy.h"

// Where reclaimed pods go. CPU and memory follow the same rules, each with its own headroom, and
// the resource that is granted first decides the node for both.

namespace qrmd {

template <class Unit>
class Lending {
 public:
  // `held` is what the owner requested before, if it has a grant of this resource.
  Lending(const Ask& ask, Unit request, std::optional<Unit> held);

  Result<Hints> hints() const;
  Costing costing() const;
  // The one node to bind to, or none to float over the nodes without bound reclaimed pods.
  Result<NodeSet> nodes(const NodeSet& hinted) const;

 private:
  bool decided() const;
  Result<> check_growth() const;

  const Ask& ask_;
  Unit request_;
  std::optional<Unit> held_;
};

}  // namespace qrmd
