#include "reactors/cgroups/files.h"

#include <fcntl.h>
#include <prometheus/registry.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>

#include "metrics/kernel_file.h"
#include "state/descriptor.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;

constexpr auto component = "cgroup-writes";

auto& counters(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

}  // namespace

fs::path path_of(const Cgroup& cgroup, std::string_view file) {
  return cgroup.folder(file.substr(0, file.find('.'))) / file;
}

bool has_file(const Cgroup& cgroup, std::string_view file) {
  return access(path_of(cgroup, file).c_str(), F_OK) == 0;
}

std::vector<Cgroup> children_of(const Cgroup& cgroup, std::string_view controller) {
  std::vector<Cgroup> children;
  std::error_code error;
  for (fs::directory_iterator entry{cgroup.folder(controller), error};
       !error && entry != fs::directory_iterator{}; entry.increment(error)) {
    std::error_code vanished;
    if (entry->is_symlink(vanished) || !entry->is_directory(vanished)) continue;
    children.push_back({cgroup.root, cgroup.name / entry->path().filename(), cgroup.v2});
  }
  std::ranges::sort(children, {}, &Cgroup::name);
  return children;
}

std::vector<pid_t> processes_of(const Cgroup& cgroup, std::string_view controller) {
  const auto text = read_kernel_file(cgroup.folder(controller) / "cgroup.procs").value_or("");
  std::vector<pid_t> processes;
  for (const auto line : split(text, '\n')) {
    processes.push_back(static_cast<pid_t>(to_number(line).value_or(0)));
  }
  return processes;
}

bool within(const fs::path& name, const fs::path& ancestor) {
  return std::ranges::mismatch(ancestor, name).in1 == ancestor.end();
}

CgroupFiles::CgroupFiles(bool dry_run, prometheus::Registry& registry, Readiness& readiness)
    : dry_run_(dry_run),
      readiness_(readiness),
      writes_(dry_run ? counters(registry, "qrmd_cgroup_writes_withheld_total",
                                 "Writes to cgroup files that a dry run left out.")
                      : counters(registry, "qrmd_cgroup_writes_total", "Writes to cgroup files.")),
      failures_(counters(registry, "qrmd_cgroup_failures_total",
                         "Times that a cgroup file could not be given its value.")),
      drifts_(counters(registry, "qrmd_cgroup_drift_total",
                       "Values that something else had changed in a cgroup.")) {}

bool CgroupFiles::write(const Cgroup& cgroup, std::string_view file, std::string_view text) {
  const std::error_code error = try_write(cgroup, file, text);
  if (error) failed(cgroup, file, fmt::format("cannot write {}: {}", text, error.message()));
  return !error;
}

std::error_code CgroupFiles::try_write(const Cgroup& cgroup, std::string_view file,
                                       std::string_view text) {
  const fs::path path = path_of(cgroup, file);
  if (!dry_run_) {
    const Descriptor opened{open(path.c_str(), O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC)};
    if (!opened || ::write(opened.get(), text.data(), text.size()) < 0) {
      return {errno, std::generic_category()};
    }
  }
  writes_.Add({{"file", std::string{file}}}).Increment();
  return {};
}

void CgroupFiles::failed(const Cgroup& cgroup, std::string_view file, std::string_view why) {
  const fs::path path = path_of(cgroup, file);
  if (access(path.parent_path().c_str(), F_OK) != 0) return;
  failures_.Add({{"file", std::string{file}}}).Increment();
  if (failing_.exchange(true)) return;
  auto note = fmt::format("{} of {}: {}", file, quote(cgroup.name.native()), why);
  if (!readiness_.notes().contains(component)) spdlog::warn("{}", note);
  readiness_.degraded(component, std::move(note));
}

void CgroupFiles::drifted(std::string_view setting) {
  drifts_.Add({{"setting", std::string{setting}}}).Increment();
}

void CgroupFiles::forgive() {
  failing_ = false;
  review();
}

bool CgroupFiles::review() {
  if (failing_.exchange(false)) return false;
  readiness_.recovered(component);
  return true;
}

}  // namespace qrmd
