#include "reactors/kubernetes/watched_pod.h"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

namespace qrmd {
namespace {

using Json = nlohmann::json;

// Null where it is absent. A null has no members and no items.
const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

template <class Value>
Value value_or_default(const Json& json) {
  return json.is_null() ? Value{} : json.get<Value>();
}

std::optional<std::string> lookup(const StringMap& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional{found->second};
}

StringMap requests_of(const Json& container) {
  return value_or_default<StringMap>(member(member(container, "resources"), "requests"));
}

void add_container(const Json& object, Role role, std::uint32_t index, WatchedPod& pod) {
  Container container{.name = object.at("name"), .role = role, .index = index};
  for (const auto& [name, quantity] : requests_of(object)) {
    // What cannot be counted is for a door to refuse.
    if (const auto amount = parse_quantity(quantity)) {
      std::ignore = read_request(name, *amount, container.requests);
    }
  }
  pod.containers.push_back(std::move(container));
}

void read_containers(const Json& spec, const StringMap& annotations, WatchedPod& pod) {
  LentAmounts running;
  LentAmounts init_peak;
  std::uint32_t index = 0;
  for (const Json& object : member(spec, "initContainers")) {
    const bool restartable = member(object, "restartPolicy") == "Always";
    add_container(object, restartable ? Role::restartable_init : Role::init, index++, pod);
    const LentAmounts with_it = running + read_lent(requests_of(object));
    init_peak = larger(init_peak, with_it);
    if (restartable) running = with_it;
  }

  const Json& apps = member(spec, "containers");
  const auto named = lookup(annotations, "kubernetes.io/main-container-name").value_or("");
  const auto is_named = [&](const Json& object) { return member(object, "name") == named; };
  const bool has_named = std::ranges::any_of(apps, is_named);
  index = 0;
  for (const Json& object : apps) {
    const bool main = has_named ? is_named(object) : index == 0;
    add_container(object, main ? Role::main : Role::sidecar, index++, pod);
    running = running + read_lent(requests_of(object));
  }
  pod.lent = larger(init_peak, running);
}

// Such as "2026-03-01T09:30:00Z".
std::optional<Time> read_time(const Json& text) {
  std::tm parts{};
  if (strptime(value_or_default<std::string>(text).c_str(), "%FT%TZ", &parts) == nullptr) return {};
  return Time{std::chrono::seconds{timegm(&parts)}};
}

// An id is written as "containerd://1f3c".
void read_statuses(const Json& status, WatchedPod& pod) {
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : member(status, list)) {
      const auto url = value_or_default<std::string>(member(container, "containerID"));
      if (url.empty()) continue;
      pod.container_ids[container.at("name")] = url.substr(url.rfind('/') + 1);
      const Json& running = member(member(container, "state"), "running");
      if (const auto since = read_time(member(running, "startedAt"))) {
        pod.running_since[container.at("name")] = *since;
      }
    }
  }
}

}  // namespace

WatchedPod read_watched_pod(const Json& object, const Machine& machine) {
  const Json& metadata = object.at("metadata");
  const Json& spec = member(object, "spec");
  const Json& status = member(object, "status");
  const PodDescription described{
      .uid = {metadata.at("uid")},
      .name_space = metadata.at("namespace"),
      .name = metadata.at("name"),
      .labels = value_or_default<StringMap>(member(metadata, "labels")),
      .annotations = value_or_default<StringMap>(member(metadata, "annotations")),
      .qos = from_name<KubernetesQos>(value_or_default<std::string>(member(status, "qosClass"))),
      .priority = value_or_default<std::int32_t>(member(spec, "priority"))};
  const auto intent = read_intent(described, machine);
  const Json& phase = member(status, "phase");

  WatchedPod pod{.uid = described.uid,
                 .name_space = described.name_space,
                 .name = described.name,
                 .terminating = !member(metadata, "deletionTimestamp").is_null(),
                 .finished = phase == "Succeeded" || phase == "Failed",
                 .priority = described.priority,
                 .traits = intent ? Result<Traits>{intent->traits} : failure(intent),
                 .bind_result = lookup(described.annotations, bind_result_key)};
  read_statuses(status, pod);
  if (const auto mirrored = lookup(described.annotations, "kubernetes.io/config.mirror")) {
    pod.mirror_of = {*mirrored};
  }
  read_containers(spec, described.annotations, pod);
  for (const Json& claim : member(spec, "resourceClaims")) {
    if (claim.contains("resourceClaimName")) pod.claim_names.push_back(claim["resourceClaimName"]);
  }
  return pod;
}

}  // namespace qrmd
