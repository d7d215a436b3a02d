#include "plugins/level.h"

#include <algorithm>

namespace qrmd {

std::vector<std::int64_t> level(std::int64_t total, const std::vector<Bounds>& bounds,
                                std::int64_t step) {
  const auto share_at = [&](const Bounds& bound, std::int64_t steps) {
    return std::max(bound.least, std::min(steps * step, bound.most));
  };
  const auto sum_at = [&](std::int64_t steps) {
    std::int64_t sum = 0;
    for (const auto& bound : bounds) sum += share_at(bound, steps);
    return sum;
  };
  std::int64_t steps = 0;
  for (std::int64_t too_high = total / step + 1; too_high - steps > 1;) {
    const auto middle = (steps + too_high) / 2;
    (sum_at(middle) <= total ? steps : too_high) = middle;
  }

  std::vector<std::int64_t> shares;
  shares.reserve(bounds.size());
  auto left = total - sum_at(steps);
  for (const auto& bound : bounds) {
    const auto share = share_at(bound, steps);
    const auto extra = std::min(left, share_at(bound, steps + 1) - share);
    shares.push_back(share + extra);
    left -= extra;
  }
  return shares;
}

}  // namespace qrmd
