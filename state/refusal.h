#pragma once

#include <cstdint>
#include <expected>
#include <string>

#include "state/text.h"

namespace qrmd {

enum class Cause : std::uint8_t {
  invalid,    // The request is malformed or contradicts itself.
  cpu,        // Too few CPUs are free.
  memory,     // Too little memory is free.
  alignment,  // Enough is free, but not on nodes that the topology policy accepts.
  fixed,      // It would change what was fixed at admission.
  limit,      // It passes a stated limit.
  stale,      // It speaks of pods or pools that have changed since.
  storage,    // The change could not be written.
  internal,
};
constexpr auto names_of(Cause /*unused*/) {
  return std::to_array<std::string_view>(
      {"invalid", "cpu", "memory", "alignment", "fixed", "limit", "stale", "storage", "internal"});
}

// The message says what was asked, what was free, and what would help.
struct Refusal {
  Cause cause = Cause::internal;
  std::string message;
};

template <class T = void>
using Result = std::expected<T, Refusal>;

template <class... Args>
std::unexpected<Refusal> refuse(Cause cause, fmt::format_string<Args...> format, Args&&... args) {
  return std::unexpected(Refusal{cause, fmt::format(format, std::forward<Args>(args)...)});
}

// Hands on the error of a failed result.
template <class T, class Error>
std::unexpected<Error> failure(const std::expected<T, Error>& result) {
  return std::unexpected(result.error());
}

}  // namespace qrmd
