#include "metrics/pod_cgroups.h"

#include <algorithm>
#include <array>

#include "metrics/kernel_file.h"
#include "state/placement.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;

// The v1 hierarchies that tell whether a cgroup is there, and a hybrid root's v2 one.
constexpr auto hierarchies = std::to_array<std::string_view>({"memory", "cpu", "pids", "unified"});

// systemd repeats a slice's ancestors in its name, joined by dashes.
fs::path child_slice(const fs::path& parent, std::string name) {
  std::ranges::replace(name, '-', '_');
  return parent / (parent.empty() ? name + ".slice"
                                  : fmt::format("{}-{}.slice", parent.stem().string(), name));
}

// Adds the name as each driver spells it.
void add_spellings(std::vector<fs::path>& names, const fs::path& name) {
  fs::path plain;
  fs::path slice;
  for (const auto& part : name.relative_path()) {
    if (part.empty()) continue;
    plain /= part;
    slice = child_slice(slice, part);
  }
  for (const auto& spelling : {plain, slice}) {
    if (std::ranges::find(names, spelling) == names.end()) names.push_back(spelling);
  }
}

bool gone(std::error_code error) {
  return error == std::errc::no_such_file_or_directory || error == std::errc::no_such_device ||
         error == std::errc::not_a_directory || error == std::errc::filename_too_long;
}

bool there(const fs::path& folder) {
  std::error_code error;
  return fs::is_directory(folder, error) || (error && !gone(error));
}

bool populated(const fs::path& folder) {
  // These two count descendants, and processes outside our PID namespace, which v1 does not list.
  if (const auto events = read_kernel_file(folder / "cgroup.events")) {
    return number_after(*events, "populated") != 0;
  }
  if (const auto count = read_kernel_file(folder / "pids.current")) return to_number(*count) != 0;

  const auto processes = read_kernel_file(folder / "cgroup.procs");
  if (processes ? !trim(*processes).empty() : !gone(processes.error())) return true;
  std::error_code error;
  for (fs::directory_iterator child{folder, error}; !error && child != fs::directory_iterator{};
       child.increment(error)) {
    std::error_code vanished;
    if (child->is_directory(vanished) && populated(child->path())) return true;
  }
  return error && !gone(error);
}

bool in_any_hierarchy(const Cgroup& cgroup, bool (*test)(const fs::path&)) {
  if (cgroup.v2) return test(cgroup.folder({}));
  return std::ranges::any_of(hierarchies, [&](auto name) { return test(cgroup.folder(name)); });
}

}  // namespace

PodCgroups::PodCgroups(fs::path root, const Machine& machine) : root_(std::move(root)) {
  const fs::path reclaimed = machine.settings.reclaimed_cgroup;
  for (const NumaId node : machine.topology.cpu_nodes()) {
    add_spellings(parents_, reclaimed_cgroup(machine.settings, node));
  }
  add_spellings(parents_, reclaimed);

  // kind gives the kubelet a cgroup root of its own, and the reclaimed cgroup may show another.
  std::vector<fs::path> trees = {"kubepods", "kubelet/kubepods"};
  if (reclaimed.parent_path().filename() == "kubepods") trees.push_back(reclaimed.parent_path());
  for (const auto& tree : trees) {
    add_spellings(trees_, tree);
    for (const auto* qos : {"besteffort", "burstable", ""}) add_spellings(parents_, tree / qos);
  }
}

bool PodCgroups::visible() const { return !existing(trees_).empty(); }

std::optional<Cgroup> PodCgroups::find(const PodUid& uid) const {
  const auto found = cgroups_of(uid);
  if (found.empty()) return std::nullopt;
  return found.front();
}

std::optional<Cgroup> PodCgroups::named(const fs::path& name) const {
  std::vector<fs::path> names;
  add_spellings(names, name);
  const auto found = existing(names);
  if (found.empty()) return std::nullopt;
  return found.front();
}

Occupancy PodCgroups::occupancy(const PodUid& uid) const {
  const auto found = cgroups_of(uid);
  if (found.empty()) return Occupancy::absent;
  const auto in_use = [](const Cgroup& cgroup) { return in_any_hierarchy(cgroup, populated); };
  return std::ranges::any_of(found, in_use) ? Occupancy::populated : Occupancy::empty;
}

std::vector<Cgroup> PodCgroups::existing(const std::vector<fs::path>& names) const {
  std::error_code ignored;
  Cgroup cgroup{.root = root_, .v2 = fs::exists(root_ / "cgroup.controllers", ignored)};
  std::vector<Cgroup> found;
  for (const auto& name : names) {
    cgroup.name = name;
    if (in_any_hierarchy(cgroup, there)) found.push_back(cgroup);
  }
  return found;
}

// A pod that runs under a per-node parent may also have an empty cgroup from the kubelet.
std::vector<Cgroup> PodCgroups::cgroups_of(const PodUid& uid) const {
  if (uid.text.contains('/') || uid.text.contains('\0')) return {};
  const std::string leaf = "pod" + uid.text;
  std::vector<fs::path> names;
  names.reserve(parents_.size());
  for (const auto& parent : parents_) {
    names.push_back(parent.extension() == ".slice" ? child_slice(parent, leaf) : parent / leaf);
  }
  return existing(names);
}

}  // namespace qrmd
