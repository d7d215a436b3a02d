#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "metrics/cgroup_files.h"
#include "metrics/kernel_file.h"
#include "state/descriptor.h"
#include "tests/support/eventually.h"
#include "tests/support/files.h"

namespace qrmd {

// A cgroup root of the test's own in the real kernel, with the ways in which a kubelet and a
// runtime treat it. Names are such as "kubepods/burstable". It goes, with every process in it and
// with `scratch`, when it is destroyed or its process dies in any way.
class KernelCgroups {
 public:
  enum class Version : std::uint8_t { v1, v2 };
  static constexpr auto mount = "/sys/fs/cgroup";

  // The one that has the controllers.
  static Version native() {
    return exists(std::filesystem::path{mount} / "cgroup.controllers") ? Version::v2 : Version::v1;
  }

  explicit KernelCgroups(Version version = native(), const std::filesystem::path& scratch = {})
      : v2(version == Version::v2) {
    const std::filesystem::path host = mount;
    if (v2) {
      root_ = (native() == Version::v2 ? host : host / "unified") / top();
      tops_ = {root_};
    } else if (exists(host / "memory/tasks")) {
      for (const auto* hierarchy : {"cpu", "cpuacct", "cpuset", "memory", "pids", "unified"}) {
        if (!exists(host / hierarchy)) continue;
        tops_.push_back(host / hierarchy / top());
        create_directory_symlink(tops_.back(), root_ / hierarchy);
      }
    }
    const auto writable = [](const std::filesystem::path& folder) {
      return access((folder.parent_path() / "cgroup.procs").c_str(), W_OK) == 0;
    };
    if (!std::ranges::all_of(tops_, writable)) tops_.clear();
    if (!usable()) return;
    start_sweeper(scratch);
    make_one({});
  }
  KernelCgroups(const KernelCgroups&) = delete;
  KernelCgroups& operator=(const KernelCgroups&) = delete;
  ~KernelCgroups() {
    end_processes();
    lifeline_ = {};
    if (sweeper_ > 0) waitpid(sweeper_, nullptr, 0);
  }

  // False where this version is not mounted, or may not be written.
  bool usable() const { return !tops_.empty(); }
  // For `--cgroup-root`.
  const std::filesystem::path& root() const { return root_; }
  // The root's name in the machine's hierarchies.
  std::filesystem::path top() const { return links_.path().filename(); }
  Cgroup at(const std::string& name) const { return {root_, name, v2}; }

  // Makes the cgroups on the way, too.
  void make(const std::filesystem::path& name) const {
    std::filesystem::path above;
    for (const auto& part : name) {
      if (v2) accepts(above, "cgroup.subtree_control", "+cpu +cpuset +memory");
      make_one(above /= part);
    }
  }
  // Kills all that runs in it.
  void remove(const std::string& name) const {
    for (const auto& folder : tops_) std::ignore = eventually([&] { return sweep(folder / name); });
  }

  std::string read(const std::string& name, std::string_view file) const {
    return std::string{trim(read_kernel_file(path_of(at(name), file)).value_or("absent"))};
  }
  // Writes it, and says whether the kernel took it.
  bool accepts(const std::string& name, std::string_view file, const auto& value) const {
    return static_cast<bool>(std::ofstream{path_of(at(name), file)} << value << std::flush);
  }
  void write(const std::string& name, std::string_view file, const auto& value) const {
    if (accepts(name, file, value)) return;
    throw std::runtime_error(system_failure("cannot write {} to {}/{}", value, name, file).error());
  }

  std::string cpus(const std::string& name) const {
    return read(name, v2 ? "cpuset.cpus.effective" : "cpuset.effective_cpus");
  }
  std::string mems(const std::string& name) const {
    return read(name, v2 ? "cpuset.mems.effective" : "cpuset.effective_mems");
  }
  // As v2 shows it: "50000 100000", or "max 100000".
  std::string quota(const std::string& name) const {
    const auto text = read(name, quota_file);
    return v2 ? text : (text == "-1" ? "max" : text) + " " + read(name, "cpu.cfs_period_us");
  }
  // -1 is none.
  void set_quota(const std::string& name, std::int64_t microseconds) const {
    write(name, quota_file, v2 && microseconds < 0 ? "max" : std::to_string(microseconds));
  }

  // Starts a process in the cgroup. Returns once it has done the work, after which it sleeps.
  void run(const std::string& name, const std::function<void()>& work = [] {}) {
    make(name);
    const pid_t child = fork();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (const auto& folder : tops_) std::ofstream{folder / name / "cgroup.procs"} << getpid();
      work();
      raise(SIGSTOP);
      _exit(0);
    }
    if (child < 0) throw std::runtime_error("cannot fork");
    processes_.push_back(child);
    waitpid(child, nullptr, WUNTRACED);
  }
  void end_processes() {
    for (const pid_t process : std::exchange(processes_, {})) {
      kill(process, SIGKILL);
      waitpid(process, nullptr, 0);
    }
  }

  // The command, made to run in the cgroup.
  std::vector<std::string> inside(const std::string& name, std::vector<std::string> command) const {
    std::string script;
    for (const auto& folder : tops_) {
      script += fmt::format("echo $$ >{}/cgroup.procs && ", (folder / name).string());
    }
    command.insert(command.begin(), {"sh", "-c", script + "exec \"$@\"", "sh"});
    return command;
  }

  const bool v2;
  const char* const quota_file = v2 ? "cpu.max" : "cpu.cfs_quota_us";
  const char* const weight = v2 ? "cpu.weight" : "cpu.shares";
  const char* const burst = v2 ? "cpu.max.burst" : "cpu.cfs_burst_us";
  const char* const memory_max = v2 ? "memory.max" : "memory.limit_in_bytes";

 private:
  // On v1 a new cpuset is empty.
  void make_one(const std::string& name) const {
    bool made = false;
    for (const auto& folder : tops_) made |= create_directory(folder / name);
    if (!made || v2) return;
    for (const auto* file : {"cpuset.cpus", "cpuset.mems"}) {
      accepts(name, file, read_kernel_file(at(name).folder("cpuset") / ".." / file).value_or(""));
    }
  }

  // Whether the cgroup is gone.
  static bool sweep(const std::filesystem::path& folder) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator{folder, error}) {
      if (entry.is_directory(error)) sweep(entry);
    }
    std::ifstream processes{folder / "cgroup.procs"};
    for (pid_t process = 0; processes >> process;) {
      if (process > 0) kill(process, SIGKILL);
    }
    return rmdir(folder.c_str()) == 0 || errno == ENOENT;
  }

  // A process in a session of its own waits for the end of a pipe that only this one holds open.
  void start_sweeper(const std::filesystem::path& scratch) {
    std::array<int, 2> ends{};
    sweeper_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
    if (sweeper_ < 0) throw std::runtime_error(system_failure("cannot start a sweeper").error());
    const Descriptor watched{ends[0]};
    lifeline_ = Descriptor{ends[1]};
    if (sweeper_ > 0) return;

    setsid();
    dup2(watched.get(), STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    char nothing = 0;
    std::ignore = ::read(STDIN_FILENO, &nothing, 1);
    remove("");
    std::error_code ignored;
    for (const auto& folder : {links_.path(), scratch}) remove_all(folder, ignored);
    _exit(0);
  }

  ScratchFolder links_;  // On v1 the root, with a link into each hierarchy.
  std::filesystem::path root_ = links_.path();
  std::vector<std::filesystem::path> tops_;
  std::vector<pid_t> processes_;
  Descriptor lifeline_;
  pid_t sweeper_ = 0;
};

}  // namespace qrmd
