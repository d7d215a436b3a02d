#pragma once

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <ranges>
#include <thread>

#include "metrics/kernel_file.h"
#include "metrics/pod_cgroups.h"
#include "state/descriptor.h"

namespace qrmd {

// Real cgroups in the kubelet's layout, on v1 or v2, below a top cgroup of their own. They go, with
// every process in them and with `scratch`, when this is destroyed or its process dies in any way.
class KubeletCgroups {
 public:
  static constexpr auto root = "/sys/fs/cgroup";

  // Empty where they can be made.
  static std::string obstacle() {
    const auto cpu = Cgroup{root, {}, unified()}.folder("cpu");
    return access(cpu.c_str(), W_OK) == 0 ? "" : "cannot make cgroups in " + cpu.string();
  }

  explicit KubeletCgroups(std::filesystem::path scratch = {})
      : top_(fmt::format("qrmd-colocation-{}", getpid())), scratch_(std::move(scratch)) {
    start_sweeper();
    for (const auto* name : {"", "kubepods", "kubepods/burstable", "kubepods/besteffort"}) {
      make(name, true);
    }
    set_shares("kubepods/besteffort", 2);
  }
  KubeletCgroups(const KubeletCgroups&) = delete;
  KubeletCgroups& operator=(const KubeletCgroups&) = delete;
  ~KubeletCgroups() {
    lifeline_ = {};
    waitpid(sweeper_, nullptr, 0);
  }

  // Names are such as "kubepods/burstable".
  Cgroup at(const std::string& name) const { return {root, top_ / name, unified()}; }
  // For the daemon's key `reclaimed.cgroup`.
  std::string reclaimed_cgroup() const { return "/" / top_ / "kubepods/besteffort"; }

  // Returns the pod's name.
  std::string add_pod(const std::string& tier, const std::string& uid, int shares,
                      const std::vector<std::string>& containers = {"main"}) const {
    auto pod = fmt::format("kubepods/{}/pod{}", tier, uid);
    make(pod, true);
    set_shares(pod, shares);
    for (const auto& container : containers) {
      const auto name = fmt::format("{}/{}", pod, container);
      make(name, false);
      set_shares(name, shares);
    }
    return pod;
  }

  // Kills all that runs in it.
  void remove(const std::string& name) const {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    for (const auto& folder : folders(name)) {
      while (!sweep(folder) && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(2ms);
      }
    }
  }

  // The command, made to run in the pod's container.
  std::vector<std::string> inside(const std::string& pod, std::vector<std::string> command) const {
    std::string script;
    for (const auto& folder : folders(pod + "/main")) {
      script += fmt::format("echo $$ >{}/cgroup.procs && ", folder.string());
    }
    command.insert(command.begin(), {"sh", "-c", script + "exec \"$@\"", "sh"});
    return command;
  }

  // A file belongs to the controller that its name starts with.
  std::filesystem::path file(const std::string& name, const std::string& file) const {
    return at(name).folder(file.substr(0, file.find('.'))) / file;
  }
  void write(const std::string& name, const std::string& control, const auto& value) const {
    const auto path = file(name, control);
    if (std::ofstream{path} << value << std::flush) return;
    throw std::runtime_error(system_failure("cannot write {} to {}", value, path.string()).error());
  }

  void set_shares(const std::string& name, int shares) const {
    if (unified()) {
      write(name, "cpu.weight", 1 + (shares - 2) * 9999 / 262142);
    } else {
      write(name, "cpu.shares", shares);
    }
  }
  void set_memory_limit(const std::string& name, Bytes limit) const {
    write(name, unified() ? "memory.max" : "memory.limit_in_bytes", limit.value);
  }
  // Over the default period of 100 ms.
  void set_cpu_limit(const std::string& name, std::optional<MilliCpu> limit) const {
    const std::string none = unified() ? "max" : "-1";
    write(name, quota_file(), limit ? std::to_string(limit->value * 100) : none);
  }
  std::optional<MilliCpu> cpu_limit(const std::string& name) const {
    auto text = read_kernel_file(file(name, quota_file())).value();
    if (!unified()) text += " " + read_kernel_file(file(name, "cpu.cfs_period_us")).value();
    const auto words = split(text, ' ');
    const auto quota = to_number(words.at(0)).value_or(-1);
    if (quota < 0) return std::nullopt;
    return MilliCpu{quota * 1000 / to_number(words.at(1)).value()};
  }
  static std::string quota_file() { return unified() ? "cpu.max" : "cpu.cfs_quota_us"; }

 private:
  static bool unified() {
    return std::filesystem::exists(root + std::string{"/cgroup.controllers"});
  }

  std::vector<std::filesystem::path> folders(const std::string& name) const {
    if (unified()) return {at(name).folder({})};
    std::vector<std::filesystem::path> found;
    for (const auto* hierarchy : {"cpu", "cpuacct", "cpuset", "memory", "unified"}) {
      if (exists(std::filesystem::path{root} / hierarchy))
        found.push_back(at(name).folder(hierarchy));
    }
    return found;
  }

  void make(const std::string& name, bool has_children) const {
    for (const auto& folder : folders(name)) create_directory(folder);
    if (unified()) {
      if (has_children) write(name, "cgroup.subtree_control", "+cpu +cpuset +memory");
      return;
    }
    for (const auto* control : {"cpuset.cpus", "cpuset.mems"}) {
      write(name, control, read_kernel_file(at(name).folder("cpuset") / ".." / control).value());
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
  void start_sweeper() {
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
    std::ignore = read(STDIN_FILENO, &nothing, 1);
    remove("");
    std::error_code ignored;
    if (!scratch_.empty()) std::filesystem::remove_all(scratch_, ignored);
    _exit(0);
  }

  std::filesystem::path top_;
  std::filesystem::path scratch_;
  Descriptor lifeline_;
  pid_t sweeper_ = 0;
};

}  // namespace qrmd
