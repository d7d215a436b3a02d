#pragma once

#include <poll.h>

#include <algorithm>
#include <span>

#include "metrics/pressure/sensor.h"

// What both sensors do while they wait.

namespace qrmd {

inline void poll_until(std::span<pollfd> files, std::optional<Moment> deadline) {
  using std::chrono::milliseconds;
  const auto now = Moment::clock::now();
  const auto left =
      deadline ? std::chrono::ceil<milliseconds>(std::max(*deadline, now) - now) : milliseconds{-1};
  poll(files.data(), files.size(), static_cast<int>(left.count()));
}

inline bool any_reclaimed(const SensedPods& pods) {
  return std::ranges::any_of(pods, [](const auto& pod) { return pod.second.reclaimed; });
}

}  // namespace qrmd
