#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace qrmd {

// A running program, which is killed if its owner, or the thread that started it, goes first.
class ChildProcess {
 public:
  // It reads nothing, and all that it writes is added to `log`. One that cannot be run ends with
  // status 127.
  ChildProcess(std::vector<std::string> command, std::filesystem::path log);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t id() const { return id_; }
  bool running();
  // These wait for its end, and return its status as a shell would.
  int wait();
  int stop(int signal);

  std::string output() const;

 private:
  void reap(int options);

  std::filesystem::path log_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace qrmd
