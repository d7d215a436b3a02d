#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "reactors/pace.h"

namespace qrmd {

// The one thread that talks to the API server. It sleeps until a transfer moves or an alarm is
// due, and all that it calls must be quick. What lives on it needs no locks.
class Loop {
 public:
  // Calls a function on the loop's thread. Destroy it there, or while the loop is stopped.
  class Alarm {
   public:
    Alarm(Loop& loop, std::function<void()> ring);
    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;
    ~Alarm();

    // Rings once, at the earliest time set since it last rang. Thread-safe.
    void set(Instant when = {});

   private:
    friend Loop;
    Loop& loop_;
    std::function<void()> ring_;
    Instant due_ = Instant::max();
  };

  using Transfer = void*;  // A libcurl easy handle.

  // Throws if libcurl is not installed.
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  void start();
  // Returns at once, whatever is in flight. Nothing is called after it.
  void stop();

  // Runs the task on the loop's thread. Thread-safe.
  void post(std::function<void()> task);

  // `done` gets libcurl's result, unless the transfer is removed first. For the loop's thread.
  void add(Transfer transfer, std::function<void(int)> done);
  void remove(Transfer transfer);

 private:
  void run(const std::stop_token& stop);
  void finish_transfers();
  void ring_alarms();
  Milliseconds time_to_next_alarm();
  void run_tasks();

  void* multi_;
  std::map<Transfer, std::function<void(int)>> transfers_;

  std::mutex mutex_;
  std::vector<Alarm*> alarms_;
  std::vector<std::function<void()>> tasks_;

  Alarm tasks_waiting_{*this, [this] { run_tasks(); }};
  std::jthread thread_;
};

}  // namespace qrmd
