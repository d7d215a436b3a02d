#pragma once

#include <span>
#include <string>
#include <vector>

#include "plugins/policy.h"

// Carries the ledger over to a machine or to settings that may have changed.

namespace qrmd {

// A stored grant that could not be kept.
struct Dropped {
  PodIntent pod;
  std::string reason;
};

struct Recovery {
  Snapshot proposal;
  std::vector<Dropped> dropped;
};

// Keeps each stored grant whose CPUs and nodes are still usable, and whose request still fits.
Recovery recover(const Policies& policies, const Snapshot& stored);

// Puts the proposal under the machine's settings, unless a pod would lose what it has.
Result<> reconfigure(const Policies& policies, Snapshot& proposal,
                     const std::shared_ptr<const Machine>& machine);

// Names the first few pods with their reasons, and counts the rest.
std::string list_losses(std::span<const Dropped> losses);

}  // namespace qrmd
