#pragma once

#include <optional>
#include <span>
#include <vector>

#include "reactors/lent_amounts.h"
#include "reactors/pace.h"
#include "state/snapshot.h"

// What the node offers to reclaimed pods, and how soon a change is worth a write.

namespace qrmd {

struct Offer {
  std::size_t name = 0;  // Its place among the lent names.
  std::int64_t amount = 0;
  std::int64_t floor = 0;  // What pods hold already. With less, the kubelet would reject them.

  bool operator==(const Offer&) const = default;
};

// `requested` is what the node's pods request, admitted or not. What is requested under one name
// is not offered again under another.
std::vector<Offer> offers(const Snapshot& snapshot, const LentAmounts& requested,
                          std::span<const Naming> namings);

enum class Urgency : std::uint8_t { none, slight, routine, urgent };

// Of replacing what a resource list of the node shows with the offers.
Urgency urgency(std::span<const Offer> offers, const StringMap& shown);

// How long after one write the next may follow.
constexpr Milliseconds spacing(Urgency urgency, Milliseconds interval) {
  if (urgency == Urgency::urgent) return interval / 10;
  return urgency == Urgency::routine ? interval : interval * 30;
}

}  // namespace qrmd
