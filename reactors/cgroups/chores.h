#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace qrmd {

// A thread for work that may block for seconds. Thread-safe.
class Chores {
 public:
  // Does one step. If it returns true, it takes another after all else that waits.
  using Chore = std::function<bool()>;

  // Replaces a chore of the same name that still waits.
  void post(const std::string& name, Chore chore);
  std::size_t waiting() const;
  // Waits for the step in hand. No other is taken after it.
  void stop();

 private:
  void run(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any posted_;
  std::map<std::string, Chore> chores_;
  std::deque<std::string> order_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace qrmd
