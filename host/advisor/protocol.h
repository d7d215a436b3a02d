#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "state/intent.h"

// The names on which qrmd and an advisor must agree, besides those in the .proto files.

namespace qrmd {

inline std::filesystem::path advisor_socket(const std::filesystem::path& dir, Resource resource) {
  return dir / fmt::format("{}_advisor.sock", resource);
}

inline std::filesystem::path plugin_socket(const std::filesystem::path& dir, Resource resource) {
  return dir / fmt::format("{}_plugin.sock", resource);
}

inline std::string advisor_method(Resource resource, std::string_view name) {
  const auto* service =
      resource == Resource::cpu ? "cpuadvisor.CPUAdvisor" : "advisorsvc.AdvisorService";
  return fmt::format("/{}/{}", service, name);
}

constexpr auto get_checkpoint_method = "/cpuadvisor.CPUPlugin/GetCheckpoint";
constexpr auto list_containers_method = "/advisorsvc.QRMService/ListContainers";

// What a container with CPUs of its own has in place of a pool.
constexpr std::string_view dedicated_pool = "dedicated";
// The node of a block that may lie anywhere.
constexpr std::int64_t any_node = -1;

constexpr auto cpu_headroom_knob = "cpu_numa_headroom";
constexpr auto memory_headroom_knob = "memory_numa_headroom";
constexpr auto memory_limit_knob = "memory_limit_in_bytes";

}  // namespace qrmd
