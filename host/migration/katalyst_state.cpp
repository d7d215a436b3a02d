#include "host/migration/katalyst_state.h"

#include <nlohmann/json.hpp>

#include "host/checkpoints/json_file.h"
#include "state/request.h"

namespace qrmd {
namespace {

using Json = nlohmann::json;
using Entry = KatalystState::Entry;

constexpr std::string_view prefix = "katalyst.kubewharf.io/";

template <class Set>
Set set_in(const Json& list) {
  const auto text = list.get<std::string>();
  return text == "nil" ? Set{} : or_throw(Set::parse(text));
}

StringMap strings_in(const Json& object) {
  StringMap strings;
  for_each_member(object, [&](const auto& key, const Json& value) { strings[key] = value; });
  return strings;
}

// Katalyst flattens a pod's enhancements among the few annotations that it keeps.
StringMap unflattened(StringMap annotations, const std::string& level) {
  Json enhancements = Json::object();
  for (const auto& [key, value] : annotations) {
    const bool enhances = key.contains('/')
                              ? key.ends_with("/numa_ids") || key.ends_with("/numa_number")
                              : key != "numa_hint";
    if (enhances) enhancements[key] = value;
  }
  annotations[fmt::format("{}cpu_enhancement", prefix)] = enhancements.dump();
  annotations[fmt::format("{}qos_level", prefix)] = level;
  return annotations;
}

Entry read_entry(const std::string& uid, const std::string& name, const Json& noted) {
  const StringMap annotations = strings_in(member_or_null(noted, "annotations"));
  const auto hint = annotations.find("numa_hint");
  const Json& index = member_or_null(noted, "container_index");
  return {
      .pod = {.uid = {uid},
              .name_space = noted.at("pod_namespace"),
              .name = noted.at("pod_name"),
              .labels = strings_in(member_or_null(noted, "labels")),
              .annotations = unflattened(annotations, noted.at("qosLevel"))},
      .container = {.name = name,
                    .role =
                        or_throw(parse_enum<Role>(noted.at("container_type").get<std::string>())),
                    .index = static_cast<std::uint32_t>(or_throw(parse_integer(
                        index.is_null() ? "0" : index.dump(), 0, most_containers - 1)))},
      .bound_to = hint == annotations.end() ? NodeSet{} : or_throw(NodeSet::parse(hint->second))};
}

// A pool is noted as a pod whose one container has no name.
template <class Visit>
void for_each_container(const Json& pods, Visit visit) {
  for_each_member(pods, [&](const std::string& uid, const Json& containers) {
    for_each_member(containers, [&](const std::string& name, const Json& noted) {
      if (!name.empty()) visit(read_entry(uid, name, noted), noted);
    });
  });
}

void check_policy(const Json& file) {
  const auto policy = file.at("policyName").get<std::string>();
  if (policy == "dynamic") return;
  throw std::invalid_argument(
      fmt::format("its policy is {}, and only that of dynamic can be read", quote(policy)));
}

}  // namespace

Parsed<void> parse_katalyst_cpu(std::string_view text, KatalystState& state) {
  return parse_checkpoint(text, [&](const Json& file) {
    check_policy(file);
    const Json& pods = file.at("pod_entries");
    for_each_container(pods, [&](Entry entry, const Json& noted) {
      entry.container.requests.cpu = or_throw(to_cpu(noted.value("request_quantity", 0.0)));
      // An advisor may have lent some of them out, but these are the pod's.
      entry.cpus = set_in<CpuSet>(noted.at("original_allocation_result"));
      state.pods[entry.pod.uid].cpu.push_back(std::move(entry));
    });
    const Json& reserve = member_or_null(member_or_null(pods, "reserve"), "");
    if (!reserve.is_null()) state.reserved_cpus = set_in<CpuSet>(reserve.at("allocation_result"));
  });
}

Parsed<void> parse_katalyst_memory(std::string_view text, KatalystState& state) {
  return parse_checkpoint(text, [&](const Json& file) {
    check_policy(file);
    const Json& pods = member_or_null(file.at("pod_resource_entries"), "memory");
    for_each_container(pods, [&](Entry entry, const Json& noted) {
      entry.container.requests.memory[ordinary_pages] =
          or_throw(to_bytes(noted.at("aggregated_quantity").get<double>()));
      entry.mems = set_in<NodeSet>(noted.at("numa_allocation_result"));
      for_each_member(member_or_null(noted, "topology_aware_allocations"),
                      [&](const std::string& node, const Json& bytes) {
                        const auto id = or_throw(parse_integer(node, 0, NodeSet::limit - 1));
                        entry.charges[static_cast<NumaId>(id)][ordinary_pages] =
                            or_throw(to_bytes(bytes.get<double>()));
                      });
      state.pods[entry.pod.uid].memory.push_back(std::move(entry));
    });
  });
}

}  // namespace qrmd
