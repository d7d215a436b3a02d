#pragma once

#include <string>
#include <unordered_map>

#include "state/throttles.h"

namespace qrmd::qrm {

namespace wire {
class EncodedNodeAllocations;
}

// Lists one resource's grants for each reconcile, and encodes only the pods for which something
// has changed since the last. For one thread.
class Listing {
 public:
  explicit Listing(Resource resource) : resource_(resource) {}

  void write(SnapshotPtr snapshot, ThrottlesPtr throttles, wire::EncodedNodeAllocations& node);

 private:
  Resource resource_;
  SnapshotPtr snapshot_;  // Keeps the keys below from being used again.
  ThrottlesPtr throttles_;
  std::unordered_map<const Pod*, std::string> entries_;
};

}  // namespace qrmd::qrm
