#pragma once

#include <prometheus/gauge.h>

#include "reactors/kubernetes/node_watch.h"
#include "reactors/kubernetes/pod_watch.h"
#include "reactors/kubernetes_settings.h"
#include "reactors/reports/report_pace.h"
#include "state/dispatcher.h"

namespace qrmd {

// Sets extended resources of the node, and removes those whose amount is null.
Call capacity_patch(const std::string& node, const Json& amounts);

// Publishes the capacity lent to reclaimed pods as extended resources of the node.
class NodeReporter {
 public:
  NodeReporter(Client& client, const Dispatcher& dispatcher, const PodWatch& pods,
               const NodeWatch& node, const KubernetesSettings& settings,
               prometheus::Registry& registry);

  void review_soon() { pace_.review_soon(); }

 private:
  void review();

  const Dispatcher& dispatcher_;
  const PodWatch& pods_;
  const NodeWatch& node_;
  std::vector<Naming> namings_;
  prometheus::Family<prometheus::Gauge>& advertised_;
  FailureLog failures_;
  ReportPace pace_;
};

}  // namespace qrmd
