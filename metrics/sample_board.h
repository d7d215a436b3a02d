#pragma once

#include <chrono>
#include <memory>
#include <mutex>

#include "metrics/pod_cgroups.h"
#include "state/sample.h"

namespace qrmd {

// The built-in advisor's latest sample, so that nobody else reads the same files. Thread-safe.
class SampleBoard {
 public:
  struct Posting {
    std::chrono::steady_clock::time_point at;
    Sample sample;
    std::map<PodUid, Cgroup> cgroups;  // Of the reclaimed pods.
  };

  void post(Posting posting) {
    auto fresh = std::make_shared<const Posting>(std::move(posting));
    const std::scoped_lock lock{mutex_};
    latest_.swap(fresh);
  }
  // Null if nothing is that recent.
  std::shared_ptr<const Posting> since(std::chrono::steady_clock::time_point oldest) const {
    const std::scoped_lock lock{mutex_};
    return latest_ && latest_->at >= oldest ? latest_ : nullptr;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Posting> latest_;
};

}  // namespace qrmd
