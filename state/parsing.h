#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <expected>
#include <span>
#include <string>
#include <vector>

#include "state/text.h"

// Reads the small values that people type into annotations and configuration.
// An error quotes the text and says what would do.

namespace qrmd {

template <class T>
using Parsed = std::expected<T, std::string>;

Parsed<bool> parse_bool(std::string_view text);
Parsed<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
Parsed<double> parse_number(std::string_view text, double least, double most);
inline auto integer_in(std::int64_t least, std::int64_t most) {
  return [=](std::string_view text) { return parse_integer(text, least, most); };
}
inline auto number_in(double least, double most) {
  return [=](std::string_view text) { return parse_number(text, least, most); };
}
inline Parsed<std::int64_t> parse_int32(std::string_view text) {
  return parse_integer(text, INT32_MIN, INT32_MAX);
}

// Such as "250ms", "30s", "5m" or "1h".
Parsed<std::chrono::milliseconds> parse_duration(std::string_view text);
// Letters, digits, dots, dashes and underscores, so that it is safe in a path or a label.
Parsed<std::string> parse_plain_name(std::string_view text, std::size_t longest);
// The position of the word among the choices.
Parsed<std::size_t> parse_choice(std::string_view text, std::span<const std::string_view> choices);

template <Named Enum>
Parsed<Enum> parse_enum(std::string_view text) {
  const auto position = parse_choice(text, names_of(Enum{}));
  if (!position) return std::unexpected(position.error());
  return static_cast<Enum>(*position);
}

// The trimmed parts between commas, without the empty ones.
std::vector<std::string> split_list(std::string_view text);

bool same_but_for_case(std::string_view a, std::string_view b);

// How many letters must be added, dropped or replaced, whatever their case.
std::size_t edits_between(std::string_view a, std::string_view b);
// The known word that takes the fewest edits to reach.
std::string_view nearest(std::string_view word, std::span<const std::string_view> known);

}  // namespace qrmd
