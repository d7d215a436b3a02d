#include "state/dialects/json_fields.h"

#include <nlohmann/json.hpp>

namespace qrmd {
namespace {

using Json = nlohmann::json;

constexpr std::size_t most_bytes = 64UL * 1024;
constexpr int most_levels = 16;

Parsed<Json> parse_as(Json::value_t type, std::string_view text) {
  Json empty(type);
  if (trim(text).empty()) return empty;
  if (text.size() > most_bytes) {
    return std::unexpected(
        fmt::format("it has {} bytes; the limit is {}", text.size(), most_bytes));
  }
  bool too_deep = false;
  const auto keep = [&](int level, Json::parse_event_t event, Json& /*value*/) {
    const bool opens =
        event == Json::parse_event_t::object_start || event == Json::parse_event_t::array_start;
    too_deep = too_deep || (opens && level >= most_levels);
    return !too_deep;
  };
  Json json = Json::parse(text, keep, /*allow_exceptions=*/false);
  if (too_deep) return std::unexpected(fmt::format("it nests deeper than {} levels", most_levels));
  if (json.is_null()) return empty;
  if (json.type() == type) return json;
  return std::unexpected(fmt::format("{} is not a valid JSON {}", quote(text), empty.type_name()));
}

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

Parsed<StringMap> parse_json_object(std::string_view text) {
  const auto json = parse_as(Json::value_t::object, text);
  if (!json) return std::unexpected(json.error());
  StringMap fields;
  for (const auto& [key, value] : json->get_ref<const Json::object_t&>()) {
    if (!value.is_null()) fields.emplace(key, text_of(value));
  }
  return fields;
}

Parsed<std::vector<std::string>> parse_json_array(std::string_view text) {
  const auto json = parse_as(Json::value_t::array, text);
  if (!json) return std::unexpected(json.error());
  std::vector<std::string> items;
  for (const auto& value : *json) {
    if (!value.is_null()) items.push_back(text_of(value));
  }
  return items;
}

}  // namespace qrmd
