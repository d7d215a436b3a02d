#pragma once

#include <optional>

#include "plugins/policy.h"

// Where reclaimed pods go. CPU and memory follow the same rules, each with its own headroom, and
// the resource that is granted first decides the node for both.

namespace qrmd {

template <class Unit>
class Lending : public Bid {
 public:
  // `held` is what the owner requested before, if it has a grant of this resource.
  Lending(const Ask& ask, Unit request, std::optional<Unit> held);

  Result<Hints> hints(Breadth /*breadth*/) const override { return hints_; }
  std::optional<Cost> cost(const NodeSet& nodes) const override;
  // Binds it to the one node hinted, or lets it float over those without bound reclaimed pods.
  Result<Pod> grant(const NodeSet& hinted) const override;

 private:
  bool decided() const;
  Result<> check_growth() const;
  Result<Hints> find_hints() const;

  const Ask& ask_;
  Unit request_;
  std::optional<Unit> held_;
  Result<Hints> hints_;
};

}  // namespace qrmd
