#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace qrmd {

// Sleeps until the deadline. Returns false, at once, if a stop is requested.
inline bool pause_until(std::chrono::steady_clock::time_point deadline,
                        const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_until(lock, stop, deadline, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace qrmd
