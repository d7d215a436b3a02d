#include "reactors/reports/node_reporter.h"

#include <nlohmann/json.hpp>

#include "metrics/families.h"

namespace qrmd {

// A scheduler reads allocatable, which the kubelet rewrites from capacity.
Call capacity_patch(const std::string& node, const Json& amounts) {
  Json patch;
  patch["status"] = {{"capacity", amounts}, {"allocatable", amounts}};
  return {"node-status", Verb::patch, api_path("/api/v1/nodes/{}/status", node), to_body(patch)};
}

NodeReporter::NodeReporter(Client& client, const Dispatcher& dispatcher, const PodWatch& pods,
                           const NodeWatch& node, const KubernetesSettings& settings,
                           prometheus::Registry& registry)
    : dispatcher_(dispatcher),
      pods_(pods),
      node_(node),
      namings_(settings.reclaimed_names),
      advertised_(
          gauge_family(registry, "qrmd_kubernetes_advertised",
                       "The lent capacity that the node's object shows, in the resource's unit.")),
      pace_(client, settings.report_interval, [this] { review(); }) {
  // After a reload, names that are no longer listed would keep their last figures.
  for (const LentName& lent : lent_names) {
    advertised_.Remove(&advertised_.Add({{"resource", std::string{lent.name}}}));
  }
}

void NodeReporter::review() {
  const auto& node = node_.node();
  // Without the pods' requests the floor is unknown.
  if (!node || !pods_.trouble().empty()) return;
  const auto offered = offers(*dispatcher_.snapshot(), pods_.lent(), namings_);
  const LentAmounts shown = read_lent(node->allocatable);
  Json amounts;
  for (const Offer& offer : offered) {
    const std::string name{lent_names[offer.name].name};
    amounts[name] = std::to_string(offer.amount);
    advertised_.Add({{"resource", name}}).Set(static_cast<double>(shown[offer.name]));
  }
  if (!pace_.due(std::max(urgency(offered, node->capacity), urgency(offered, node->allocatable)))) {
    return;
  }
  pace_.send(capacity_patch(node->name, amounts),
             [this](const Reply& reply) { failures_.note("report lent capacity", reply); });
}

}  // namespace qrmd
