#pragma once

#include <map>

#include "reactors/kubernetes/loop.h"
#include "state/intent.h"

namespace qrmd {

// The pods that a reactor must look at again, and when. For the loop's thread.
class Agenda {
 public:
  Agenda(Loop& loop, std::function<void(const PodUid&)> review);

  // The earliest time put for a pod stands.
  void put(const PodUid& uid, Instant when = {});

 private:
  void review_due();

  std::function<void(const PodUid&)> review_;
  std::map<PodUid, Instant> due_;
  Loop::Alarm alarm_;
};

}  // namespace qrmd
