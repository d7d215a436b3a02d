#pragma once

#include <gmock/gmock.h>

#include "metrics/kernel_file.h"
#include "reactors/cgroups/files.h"
#include "tests/support/cgroup_trees.h"
#include "tests/support/eventually.h"

namespace qrmd {

// The test's own root in the real kernel, with the controllers of whichever version has them, and
// the ways in which a kubelet and a runtime treat it.
class RuntimeTree : public KernelCgroups {
 public:
  const bool v2 = unified();

  RuntimeTree()
      : KernelCgroups(unified() ? Version::v2 : Version::v1, {"cpu", "cpuset", "memory"}) {
    if (usable() && !v2) inherit_cpuset({});
  }

  // Makes the cgroups on the way, too.
  void make(const std::filesystem::path& name) const {
    std::filesystem::path above;
    for (const auto& part : name) {
      if (v2) std::ofstream{root() / above / "cgroup.subtree_control"} << "+cpu +cpuset +memory";
      above /= part;
      bool made = false;
      for (const auto* controller : {"cpu", "cpuset", "memory"}) {
        made |= create_directory(at(above).folder(controller));
      }
      if (made && !v2) inherit_cpuset(above);
    }
  }

  Cgroup at(const std::string& name) const { return {root(), name, v2}; }
  std::string read(const std::string& name, std::string_view file) const {
    return std::string{trim(read_kernel_file(path_of(at(name), file)).value_or("absent"))};
  }
  // Whether the kernel took it.
  bool write(const std::string& name, std::string_view file, const auto& value) const {
    return static_cast<bool>(std::ofstream{path_of(at(name), file)} << value << std::flush);
  }

  std::string cpus(const std::string& name) const {
    return read(name, v2 ? "cpuset.cpus.effective" : "cpuset.effective_cpus");
  }
  std::string mems(const std::string& name) const {
    return read(name, v2 ? "cpuset.mems.effective" : "cpuset.effective_mems");
  }
  // As v2 shows it: "50000 100000", or "max 100000".
  std::string quota(const std::string& name) const {
    if (v2) return read(name, "cpu.max");
    const auto text = read(name, "cpu.cfs_quota_us");
    return (text == "-1" ? "max" : text) + " " + read(name, "cpu.cfs_period_us");
  }
  // -1 is none.
  bool set_quota(const std::string& name, int microseconds) const {
    if (!v2) return write(name, "cpu.cfs_quota_us", microseconds);
    return write(name, "cpu.max", microseconds < 0 ? "max" : std::to_string(microseconds));
  }

  const char* const weight = v2 ? "cpu.weight" : "cpu.shares";
  const char* const burst = v2 ? "cpu.max.burst" : "cpu.cfs_burst_us";
  const char* const memory_max = v2 ? "memory.max" : "memory.limit_in_bytes";

 private:
  static bool unified() { return std::filesystem::exists("/sys/fs/cgroup/cgroup.controllers"); }

  void inherit_cpuset(const std::string& name) const {
    for (const auto* file : {"cpuset.cpus", "cpuset.mems"}) {
      write(name, file, read_kernel_file(at(name).folder("cpuset") / ".." / file).value());
    }
  }
};

}  // namespace qrmd

// Shows the last value if it never comes to be the one expected.
#define EXPECT_BECOMES(actual, expected) \
  EXPECT_TRUE(qrmd::eventually([&] { return (actual) == (expected); })) << "It is " << (actual)
