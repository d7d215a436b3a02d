#include "reactors/cgroups/files.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "metrics/families.h"
#include "state/descriptor.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;

constexpr auto component = "cgroup-writes";

}  // namespace

CgroupFiles::CgroupFiles(bool dry_run, prometheus::Registry& registry, Readiness& readiness)
    : dry_run_(dry_run),
      readiness_(readiness),
      writes_(dry_run ? counter_family(registry, "qrmd_cgroup_writes_withheld_total",
                                       "Writes to cgroup files that a dry run left out.")
                      : counter_family(registry, "qrmd_cgroup_writes_total",
                                       "Writes to cgroup files.")),
      failures_(counter_family(registry, "qrmd_cgroup_failures_total",
                               "Times that a cgroup file could not be given its value.")),
      drifts_(counter_family(registry, "qrmd_cgroup_drift_total",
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
