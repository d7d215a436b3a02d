#include "host/demo/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>

#include "state/descriptor.h"

namespace qrmd {

ChildProcess::ChildProcess(std::vector<std::string> command, std::filesystem::path log)
    : log_(std::move(log)) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](auto& word) { return word.data(); });
  const Descriptor input{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  const Descriptor output{open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
  id_ = input && output ? fork() : -1;
  if (id_ < 0) throw std::runtime_error(system_failure("cannot start {}", command[0]).error());
  if (id_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(input.get(), STDIN_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
  execvp(arguments[0], arguments.data());
  _exit(127);
}

ChildProcess::~ChildProcess() { stop(SIGKILL); }

bool ChildProcess::running() {
  reap(WNOHANG);
  return !status_;
}

int ChildProcess::wait() {
  while (!status_) reap(0);
  return *status_;
}

int ChildProcess::stop(int signal) {
  if (running()) kill(id_, signal);
  return wait();
}

std::string ChildProcess::output() const {
  return (std::ostringstream{} << std::ifstream{log_}.rdbuf()).str();
}

void ChildProcess::reap(int options) {
  if (status_) return;
  int status = 0;
  const pid_t ended = waitpid(id_, &status, options);
  // Where SIGCHLD is ignored, the kernel discards the status.
  if (ended == id_ || (ended < 0 && errno == ECHILD)) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
}

}  // namespace qrmd
