#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>

#include "state/text.h"

namespace qrmd {

template <class Unit>
struct Amount {
  using Prints = void;
  std::int64_t value = 0;

  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
  constexpr Amount& operator-=(Amount other) { return *this = *this - other; }
  friend constexpr Amount operator+(Amount a, Amount b) { return {a.value + b.value}; }
  friend constexpr Amount operator-(Amount a, Amount b) { return {a.value - b.value}; }
  friend constexpr Amount operator*(Amount a, std::int64_t times) { return {a.value * times}; }
  friend constexpr auto operator<=>(Amount, Amount) = default;
};

using MilliCpu = Amount<struct MilliCpuUnit>;
using Bytes = Amount<struct ByteUnit>;

// Wall-clock time, since it is stored and must mean the same after a reboot.
using Time = std::chrono::sys_seconds;

constexpr MilliCpu whole_cpus(std::size_t count) {
  return {static_cast<std::int64_t>(count) * 1000};
}
constexpr std::size_t ceil_cpus(MilliCpu cpu) {
  return static_cast<std::size_t>((cpu.value + 999) / 1000);
}
constexpr bool is_whole(MilliCpu cpu) { return cpu.value > 0 && cpu.value % 1000 == 0; }
constexpr Bytes mib(std::int64_t count) { return {count << 20}; }
constexpr Bytes gib(std::int64_t count) { return {count << 30}; }

// Far above any machine, and low enough that sums over every pod cannot overflow.
constexpr MilliCpu largest_cpu_request = whole_cpus(1'000'000);
constexpr Bytes largest_memory_request = gib(256 * 1024);

// Reads a Kubernetes quantity, such as "250m", "1.5Gi" or "1e3".
std::expected<double, std::string> parse_quantity(std::string_view text);

// These round up, and refuse what is negative, not a number or above the largest request.
std::expected<MilliCpu, std::string> to_cpu(double cpus);
std::expected<Bytes, std::string> to_bytes(double bytes);
std::expected<MilliCpu, std::string> parse_cpu(std::string_view quantity);
std::expected<Bytes, std::string> parse_bytes(std::string_view quantity);

std::string to_string(MilliCpu cpu);  // "2.5"
std::string to_string(Bytes bytes);   // "2Mi" when exact, else to two decimals: "1.46Gi"

}  // namespace qrmd
