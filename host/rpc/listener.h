#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <thread>

#include "state/descriptor.h"

namespace qrmd::rpc {

// Accepts connections on a unix socket, on its own thread. It makes the socket and its folder
// again whenever they are deleted, and removes the socket when destroyed.
class Listener {
 public:
  Listener(std::filesystem::path path, std::function<void(Descriptor)> accepted)
      : path_(std::move(path)), accepted_(std::move(accepted)) {}
  ~Listener() { stop(); }

  std::expected<void, std::string> start();
  void stop();

  // Replaces the socket file after the delay. Thread-safe.
  void renew(std::chrono::milliseconds delay);

 private:
  void serve();
  void accept_one();
  std::expected<void, std::string> open();
  void close();
  bool in_place() const;

  std::filesystem::path path_;
  std::function<void(Descriptor)> accepted_;
  Descriptor socket_;
  std::pair<dev_t, ino_t> file_;  // Tells our socket from another at the same path.
  Descriptor deletions_;
  Descriptor renewal_;
  Descriptor stopping_;
  std::thread thread_;
};

}  // namespace qrmd::rpc
