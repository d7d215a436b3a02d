#include "host/kubelet_state.h"

#include <nlohmann/json.hpp>

#include "host/checkpoint_file.h"
#include "state/dialects/dialects.h"

namespace qrmd {
namespace {

using Json = nlohmann::json;

// Both managers list their entries by pod UID, and then by container name.
template <class Visit>
void for_each_entry(const Json& state, Visit visit) {
  for_each_member(member_or_null(state, "entries"), [&](const auto& uid, const Json& containers) {
    for_each_member(containers, [&](const auto& name, const Json& entry) {
      visit(ContainerId{{uid}, name}, entry);
    });
  });
}

}  // namespace

Parsed<void> parse_kubelet_cpus(std::string_view text, KubeletState& kubelet) {
  return parse_checkpoint(text, [&](const Json& state) {
    kubelet.cpu_policy = state.at("policyName");
    kubelet.default_cpus = or_throw(CpuSet::parse(state.value("defaultCpuSet", "")));
    for_each_entry(state, [&](const ContainerId& id, const Json& list) {
      kubelet.cpus[id] = or_throw(CpuSet::parse(list.get<std::string>()));
    });
  });
}

Parsed<void> parse_kubelet_memory(std::string_view text, KubeletState& kubelet) {
  return parse_checkpoint(text, [&](const Json& state) {
    kubelet.memory_policy = state.at("policyName");
    for_each_entry(state, [&](const ContainerId& id, const Json& blocks) {
      Requests held;
      for (const Json& block : blocks) {
        for (const Json& node : block.at("numaAffinity")) {
          kubelet.mems[id] |= or_throw(NodeSet::parse(node.dump()));
        }
        const auto noted = read_request(block.value("type", ""), block.value("size", 0.0), held);
        if (!noted) throw std::invalid_argument(noted.error().message);
      }
      kubelet.memory[id] = held.memory;
    });
  });
}

std::expected<KubeletState, std::string> read_kubelet_state(const std::filesystem::path& folder) {
  KubeletState kubelet;
  for (const auto& file : {std::pair{"cpu_manager_state", &parse_kubelet_cpus},
                           std::pair{"memory_manager_state", &parse_kubelet_memory}}) {
    const auto found = read_checkpoint(
        folder / file.first, [&](std::string_view text) { return file.second(text, kubelet); });
    if (!found) return failure(found);
  }
  return kubelet;
}

std::optional<std::string> rivalry(const KubeletState& kubelet) {
  if (!kubelet.pins_cpus() && !kubelet.pins_memory()) return std::nullopt;
  const bool cpus = kubelet.pins_cpus();
  return fmt::format(
      "the kubelet's static {} policy writes cpusets too, so qrmd writes none; set its {}, move "
      "its {}_manager_state to a folder for --migrate-from, and restart both",
      cpus ? "CPU" : "memory", cpus ? "cpuManagerPolicy to none" : "memoryManagerPolicy to None",
      cpus ? "cpu" : "memory");
}

std::optional<std::string> rivalry_in(const std::filesystem::path& folder) {
  if (folder.empty()) return std::nullopt;
  return rivalry(read_kubelet_state(folder).value_or(KubeletState{}));
}

}  // namespace qrmd
