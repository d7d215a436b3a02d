#pragma once

#include <array>
#include <chrono>
#include <string_view>

namespace qrmd {

enum class SensorKind : std::uint8_t { ebpf, psi, off };
constexpr auto names_of(SensorKind /*unused*/) {
  return std::to_array<std::string_view>({"ebpf", "psi", "off"});
}

// How much a protected pod may lose in one `window` before it counts as a victim.
struct Thresholds {
  static constexpr std::chrono::milliseconds window{100};

  std::chrono::milliseconds cpu_wait{1};
  std::chrono::milliseconds reclaim{5};
};

}  // namespace qrmd
