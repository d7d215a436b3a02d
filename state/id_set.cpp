#include "state/id_set.h"

#include <charconv>
#include <ranges>

namespace qrmd {
namespace {

std::optional<std::size_t> read_id(std::string_view text) {
  text = trim(text);
  std::size_t id = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return id;
}

}  // namespace

template <class Id, std::size_t Limit>
auto IdSet<Id, Limit>::parse(std::string_view list) -> std::expected<IdSet, std::string> {
  IdSet set;
  for (const auto part : std::views::split(trim(list), ',')) {
    const std::string_view range{part.begin(), part.end()};
    const auto dash = range.find('-');
    const auto first = read_id(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : read_id(range.substr(dash + 1));
    if (!first || !last || *last < *first) {
      return std::unexpected(fmt::format("{} is not a list of ids such as 0-3,8", quote(list)));
    }
    if (*last >= Limit) {
      return std::unexpected(fmt::format("{} has an id above {}", quote(list), Limit - 1));
    }
    for (auto id = *first; id <= *last; ++id) set.insert(static_cast<Id>(id));
  }
  return set;
}

template <class Id, std::size_t Limit>
std::string IdSet<Id, Limit>::list() const {
  std::string text;
  for (auto first = next(0); first < Limit;) {
    auto last = first;
    while (contains(static_cast<Id>(last + 1))) ++last;
    if (!text.empty()) text += ',';
    text += fmt::format_int(first).c_str();
    if (last > first) text.append("-").append(fmt::format_int(last).c_str());
    first = next(last + 1);
  }
  return text;
}

template class IdSet<CpuId, CpuSet::limit>;
template class IdSet<NumaId, NodeSet::limit>;

}  // namespace qrmd
