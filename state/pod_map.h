#pragma once

#include <functional>
#include <memory>

#include "state/pod.h"

namespace qrmd {

// Pods in order of UID. A copy is O(1) and a change O(log n), since copies share their structure.
// An unchanged pod keeps its address in all of them.
class PodMap {
 public:
  const Pod* find(const PodUid& uid) const;
  std::size_t size() const { return size_; }
  void for_each(const std::function<void(const Pod&)>& visit) const;

  void put(Pod pod);
  void erase(const PodUid& uid);

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
  std::size_t size_ = 0;
};

}  // namespace qrmd
