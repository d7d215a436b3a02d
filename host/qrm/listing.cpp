#include "host/qrm/listing.h"

#include "host/qrm/allocations.h"
#include "host/qrm/plugin.pb.h"
#include "state/placement.h"

namespace qrmd::qrm {

void Listing::write(SnapshotPtr snapshot, ThrottlesPtr throttles,
                    wire::EncodedNodeAllocations& node) {
  auto known = std::exchange(entries_, {});
  if (throttles != throttles_ || moves_bystanders(*snapshot_, *snapshot)) known.clear();
  const SnapshotPtr earlier = std::exchange(snapshot_, std::move(snapshot));
  throttles_ = std::move(throttles);

  AllocationWriter writer{*snapshot_, throttles_, resource_};
  wire::NodeAllocations::Pod listed;
  entries_.reserve(snapshot_->pods().size());
  snapshot_->pods().for_each([&](const Pod& pod) {
    const auto [entry, reused, nothing] = entries_.insert(known.extract(&pod));
    std::string& bytes = reused ? entry->second : entries_[&pod];
    if (!reused) {
      listed.Clear();
      writer.write_running(pod, listed);
      listed.SerializeToString(&bytes);
    }
    if (!bytes.empty()) node.add_by_uid(bytes);
  });
}

}  // namespace qrmd::qrm
