#include "reactors/reports/topology_reporter.h"

#include <nlohmann/json.hpp>
#include <span>

#include "state/headroom.h"
#include "state/placement.h"

namespace qrmd {
namespace {

std::string zone_name(NumaId id) { return fmt::format("node-{}", id); }

Json resource(std::string_view name, std::int64_t capacity, std::int64_t allocatable,
              std::int64_t available, std::string_view suffix = {}) {
  const auto quantity = [&](std::int64_t amount) {
    return fmt::format("{}{}", std::max<std::int64_t>(amount, 0), suffix);
  };
  return {{"name", name},
          {"capacity", quantity(capacity)},
          {"allocatable", quantity(allocatable)},
          {"available", quantity(available)}};
}

Json own_resources(const Snapshot& snapshot, const NumaNode& node) {
  const NodeTally& tally = snapshot.tally(node.id);
  const auto among = [&](const CpuSet& cpus) { return whole_cpus(cpus.overlap(node.cpus)); };
  const MilliCpu free = among(free_cpus(snapshot)) - tally.shared.requested;
  Json resources = Json::array();
  resources.push_back(resource("cpu", among(node.cpus).value,
                               among(snapshot.machine().usable).value,
                               tally.cpu_exclusive > 0 ? 0 : free.value, "m"));
  Pages allocatable = snapshot.machine().allocatable(node.id);
  Pages available = free_memory(snapshot, node.id);
  for (const auto& [size, amount] : node.memory) {
    resources.push_back(
        resource(size == ordinary_pages ? "memory" : fmt::format("hugepages-{}", size),
                 amount.value, allocatable[size].value, available[size].value));
  }
  return resources;
}

Json costs(const Topology& topology, const NumaNode& from) {
  Json costs = Json::array();
  for (const NumaNode& to : topology.nodes()) {
    costs.push_back({{"name", zone_name(to.id)}, {"value", topology.distance(from.id, to.id)}});
  }
  return costs;
}

Json zones(const Snapshot& snapshot, std::span<const Naming> namings) {
  auto lent_cpu = cpu_headroom(snapshot);
  auto lent_memory = memory_headroom(snapshot);
  Json zones = Json::array();
  for (const NumaNode& node : snapshot.topology().nodes()) {
    Json resources = own_resources(snapshot, node);
    const NodeTally& tally = snapshot.tally(node.id);
    for (const LentName& lent : lent_names) {
      if (std::ranges::count(namings, lent.naming) == 0) continue;
      const bool cpu = lent.resource == Resource::cpu;
      const auto held = cpu ? tally.reclaimed_cpu.value : tally.reclaimed_memory.value;
      const auto amount =
          std::max(held, cpu ? lent_cpu[node.id].value : lent_memory[node.id].value);
      resources.push_back(resource(lent.name, amount, amount, amount - held));
    }
    zones.push_back({{"name", zone_name(node.id)},
                     {"type", "Node"},
                     {"costs", costs(snapshot.topology(), node)},
                     {"resources", std::move(resources)}});
  }
  return zones;
}

std::size_t hash_of_grants(const Snapshot& snapshot, const WatchedNode& node) {
  std::string figures = node.uid;
  for (const NumaNode& zone : snapshot.topology().nodes()) {
    const NodeTally& tally = snapshot.tally(zone.id);
    figures += fmt::format("{} {} {};", to_body(own_resources(snapshot, zone)),
                           tally.reclaimed_cpu.value, tally.reclaimed_memory.value);
  }
  return std::hash<std::string>{}(figures);
}

// Headroom is measured and never still, so only a change of a tenth counts.
template <class Unit>
bool alike(const ByNode<Unit>& a, const ByNode<Unit>& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    return std::abs((one.second - other.second).value) * 10 <= one.second.value;
  });
}

Json topology_object(const Snapshot& snapshot, const WatchedNode& node,
                     std::span<const Naming> namings) {
  const Settings& settings = snapshot.settings();
  Json object = {{"apiVersion", "topology.node.k8s.io/v1alpha2"}, {"kind", "NodeResourceTopology"}};
  object["metadata"]["name"] = node.name;
  object["metadata"]["ownerReferences"][0] = owner_reference(node);
  object["attributes"] = {
      {{"name", "topologyManagerPolicy"}, {"value", to_string(settings.topology_policy)}},
      {{"name", "topologyManagerScope"}, {"value", to_string(settings.topology_scope)}}};
  object["zones"] = zones(snapshot, namings);
  return object;
}

}  // namespace

std::string topology_path(const std::string& node) {
  return api_path("/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies/{}", node);
}

TopologyReporter::TopologyReporter(Client& client, const Dispatcher& dispatcher,
                                   const NodeWatch& node, const KubernetesSettings& settings)
    : dispatcher_(dispatcher),
      node_(node),
      namings_(settings.reclaimed_names),
      pace_(client, settings.report_interval, [this] { review(); }) {}

void TopologyReporter::review() {
  const auto& node = node_.node();
  if (!node) return;
  const auto snapshot = dispatcher_.snapshot();
  const Gist gist{hash_of_grants(*snapshot, *node), cpu_headroom(*snapshot),
                  memory_headroom(*snapshot)};
  const bool same = gist.grants == written_.grants &&
                    alike(gist.cpu_headroom, written_.cpu_headroom) &&
                    alike(gist.memory_headroom, written_.memory_headroom);
  // An object that has not changed is written too, now and then. That restores it if it was
  // deleted, and finds a CRD that was installed since.
  if (!pace_.due(same || !wanted_ ? Urgency::slight : Urgency::routine)) return;
  const auto path = topology_path(node->name) + "?fieldManager=qrmd";
  pace_.send({"topology", Verb::apply, path, to_body(topology_object(*snapshot, *node, namings_))},
             [this, gist](const Reply& reply) {
               if (reply.status != 404) failures_.note("report the NodeResourceTopology", reply);
               if (reply.transient()) return;
               wanted_ = reply.ok();
               written_ = gist;
             });
}

}  // namespace qrmd
