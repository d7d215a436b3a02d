#pragma once

#include <filesystem>
#include <string>

#include "state/intent.h"

// The names that both ends of the QRM protocol agree on.

namespace qrmd::qrm {

inline constexpr std::array resources{Resource::cpu, Resource::memory};

constexpr auto plugin_type = "ResourcePlugin";
constexpr auto protocol_version = "v1alpha1";
constexpr auto resize_annotation = "pod.kubernetes.io/inplace-update-resizing";

inline std::filesystem::path socket_path(const std::filesystem::path& folder, Resource resource) {
  return folder / fmt::format("qrmd-{}.sock", resource);
}

// As metrics and readiness notes call a socket.
inline std::string door_name(Resource resource) { return fmt::format("qrm-{}", resource); }

inline std::string registration_method(std::string_view name) {
  return fmt::format("/pluginregistration.Registration/{}", name);
}

inline std::string plugin_method(std::string_view name) {
  return fmt::format("/resourceplugin.v1alpha1.ResourcePlugin/{}", name);
}

}  // namespace qrmd::qrm
