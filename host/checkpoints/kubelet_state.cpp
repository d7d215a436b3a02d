#include "host/checkpoints/kubelet_state.h"

#include <nlohmann/json.hpp>

#include "host/checkpoints/json_file.h"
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

void note_block(const Json& block, Requests& held) {
  const std::string type = block.value("type", "");
  if (type != "memory" && !type.starts_with("hugepages-")) {
    throw std::invalid_argument(
        fmt::format("the type {} is neither memory nor hugepages-SIZE", quote(type)));
  }
  const auto noted = read_request(type, block.value("size", 0.0), held);
  if (!noted) throw std::invalid_argument(noted.error().message);
}

// Reads each file as far as it can be read, and gives the first fault.
Parsed<void> read_files(const std::filesystem::path& folder, KubeletState& kubelet) {
  Parsed<void> verdict;
  for (const auto& file : {std::pair{"cpu_manager_state", &parse_kubelet_cpus},
                           std::pair{"memory_manager_state", &parse_kubelet_memory}}) {
    const auto found = read_checkpoint(
        folder / file.first, [&](std::string_view text) { return file.second(text, kubelet); });
    if (verdict && !found) verdict = failure(found);
  }
  return verdict;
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
        note_block(block, held);
      }
      kubelet.memory[id] = held.memory;
    });
  });
}

std::expected<KubeletState, std::string> read_kubelet_state(const std::filesystem::path& folder) {
  KubeletState kubelet;
  if (const auto read = read_files(folder, kubelet); !read) return failure(read);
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
  KubeletState kubelet;
  (void)read_files(folder, kubelet);  // A static policy is a rival, whatever else is wrong.
  return rivalry(kubelet);
}

}  // namespace qrmd
