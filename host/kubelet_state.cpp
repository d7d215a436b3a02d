#include "host/kubelet_state.h"

#include <nlohmann/json.hpp>

#include "metrics/kernel_file.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

using Json = nlohmann::json;

template <class Set>
Set parse_set(const std::string& list) {
  const auto set = Set::parse(list);
  if (!set) throw std::invalid_argument(set.error());
  return *set;
}

// Both managers list their entries by pod UID, and then by container name.
template <class Visit>
void for_each_entry(const Json& state, Visit visit) {
  const Json entries = state.value("entries", Json{});
  for (const auto& [uid, containers] : entries.items()) {
    for (const auto& [name, entry] : containers.items()) visit(ContainerId{{uid}, name}, entry);
  }
}

void read_cpus(const Json& state, KubeletState& kubelet) {
  kubelet.cpu_policy = state.at("policyName");
  kubelet.default_cpus = parse_set<CpuSet>(state.value("defaultCpuSet", ""));
  for_each_entry(state, [&](const ContainerId& id, const Json& list) {
    kubelet.cpus[id] = parse_set<CpuSet>(list.get<std::string>());
  });
}

void read_memory(const Json& state, KubeletState& kubelet) {
  kubelet.memory_policy = state.at("policyName");
  for_each_entry(state, [&](const ContainerId& id, const Json& blocks) {
    for (const Json& block : blocks) {
      for (const Json& node : block.at("numaAffinity")) {
        kubelet.mems[id] |= parse_set<NodeSet>(node.dump());
      }
    }
  });
}

}  // namespace

std::expected<KubeletState, std::string> read_kubelet_state(const std::filesystem::path& folder) {
  KubeletState kubelet;
  for (const auto& [name, read] : {std::pair{"cpu_manager_state", &read_cpus},
                                   std::pair{"memory_manager_state", &read_memory}}) {
    const auto file = folder / name;
    const auto text = read_kernel_file(file);
    if (!text && text.error() == std::errc::no_such_file_or_directory) continue;
    try {
      if (!text) throw std::system_error(text.error());
      read(Json::parse(*text), kubelet);
    } catch (const std::exception& error) {
      return std::unexpected(
          fmt::format("cannot read {}: {}", quote(file.native()), quote(error.what())));
    }
  }
  return kubelet;
}

std::optional<std::string> rivalry(const KubeletState& kubelet) {
  if (!kubelet.pins_cpus() && !kubelet.pins_memory()) return std::nullopt;
  const bool cpus = kubelet.pins_cpus();
  return fmt::format(
      "the kubelet's static {} policy writes cpusets too, so qrmd writes none; set its {}, delete "
      "its {}_manager_state, and restart both",
      cpus ? "CPU" : "memory", cpus ? "cpuManagerPolicy to none" : "memoryManagerPolicy to None",
      cpus ? "cpu" : "memory");
}

std::optional<std::string> rivalry_in(const std::filesystem::path& folder) {
  if (folder.empty()) return std::nullopt;
  return rivalry(read_kubelet_state(folder).value_or(KubeletState{}));
}

}  // namespace qrmd
