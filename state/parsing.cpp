#include "state/parsing.h"

#include <cctype>
#include <charconv>
#include <cmath>
#include <ranges>

namespace qrmd {
namespace {

bool same_letter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

std::optional<double> read_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

}  // namespace

Parsed<bool> parse_bool(std::string_view text) {
  if (same_but_for_case(trim(text), "true")) return true;
  if (same_but_for_case(trim(text), "false")) return false;
  return std::unexpected(fmt::format("{} is neither true nor false", quote(text)));
}

Parsed<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  const auto number = parse_number(text, static_cast<double>(least), static_cast<double>(most));
  if (number && *number == std::floor(*number)) return static_cast<std::int64_t>(*number);
  return std::unexpected(
      fmt::format("{} is not a whole number from {} to {}", quote(text), least, most));
}

Parsed<double> parse_number(std::string_view text, double least, double most) {
  const auto number = read_number(text);
  if (number && *number >= least && *number <= most) return *number;
  return std::unexpected(fmt::format("{} is not a number from {} to {}", quote(text), least, most));
}

Parsed<std::chrono::milliseconds> parse_duration(std::string_view text) {
  constexpr auto units = std::to_array<std::pair<std::string_view, double>>(
      {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}});
  const auto written = trim(text);
  for (const auto& [unit, millis] : units) {
    if (!written.ends_with(unit)) continue;
    if (const auto count = parse_number(written.substr(0, written.size() - unit.size()), 0, 1e6)) {
      return std::chrono::milliseconds{std::llround(*count * millis)};
    }
  }
  return std::unexpected(fmt::format("{} is not a duration such as 250ms, 30s or 5m", quote(text)));
}

Parsed<std::string> parse_plain_name(std::string_view text, std::size_t longest) {
  const auto name = trim(text);
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (!name.empty() && name.size() <= longest && name.front() != '.' &&
      std::ranges::all_of(name, plain)) {
    return std::string{name};
  }
  return std::unexpected(
      fmt::format("{} is not a name of 1 to {} letters, digits, dashes, underscores and inner dots",
                  quote(text), longest));
}

Parsed<std::size_t> parse_choice(std::string_view text, std::span<const std::string_view> choices) {
  auto found = std::ranges::find(choices, text);
  if (found == choices.end()) {
    found = std::ranges::find_if(choices, [&](auto choice) { return same_word(choice, text); });
  }
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  return std::unexpected(fmt::format("{} is not one of {}", quote(text), fmt::join(choices, ", ")));
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, ',')) {
    const auto word = trim({part.begin(), part.end()});
    if (!word.empty()) parts.emplace_back(word);
  }
  return parts;
}

bool same_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, same_letter);
}

std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::ranges::copy(std::views::iota(0UL, row.size()), row.begin());
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at <= b.size(); ++at) {
      const bool same =
          same_letter(static_cast<unsigned char>(letter), static_cast<unsigned char>(b[at - 1]));
      const auto best = std::min({row[at] + 1, row[at - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[at], best);
    }
  }
  return row.back();
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> known) {
  word = word.substr(0, 128);
  // Charging little for what the known word adds finds "cpu.maxRefCount" from "maxRefCount".
  return std::ranges::min(known, {}, [&](std::string_view candidate) {
    const auto edits = edits_between(word, candidate);
    const auto added = candidate.size() - std::min(candidate.size(), word.size());
    return std::pair{3 * edits - 2 * added, edits};
  });
}

}  // namespace qrmd
