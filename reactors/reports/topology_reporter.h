#pragma once

#include <string>

#include "reactors/kubernetes/node_watch.h"
#include "reactors/kubernetes_settings.h"
#include "reactors/reports/report_pace.h"
#include "state/dispatcher.h"

namespace qrmd {

// Where the node's NodeResourceTopology is.
std::string topology_path(const std::string& node);

// Publishes that object, with a zone for each NUMA node, where the cluster has its CRD and no other
// agent writes it.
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
