#include "metrics/kernel_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "state/descriptor.h"
#include "state/text.h"

namespace qrmd {

std::expected<std::string, std::error_code> read_kernel_file(const std::filesystem::path& path) {
  const auto failed = [] {
    return std::unexpected(std::error_code{errno, std::generic_category()});
  };
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) return failed();
  std::string text;
  std::array<char, 4096> buffer{};
  ssize_t count = 0;
  while ((count = read(file.get(), buffer.data(), buffer.size())) > 0) {
    text.append(buffer.data(), static_cast<std::size_t>(count));
  }
  if (count < 0) return failed();
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::optional<std::int64_t> to_number(std::string_view text) {
  text = trim(text);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<std::int64_t> number_after(std::string_view text, std::string_view key) {
  for (const auto line : split(text, '\n')) {
    if (!line.contains(key)) continue;
    const auto words = split(line, ' ');
    const auto found = std::ranges::find(words, key);
    if (words.end() - found > 1) return to_number(found[1]);
  }
  return std::nullopt;
}

}  // namespace qrmd
