#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "metrics/pod_cgroups.h"

// Looks into a cgroup, which may go at any moment. One that has gone has nothing in it.

namespace qrmd {

// A file's name begins with its controller's, as in "cpu.max".
std::filesystem::path path_of(const Cgroup& cgroup, std::string_view file);
bool has_file(const Cgroup& cgroup, std::string_view file);
// Empty where it cannot be read.
std::string text_of(const Cgroup& cgroup, std::string_view file);

// The cgroups right below it in the controller's hierarchy, in order of name.
std::vector<Cgroup> children_of(const Cgroup& cgroup, std::string_view controller);
// The processes in the cgroup itself.
std::vector<pid_t> processes_of(const Cgroup& cgroup, std::string_view controller);

// Whether the name is the ancestor's, or lies below it.
bool within(const std::filesystem::path& name, const std::filesystem::path& ancestor);

}  // namespace qrmd
