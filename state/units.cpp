#include "state/units.h"

#include <charconv>
#include <cmath>

namespace qrmd {
namespace {

struct Suffix {
  std::string_view text;
  double factor;
};

constexpr auto suffixes = std::to_array<Suffix>({{"", 1},
                                                 {"n", 1e-9},
                                                 {"u", 1e-6},
                                                 {"m", 1e-3},
                                                 {"k", 1e3},
                                                 {"M", 1e6},
                                                 {"G", 1e9},
                                                 {"T", 1e12},
                                                 {"P", 1e15},
                                                 {"E", 1e18},
                                                 {"Ki", 0x1p10},
                                                 {"Mi", 0x1p20},
                                                 {"Gi", 0x1p30},
                                                 {"Ti", 0x1p40},
                                                 {"Pi", 0x1p50},
                                                 {"Ei", 0x1p60}});

template <class Unit>
std::expected<Unit, std::string> round_up(double amount, double scale, Unit largest) {
  if (std::isnan(amount)) return std::unexpected("the quantity is not a number");
  if (amount < 0) return std::unexpected(fmt::format("the quantity {} is negative", amount));
  // A decimal such as 0.07 is a hair off in binary, and must not round up for that.
  const double units = std::ceil(amount * scale * (1 - 0x1p-51));
  if (units > static_cast<double>(largest.value)) {
    return std::unexpected(
        fmt::format("the quantity {} is too large; the limit is {}", amount, largest));
  }
  return Unit{static_cast<std::int64_t>(units)};
}

}  // namespace

std::expected<double, std::string> parse_quantity(std::string_view text) {
  auto digits = trim(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error == std::errc{} && std::isfinite(number)) {
    for (const auto& suffix : suffixes) {
      if (suffix.text == std::string_view{end, digits.end()}) return number * suffix.factor;
    }
  }
  return std::unexpected(fmt::format("{} is not a quantity such as 2, 250m or 4Gi", quote(text)));
}

std::expected<MilliCpu, std::string> to_cpu(double cpus) {
  return round_up(cpus, 1000, largest_cpu_request);
}

std::expected<Bytes, std::string> to_bytes(double bytes) {
  return round_up(bytes, 1, largest_memory_request);
}

std::expected<MilliCpu, std::string> parse_cpu(std::string_view quantity) {
  const auto cpus = parse_quantity(quantity);
  return cpus ? to_cpu(*cpus) : std::unexpected(cpus.error());
}

std::expected<Bytes, std::string> parse_bytes(std::string_view quantity) {
  const auto bytes = parse_quantity(quantity);
  return bytes ? to_bytes(*bytes) : std::unexpected(bytes.error());
}

std::string to_string(MilliCpu cpu) {
  return fmt::format("{}", static_cast<double>(cpu.value) / 1000);
}

std::string to_string(Bytes bytes) {
  auto amount = static_cast<double>(bytes.value);
  std::string_view unit;
  for (const std::string_view larger : {"Ki", "Mi", "Gi", "Ti"}) {
    if (std::abs(amount) < 1024) break;
    amount /= 1024;
    unit = larger;
  }
  return fmt::format("{}{}", std::round(amount * 100) / 100, unit);
}

}  // namespace qrmd
