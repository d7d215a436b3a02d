#pragma once

#include <fmt/format.h>

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace qrmd {

using StringMap = std::map<std::string, std::string, std::less<>>;

// Users' text made fit for a message or a log: quoted, escaped and cut to a readable length.
std::string quote(std::string_view text);

std::string_view trim(std::string_view text);

// Compares as people mean it: letter case, dashes and underscores make no difference.
bool same_word(std::string_view a, std::string_view b);

// An enum has names when `names_of(Enum)` lists them in order. Logs, metrics, configuration and
// the store all use these names.
template <class Enum>
concept Named = std::is_enum_v<Enum> && requires(Enum value) { names_of(value); };

template <Named Enum>
constexpr std::string_view to_string(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <Named Enum>
std::optional<Enum> from_name(std::string_view text) {
  const auto names = names_of(Enum{});
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (same_word(names[index], text)) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

template <class T>
concept Printable = requires(const T& value) { std::string_view{to_string(value)}; } &&
                    (Named<T> || requires { typename T::Prints; });

}  // namespace qrmd

template <qrmd::Printable T>
struct fmt::formatter<T> : fmt::formatter<std::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    using qrmd::to_string;  // Hides fmt::to_string, which would match as well.
    return fmt::formatter<std::string_view>::format(to_string(value), context);
  }
};
