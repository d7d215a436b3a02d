#include "state/dialects/reading.h"

#include "state/dialects/json_fields.h"

namespace qrmd {

bool Reading::in_system_namespace() const {
  return std::ranges::count(settings().system_namespaces, pod.name_space) > 0;
}

void Reading::reject(std::string_view where, std::string_view why) {
  if (!refusal) refusal = Refusal{Cause::invalid, fmt::format("annotation {}: {}", where, why)};
}

Fields::Fields(Reading& reading, std::string where, std::string_view json)
    : reading_(&reading), where_(std::move(where)) {
  if (json.empty()) return;
  if (auto fields = reading.accept(where_, parse_json_object(json))) fields_ = std::move(*fields);
}

Fields Fields::of_annotation(Reading& reading, std::string_view name) {
  const auto found = reading.pod.annotations.find(name);
  if (found == reading.pod.annotations.end()) return {reading, {}, {}};
  return {reading, found->first, found->second};
}

Fields Fields::object(std::string_view key) const {
  const auto json = text(key);
  return {*reading_, json.empty() ? std::string{} : path(key), json};
}

std::vector<Fields> Fields::objects(std::string_view key) const {
  std::vector<Fields> objects;
  for (const auto& item : get(key, parse_json_array).value_or(std::vector<std::string>{})) {
    objects.emplace_back(*reading_, path(key), item);
  }
  return objects;
}

Requests Fields::requests() const {
  Requests requests;
  for (const auto& field : fields_) {
    const auto amount = get(field.first, parse_quantity);
    if (!amount) continue;
    const auto noted = read_request(field.first, *amount, requests);
    if (!noted) reading_->reject(where_, noted.error().message);
  }
  return requests;
}

std::string_view Fields::text(std::string_view key) const {
  auto found = fields_.find(key);
  if (found == fields_.end()) {
    found = std::ranges::find_if(
        fields_, [&](const auto& field) { return same_but_for_case(field.first, key); });
  }
  return found == fields_.end() ? std::string_view{} : trim(found->second);
}

std::string Fields::path(std::string_view key) const { return where_ + ", " + quote(key); }

}  // namespace qrmd
