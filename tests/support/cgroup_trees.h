#pragma once

#include <signal.h>  // NOLINT(modernize-deprecated-headers): kill is POSIX.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "host/scratch_folder.h"

namespace qrmd {

// Makes the folders on the way, too.
inline void put_file(const std::filesystem::path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream{path} << text;
}

// A cgroup root of the test's own, in the real kernel. It goes with its owner, processes and all.
class KernelCgroups {
 public:
  enum class Version : std::uint8_t { v1, v2 };

  explicit KernelCgroups(Version version, std::initializer_list<const char*> v1_controllers = {
                                              "cpuacct", "memory", "pids"}) {
    namespace fs = std::filesystem;
    const fs::path host = "/sys/fs/cgroup";
    const fs::path name = links_.path().filename();
    if (version == Version::v2) {
      root_ = (fs::exists(host / "unified") ? host / "unified" : host) / name;
      usable_ = fs::exists(root_.parent_path() / "cgroup.controllers") && make(root_);
      return;
    }
    root_ = links_.path();
    for (const char* controller : v1_controllers) {
      usable_ = fs::exists(host / controller / "tasks") && make(host / controller / name);
      if (!usable_) return;
      fs::create_directory_symlink(made_.back(), root_ / controller);
    }
  }
  KernelCgroups(const KernelCgroups&) = delete;
  KernelCgroups& operator=(const KernelCgroups&) = delete;
  ~KernelCgroups() {
    end_processes();
    remove("");
  }

  // False where this version is not mounted, or may not be written.
  bool usable() const { return usable_; }
  const std::filesystem::path& root() const { return root_; }

  // Starts a process in the cgroup. Returns once it has done the work, after which it sleeps.
  void run(const std::string& cgroup, const std::function<void()>& work = [] {}) {
    for (const auto& top : made_) std::filesystem::create_directories(top / cgroup);
    const pid_t child = fork();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (const auto& top : made_) std::ofstream{top / cgroup / "cgroup.procs"} << getpid();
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

  void remove(const std::string& cgroup) {
    for (const auto& top : made_) remove_tree(top / cgroup);
  }

 private:
  bool make(const std::filesystem::path& folder) {
    std::error_code error;
    if (!std::filesystem::create_directory(folder, error)) return false;
    made_.push_back(folder);
    return true;
  }

  static void remove_tree(const std::filesystem::path& folder) {
    std::error_code ignored;
    for (const auto& child : std::filesystem::directory_iterator{folder, ignored}) {
      if (child.is_directory(ignored)) remove_tree(child.path());
    }
    rmdir(folder.c_str());
  }

  ScratchFolder links_;
  std::filesystem::path root_;
  std::vector<std::filesystem::path> made_;
  std::vector<pid_t> processes_;
  bool usable_ = false;
};

}  // namespace qrmd
