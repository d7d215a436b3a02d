#pragma once

#include <optional>
#include <vector>

#include "state/dialects/dialects.h"
#include "state/parsing.h"

// What the dialects share. Nothing outside this folder includes it.

namespace qrmd {

// One pod on its way to an intent. The first fault is kept, so the dialects read straight on.
struct Reading {
  const PodDescription& pod;
  const Machine& machine;
  PodIntent intent;
  StaticOptions options;  // The node's, under the pod's own.
  std::optional<Refusal> refusal;

  const Settings& settings() const { return machine.settings; }
  Rules& rules() { return intent.rules; }
  bool in_system_namespace() const;
  void reject(std::string_view where, std::string_view why);

  // The parsed annotation. Absent when the pod has none, or a bad one.
  template <class Parse>
  auto annotation(std::string_view name, Parse parse) {
    const auto found = pod.annotations.find(name);
    return found == pod.annotations.end() ? std::nullopt : accept(name, parse(found->second));
  }

  template <class T>
  std::optional<T> accept(std::string_view where, Parsed<T> value) {
    if (value) return std::move(*value);
    reject(where, value.error());
    return std::nullopt;
  }
};

// A JSON object in an annotation. The letter case of its keys makes no difference.
class Fields {
 public:
  Fields(Reading& reading, std::string where, std::string_view json);
  // Empty when the pod has no such annotation.
  static Fields of_annotation(Reading& reading, std::string_view name);

  const StringMap& all() const { return fields_; }
  Fields object(std::string_view key) const;
  std::vector<Fields> objects(std::string_view key) const;

  // The parsed value. Absent when it is missing, blank or bad.
  template <class Parse>
  auto get(std::string_view key, Parse parse) const {
    const auto value = text(key);
    return value.empty() ? std::nullopt : reading_->accept(path(key), parse(value));
  }

  // The object as a Kubernetes resource list.
  Requests requests() const;

 private:
  std::string_view text(std::string_view key) const;
  std::string path(std::string_view key) const;

  Reading* reading_;
  std::string where_;
  StringMap fields_;
};

// Fails for an id that the machine lacks.
template <class Set>
Parsed<Set> parse_ids_among(std::string_view list, const Set& present) {
  auto ids = Set::parse(list);
  if (!ids || present.contains(*ids)) return ids;
  return std::unexpected(fmt::format("this machine has {}, and not {}", present, *ids - present));
}

// Each of these says whether the pod speaks its dialect, and if so sets its class.
bool read_katalyst(Reading& reading);
bool read_koordinator_class(Reading& reading);

// These refine a class.
void read_koordinator_allocation(Reading& reading);
void read_koordinator_preferences(Reading& reading);
void read_own_options(Reading& reading);
void read_own_placement(Reading& reading);

}  // namespace qrmd
