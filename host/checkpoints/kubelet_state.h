#pragma once

#include <expected>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "state/advice.h"
#include "state/parsing.h"

// What a kubelet's own CPU and memory managers have noted in its folder.

namespace qrmd {

struct KubeletState {
  std::string cpu_policy;  // As the kubelet spells it. Empty where it has left no file.
  std::string memory_policy;
  CpuSet default_cpus;  // Where the containers without CPUs of their own run.
  std::map<ContainerId, CpuSet> cpus;
  std::map<ContainerId, NodeSet> mems;
  std::map<ContainerId, Pages> memory;  // What each of those holds there.

  bool pins_cpus() const { return same_word(cpu_policy, "static"); }
  bool pins_memory() const { return same_word(memory_policy, "static"); }
};

// These add the text of one file, within the limits of host/checkpoints/json_file.h.
Parsed<void> parse_kubelet_cpus(std::string_view text, KubeletState& kubelet);
Parsed<void> parse_kubelet_memory(std::string_view text, KubeletState& kubelet);

// Reads cpu_manager_state and memory_manager_state. Either may be absent. An error names the file.
std::expected<KubeletState, std::string> read_kubelet_state(const std::filesystem::path& folder);

// Why qrmd must leave cpusets to this kubelet, and what to change. Absent where it need not.
std::optional<std::string> rivalry(const KubeletState& kubelet);
// The same for the kubelet in a folder. A policy that cannot be read shows no rival.
std::optional<std::string> rivalry_in(const std::filesystem::path& folder);

}  // namespace qrmd
