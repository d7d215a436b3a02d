#pragma once

#include <cstdint>
#include <vector>

namespace qrmd {

struct Bounds {
  std::int64_t least = 0;
  std::int64_t most = 0;
};

// Deals `total` out as evenly as the bounds allow, in whole steps where it can, and with earlier
// shares taking what does not divide. The total must lie between the sums of the bounds.
std::vector<std::int64_t> level(std::int64_t total, const std::vector<Bounds>& bounds,
                                std::int64_t step = 1);

}  // namespace qrmd
