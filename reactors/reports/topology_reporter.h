#pragma once

#include <span>

#include "reactors/kubernetes/node_watch.h"
#include "reactors/kubernetes_settings.h"
#include "reactors/reports/report_pace.h"
#include "state/dispatcher.h"

namespace qrmd {

// The node's NodeResourceTopology: a zone for each NUMA node, with lent capacity under the names.
Json topology_object(const Snapshot& snapshot, const WatchedNode& node,
                     std::span<const Naming> namings);

// Publishes that object where the cluster has its CRD and no other agent writes it.
class TopologyReporter {
 public:
  TopologyReporter(Client& client, const Dispatcher& dispatcher, const NodeWatch& node,
                   const KubernetesSettings& settings);

  void review_soon() { pace_.review_soon(); }

 private:
  // Enough of an object to tell whether another is worth writing.
  struct Gist {
    std::size_t grants = 0;  // A hash.
    ByNode<MilliCpu> cpu_headroom;
    ByNode<Bytes> memory_headroom;
  };

  void review();

  const Dispatcher& dispatcher_;
  const NodeWatch& node_;
  std::vector<Naming> namings_;
  Gist written_;
  bool wanted_ = true;  // Whether the cluster took the last object.
  FailureLog failures_;
  ReportPace pace_;
};

}  // namespace qrmd
