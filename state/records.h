#pragma once

#include <string>

#include "state/snapshot.h"

// The stored form of each part of the ledger: a JSON object that leaves out what is at its default.
// The names in it are the format. Renaming one, or changing a default, needs a new format version.

namespace qrmd {

// For Pod, ResourceClaim, Pools, Figures, Tenure and ByNode<Departures>.
template <class Part>
std::string to_record(const Part& part);

// Throws on text that `to_record` cannot have written.
template <class Part>
Part from_record(std::string_view text);

}  // namespace qrmd
