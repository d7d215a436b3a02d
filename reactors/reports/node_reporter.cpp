#include "reactors/reports/node_reporter.h"

#include <nlohmann/json.hpp>

namespace qrmd {

NodeReporter::NodeReporter(Client& client, const Dispatcher& dispatcher, const PodWatch& pods,
                           const NodeWatch& node, const KubernetesSettings& settings,
                           prometheus::Registry& registry)
    : dispatcher_(dispatcher),
      pods_(pods),
      node_(node),
      namings_(settings.reclaimed_names),
      advertised_(
          prometheus::BuildGauge()
              .Name("qrmd_kubernetes_advertised")
              .Help("The lent capacity that the node's object shows, in the resource's unit.")
              .Register(registry)),
      pace_(client, settings.report_interval, [this] { review(); }) {}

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
  // A scheduler reads allocatable, which the kubelet rewrites from capacity.
  Json patch;
  patch["status"] = {{"capacity", amounts}, {"allocatable", amounts}};
  pace_.send(
      {"node-status", Verb::patch, api_path("/api/v1/nodes/{}/status", node->name), to_body(patch)},
      [this](const Reply& reply) { failures_.note("report lent capacity", reply); });
}

}  // namespace qrmd
