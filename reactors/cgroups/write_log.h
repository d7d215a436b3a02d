#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "state/descriptor.h"
#include "state/intent.h"

namespace qrmd {

// Knows the pods in whose cgroups nobody has written, so that a repair need not read them back.
// The kernel queues the writes until they are asked for, so none wakes a thread. For one thread.
class WriteLog {
 public:
  WriteLog();

  // From now on, and in place of the pod's earlier folders.
  void watch(const PodUid& uid, const std::vector<std::filesystem::path>& folders);
  void forget(const PodUid& uid);

  void catch_up();
  // Between the pod's `watch` and the last `catch_up`. False where that cannot be known.
  bool untouched(const PodUid& uid) const;

 private:
  struct Watches {
    std::vector<int> ids;
    bool touched = false;
  };

  Descriptor inotify_;
  std::map<PodUid, Watches> pods_;
};

}  // namespace qrmd
