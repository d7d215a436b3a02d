#pragma once

#include <map>
#include <mutex>

#include "state/intent.h"

namespace qrmd::nri {

// The runtime's id of each container, by name, for those who look for its cgroup. Thread-safe.
class ContainerIds {
 public:
  StringMap of(const PodUid& pod) const {
    const std::scoped_lock lock{mutex_};
    const auto found = ids_.find(pod);
    return found == ids_.end() ? StringMap{} : found->second;
  }
  void set(const PodUid& pod, const std::string& name, const std::string& id) {
    const std::scoped_lock lock{mutex_};
    ids_[pod][name] = id;
  }
  void forget(const PodUid& pod) {
    const std::scoped_lock lock{mutex_};
    ids_.erase(pod);
  }

 private:
  mutable std::mutex mutex_;
  std::map<PodUid, StringMap> ids_;
};

}  // namespace qrmd::nri
