#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Lays out printable ASCII for people, in 80 columns.

namespace qrmd::status {

constexpr std::size_t columns = 80;

// The values are those of the escape sequences.
enum class Tone : std::uint8_t { bold = 1, faint, red = 31, green, yellow, blue, magenta, cyan };

struct Style {
  bool colour = false;
  bool brief = false;  // Whether long lists may be cut short.

  // Neither for a pipe. No colour under NO_COLOR, or on a dumb terminal.
  static Style of_standard_output();
  std::string operator()(Tone tone, std::string_view text) const;
};

// Ends a line that begins with `lead`. The text, which has no colour, breaks at spaces and commas,
// and goes on below its own start.
std::string wrap(std::string lead, std::string_view text);

using Row = std::vector<std::string>;
// `widest` has an entry for each column but the last, which is wrapped. A cell that is wider moves
// the rest of its row to the next line.
std::string table(const std::vector<Row>& rows, const std::vector<std::size_t>& widest);

// Such as "1 pod" and "2 pods".
std::string counted(std::size_t count, std::string_view noun);
// Such as "45s", "12m", "5h" and "3d".
std::string age(std::int64_t seconds);

}  // namespace qrmd::status
