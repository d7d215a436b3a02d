#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <optional>
#include <span>

namespace qrmd {

// Sleeps until one of the files is ready, or the deadline comes. It may return early.
inline void poll_until(std::span<pollfd> files,
                       std::optional<std::chrono::steady_clock::time_point> deadline) {
  using std::chrono::milliseconds;
  const auto now = std::chrono::steady_clock::now();
  const auto left =
      deadline ? std::chrono::ceil<milliseconds>(std::max(*deadline, now) - now) : milliseconds{-1};
  poll(files.data(), files.size(), static_cast<int>(std::min(left, milliseconds{INT_MAX}).count()));
}

}  // namespace qrmd
