#pragma once

#include "plugins/binding.h"
#include "plugins/cpu/spare.h"

namespace qrmd {

// A shared pod's request for a place in the pools of one node.
class BoundShared {
 public:
  explicit BoundShared(const Ask& ask);
  BoundShared(const BoundShared&) = delete;
  BoundShared& operator=(const BoundShared&) = delete;

  const Supply& supply() const { return supply_; }
  // Keeps preferred the nodes that the setting for spreading or packing picks.
  void refine(Hints& hints) const;

 private:
  const Ask& ask_;
  Spare spare_;
  Supply supply_;
};

// Refuses a floating shared owner whose request does not fit beside the others'.
Result<> check_floating_cpu(const Ask& ask);

}  // namespace qrmd
