#include "host/status/provenance.h"

#include <nlohmann/json.hpp>

#include "metrics/gauge_series.h"
#include "state/pod.h"
#include "state/records.h"

namespace qrmd::status {
namespace {

using Json = nlohmann::json;

// JSON in an annotation is often written over several lines.
std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char byte : trim(text)) {
    const bool blank = byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
    if (!blank || !line.ends_with(' ')) line += blank ? ' ' : byte;
  }
  return label_text(line);
}

bool names_class(std::string_view key) {
  return key.ends_with("/qos_level") || key.ends_with("qosClass");
}

class Trace {
 public:
  Trace(const PodDescription& pod, const Machine& machine)
      : machine_(machine), pod_{.uid = pod.uid, .name_space = pod.name_space, .name = pod.name} {
    if (const auto plain = read_intent(pod_, machine_)) rules_ = describe_rules(*plain);
    // The first key that names a class gets the credit, even for the default one.
    rules_.erase("class");
  }

  void add(std::string_view source, StringMap PodDescription::* part,
           const StringMap::value_type& entry) {
    (pod_.*part).insert(entry);
    if (!read(source, entry.first, entry.second)) (pod_.*part).erase(entry.first);
  }

  void add(KubernetesQos qos) {
    pod_.qos = qos;
    if (!read("status", "qosClass", to_string(qos))) pod_.qos.reset();
  }

  Json take() { return std::move(keys_); }

 private:
  // Credits the newest key with what has changed, and takes that from any earlier one.
  bool read(std::string_view source, std::string_view key, std::string_view value) {
    Json json{{"source", source},
              {"key", label_text(key)},
              {"value", on_one_line(value)},
              {"gave", Json::object()}};
    const auto intent = read_intent(pod_, machine_);
    if (intent) {
      const Json earlier = std::exchange(rules_, describe_rules(*intent));
      if (!earlier.contains("class") && !names_class(key) &&
          rules_["class"] == to_string(Rules{}.qos)) {
        rules_.erase("class");
      }
      for (const auto& [name, old] : earlier.items()) {
        if (rules_.value(name, Json{}) == old) continue;
        for (Json& other : keys_) other["gave"].erase(name);
      }
      for (const auto& [name, rule] : rules_.items()) {
        if (earlier.value(name, Json{}) != rule) json["gave"][name] = rule;
      }
    } else {
      json["fault"] = label_text(intent.error().message);
    }
    keys_.push_back(std::move(json));
    return intent.has_value();
  }

  const Machine& machine_;
  PodDescription pod_;
  Json rules_ = Json::object();
  Json keys_ = Json::array();
};

}  // namespace

Json describe_rules(const PodIntent& pod) {
  const Json stored = Json::parse(to_record(Pod{.intent = {.rules = pod.rules}}));
  Json rules = stored.value("/intent/rules"_json_pointer, Json::object());
  rules["class"] = to_string(pod.rules.qos);
  if (const auto rate = pod.traits.suppression_tolerance) rules["suppressionTolerance"] = *rate;
  if (pod.total.cpu) rules["podCpus"] = to_string(*pod.total.cpu);
  if (!pod.total.memory.empty()) rules["podMemory"] = to_string(ordinary(pod.total.memory));
  return rules;
}

Json trace_keys(const PodDescription& pod, const Machine& machine) {
  // What names a class goes first, strongest first, since the other keys only refine one.
  Trace trace{pod, machine};
  for (const auto& entry : pod.annotations) {
    if (names_class(entry.first)) trace.add("annotation", &PodDescription::annotations, entry);
  }
  for (const auto& entry : pod.labels) trace.add("label", &PodDescription::labels, entry);
  if (pod.qos) trace.add(*pod.qos);
  for (const auto& entry : pod.annotations) {
    if (!names_class(entry.first)) trace.add("annotation", &PodDescription::annotations, entry);
  }
  return trace.take();
}

}  // namespace qrmd::status
