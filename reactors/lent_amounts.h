#pragma once

#include <algorithm>
#include <array>

#include "state/dialects/lent_names.h"

namespace qrmd {

// An amount for each of the lent names, in their order.
struct LentAmounts : std::array<std::int64_t, lent_names.size()> {
  LentAmounts() : array{} {}

  friend LentAmounts operator+(LentAmounts a, const LentAmounts& b) {
    std::ranges::transform(a, b, a.begin(), std::plus{});
    return a;
  }
  friend LentAmounts larger(LentAmounts a, const LentAmounts& b) {
    std::ranges::transform(a, b, a.begin(), std::ranges::max);
    return a;
  }
};

// From a Kubernetes resource list. A name that it lacks counts as zero.
inline LentAmounts read_lent(const StringMap& resources) {
  LentAmounts amounts;
  for (std::size_t index = 0; index < lent_names.size(); ++index) {
    const auto found = resources.find(lent_names[index].name);
    if (found == resources.end()) continue;
    amounts[index] = parse_bytes(found->second).value_or(Bytes{}).value;
  }
  return amounts;
}

}  // namespace qrmd
