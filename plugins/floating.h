#pragma once

#include "plugins/policy.h"

namespace qrmd {

// The bid for a protected owner that is tied to no nodes. Hints turn it away if it does not fit.
// One that comes anyway is most likely running, and is better off in a crowded pool than on every
// CPU, so it is refused only in a resize or where nothing at all is open to it.
class Floating : public Bid {
 public:
  Floating(const Ask& ask, Result<> fits, bool anything_open)
      : ask_(ask), fits_(std::move(fits)), anything_open_(anything_open) {}

  Result<Hints> hints(Breadth /*breadth*/) const override {
    if (!fits_) return failure(fits_);
    return {};
  }
  std::optional<Cost> cost(const NodeSet& /*nodes*/) const override { return Cost{}; }
  Result<Pod> grant(const NodeSet& /*hinted*/) const override {
    if (!fits_ && (ask_.resize || !anything_open_)) return failure(fits_);
    return ask_.granted_on({});
  }

 private:
  const Ask& ask_;
  Result<> fits_;
  bool anything_open_;
};

}  // namespace qrmd
