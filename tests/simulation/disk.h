#pragma once

#include <cstdint>
#include <functional>

namespace qrmd {

// Stands between SQLite and its files for as long as it lives. There can be only one.
class FaultyDisk {
 public:
  enum class Operation : std::uint8_t { write, sync };

  // Asked before each operation whether it fails. What was written before a failed sync stays.
  explicit FaultyDisk(std::function<bool(Operation)> fails);
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();
};

}  // namespace qrmd
