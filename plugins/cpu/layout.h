#pragma once

#include "state/advice.h"
#include "state/refusal.h"
#include "state/snapshot.h"

namespace qrmd {

// The pools as an advisor's layout sizes them, on as many of their present CPUs as can be.
// Dedicated containers never move. One fault refuses the whole layout.
Result<Pools> place_layout(const Snapshot& snapshot, const Layout& layout);

}  // namespace qrmd
