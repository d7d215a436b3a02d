#pragma once

#include "state/advice.h"

namespace qrmd {

// Divides an amount among nodes in proportion to their weights, rounding down.
template <class Unit>
ByNode<Unit> spread(Unit amount, const ByNode<Unit>& weights) {
  double total = 0;
  for (const auto& [id, weight] : weights) total += static_cast<double>(weight.value);
  ByNode<Unit> shares;
  for (const auto& [id, weight] : weights) {
    if (weight.value <= 0) continue;
    const double share = static_cast<double>(weight.value) / total;
    shares[id] = Unit{static_cast<std::int64_t>(share * static_cast<double>(amount.value))};
  }
  return shares;
}

template <class Key, class Unit>
Unit sum_of(const std::map<Key, Unit>& amounts) {
  Unit sum;
  for (const auto& [key, amount] : amounts) sum += amount;
  return sum;
}

template <class Unit>
void add(ByNode<Unit>& sum, const ByNode<Unit>& amounts) {
  for (const auto& [id, amount] : amounts) sum[id] += amount;
}

}  // namespace qrmd
