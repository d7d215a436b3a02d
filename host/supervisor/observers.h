#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "state/dispatcher.h"

namespace qrmd {

// Tells every observer. Thread-safe.
class Observers {
 public:
  void add(Observer& observer);
  void remove(Observer& observer);
  void tell(const std::function<void(Observer&)>& news);
  // Also logs it.
  void refused(const PodIntent& pod, const Refusal& refusal);

 private:
  std::mutex mutex_;
  std::vector<Observer*> observers_;
};

// Runs another component's callback, whose fault must not end the caller.
void call_out(const std::function<void()>& callback);

}  // namespace qrmd
