#pragma once

#include <chrono>
#include <filesystem>

#include "state/descriptor.h"

namespace qrmd {

// Lets a thread sleep until it is rung, or a socket is made at a path.
class Doorbell {
 public:
  explicit Doorbell(std::filesystem::path socket);

  // Thread-safe. A ring before the wait ends that wait.
  void ring() const;
  // It may return early.
  void wait_until(std::chrono::steady_clock::time_point deadline) const;
  // Whether the socket has been made since the last call.
  bool take_creation() const;

 private:
  void watch_folder() const;

  std::filesystem::path socket_;
  Descriptor rings_;
  Descriptor creations_;
};

}  // namespace qrmd
