#include "state/text.h"

#include <algorithm>
#include <cctype>

namespace qrmd {

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 120;
  std::string quoted = "\"";
  for (const char byte : text.substr(0, longest)) {
    if (byte == '"' || byte == '\\') quoted += '\\';
    if (byte >= ' ' && byte <= '~') {
      quoted += byte;
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return quoted + (text.size() > longest ? "...\"" : "\"");
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n";
  const auto first = text.find_first_not_of(blank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blank) - first + 1);
}

bool same_word(std::string_view a, std::string_view b) {
  const auto letters = [](std::string_view word) {
    std::string kept;
    for (const char letter : trim(word)) {
      if (letter == '-' || letter == '_') continue;
      kept += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return kept;
  };
  return letters(a) == letters(b);
}

}  // namespace qrmd
