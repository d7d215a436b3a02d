#include "host/status/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "host/environment.h"

namespace qrmd::status {
namespace {

std::size_t width_of(std::string_view text) {
  std::size_t width = text.size();
  for (auto at = text.find('\x1b'); at != std::string_view::npos; at = text.find('\x1b', at + 1)) {
    width -= text.find('m', at) - at + 1;
  }
  return width;
}

}  // namespace

Style Style::of_standard_output() {
  const bool terminal = isatty(STDOUT_FILENO) == 1;
  return {.colour = terminal && environment("NO_COLOR").empty() && environment("TERM") != "dumb",
          .brief = terminal};
}

std::string Style::operator()(Tone tone, std::string_view text) const {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", std::to_underlying(tone), text)
                : std::string{text};
}

std::string wrap(std::string lead, std::string_view text) {
  constexpr std::size_t narrowest = 8;
  const std::size_t indent = width_of(lead);
  const std::size_t room = columns - std::min(indent, columns - narrowest);
  std::string lines = std::move(lead);
  const auto end_line = [&] { lines.erase(lines.find_last_not_of(' ') + 1) += '\n'; };
  while (text.size() > room) {
    const auto gap = text[room] == ' ' ? room : text.find_last_of(" ,", room - 1);
    const std::size_t taken = gap == std::string_view::npos ? room : gap + 1;
    lines += text.substr(0, taken);
    text.remove_prefix(taken);
    end_line();
    lines.append(indent, ' ');
  }
  lines += text;
  end_line();
  return lines;
}

std::string table(const std::vector<Row>& rows, const std::vector<std::size_t>& widest) {
  constexpr std::size_t gap = 2;
  std::vector<std::size_t> widths(widest.size());
  for (const Row& row : rows) {
    for (std::size_t cell = 0; cell < widths.size(); ++cell) {
      const std::size_t width = width_of(row[cell]);
      if (width <= widest[cell]) widths[cell] = std::max(widths[cell], width);
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    std::size_t edge = 0;
    for (std::size_t cell = 0; cell < widths.size(); ++cell) {
      if (width_of(row[cell]) > widths[cell]) {
        text += wrap(std::exchange(line, {}), row[cell]);
      } else {
        line += row[cell];
      }
      edge += widths[cell] + gap;
      line.append(edge - width_of(line), ' ');
    }
    text += wrap(std::move(line), row.back());
  }
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string age(std::int64_t seconds) {
  for (const auto& [unit, length] : {std::pair{'d', 86'400}, {'h', 3'600}, {'m', 60}}) {
    if (seconds >= 2 * length) return fmt::format("{}{}", seconds / length, unit);
  }
  return fmt::format("{}s", seconds);
}

}  // namespace qrmd::status
