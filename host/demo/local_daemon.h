#pragma once

#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "host/demo/child_process.h"
#include "host/http/server.h"
#include "host/scratch_folder.h"

namespace qrmd {

// A loopback address that nothing listens on. It stays bound for as long as this process lives, so
// that only a server that is told of it can take it.
HostPort free_address();

// Absent where nothing answers.
std::optional<Page> fetch(const HostPort& address, const std::string& path);

// `qrmd run` as a child process, on a free port and with all its files in a folder of its own.
class LocalDaemon {
 public:
  explicit LocalDaemon(std::filesystem::path program) : program_(std::move(program)) {}

  // Returns once it is ready, or with its log. A later start kills it and keeps its state.
  std::expected<void, std::string> start(const std::vector<std::string>& flags);
  std::vector<std::string> command(const std::vector<std::string>& flags) const;
  ChildProcess& process() { return *process_; }

  const std::filesystem::path& folder() const { return folder_.path(); }
  std::filesystem::path state_dir() const { return folder() / "state"; }
  std::filesystem::path plugin_dir() const { return folder() / "plugins"; }
  const HostPort& address() const { return address_; }

 private:
  std::filesystem::path program_;
  ScratchFolder folder_;
  HostPort address_ = free_address();
  std::optional<ChildProcess> process_;
};

}  // namespace qrmd
