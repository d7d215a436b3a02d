#include "reactors/eviction/survey.h"

#include <set>

#include "reactors/eviction/limits.h"
#include "reactors/eviction/shortage.h"
#include "state/parsing.h"
#include "state/placement.h"

namespace qrmd::eviction {
namespace {

// Stalls no further apart than this are one spell.
constexpr Milliseconds stall_gap{2'000};

// The sets of nodes, short of the whole machine, that the memory of protected pods is held to.
std::set<NodeSet> bound_node_sets(const Snapshot& snapshot) {
  std::set<NodeSet> sets;
  snapshot.pods().for_each([&](const Pod& pod) {
    if (pod.rules().qos == QosClass::reclaimed) return;
    for (const MemoryGrant& grant : pod.memory) {
      if (const auto nodes = mems_of(snapshot, pod, grant.owner)) sets.insert(*nodes);
    }
  });
  sets.erase(snapshot.topology().home_nodes());
  return sets;
}

Zone zone_of(Zone::Kind kind, const NodeSet& nodes, const ByNode<NodeMemory>& memory) {
  Zone zone{kind, nodes};
  for (const auto& [id, node] : memory) {
    if (!nodes.contains(id)) continue;
    zone.total += node.total;
    zone.available += node.free + node.reclaimable;
  }
  return zone;
}

std::optional<double> rss_threshold(const Traits& traits) {
  const auto text = traits.enhancements.find("rss_overuse_threshold");
  if (text == traits.enhancements.end()) return std::nullopt;
  const double threshold = parse_number(text->second, 0, 1e9).value_or(0);
  return threshold > 0 ? std::optional{threshold} : std::nullopt;
}

}  // namespace

Survey::Survey(Sources sources, Options options, const Machine& machine)
    : sources_(std::move(sources)), options_(std::move(options)) {
  if (!sources_.cgroup_root.empty()) cgroups_.emplace(sources_.cgroup_root, machine);
}

View Survey::look(const Snapshot& snapshot, Instant now) {
  View view{.at = now};
  snapshot.pods().for_each([&](const Pod& pod) {
    if (pod.rules().qos == QosClass::reclaimed) view.pods.push_back(describe(snapshot, pod));
  });
  if (view.pods.empty()) {
    sampler_.reset();
    cpu_ = {};
    next_measure_ = {};
    return view;
  }
  const bool due = now >= next_measure_;
  if (due && !measure(snapshot, now)) weigh_pods(view);
  if (due) overdrafts_ = read_overdrafts(pod_cgroups_);
  // A sample may be seconds old, and no pod is evicted for memory that it has since freed.
  const bool judged_by_weight =
      !overdrafts_.empty() || std::ranges::count(options_.rules, Rule::rss_overuse) > 0;

  view.zones = read_zones(snapshot, now);
  const auto is_short = [&](const Zone& zone) {
    return zone.available < memory_floor(zone, options_) * (zone.stalling ? 2 : 1);
  };
  if ((due && judged_by_weight) || std::ranges::any_of(view.zones, is_short)) {
    weigh_pods(view);
    // In the other order, a victim that exits between the two readings would count for nothing.
    view.zones = read_zones(snapshot, now);
  }

  auto suppressions = sources_.pressure ? sources_.pressure->suppressions() : Suppressions{};
  for (Candidate& pod : view.pods) {
    if (const auto held = suppressions.extract(pod.uid)) pod.suppression = held.mapped();
    if (const auto use = memory_.find(pod.uid); use != memory_.end()) pod.memory = use->second;
    if (const auto use = cpu_.reclaimed.find(pod.uid); use != cpu_.reclaimed.end()) {
      pod.cpu_use = sum_of(use->second.cpu);
    }
  }
  view.overdrafts = overdrafts_;
  view.busy = cpu_.busy;
  return view;
}

Candidate Survey::describe(const Snapshot& snapshot, const Pod& pod) const {
  const PodIntent& intent = pod.intent;
  Candidate candidate{.uid = intent.uid,
                      .name_space = intent.name_space,
                      .name = intent.name,
                      .priority = intent.traits.priority,
                      .standing = sources_.standing ? sources_.standing(intent) : Standing::running,
                      .node = reclaimed_node(pod),
                      .tolerance = intent.traits.suppression_tolerance,
                      .rss_threshold = rss_threshold(intent.traits)};
  for (const CpuGrant& grant : pod.cpu) {
    candidate.cpu_request += grant.request;
    candidate.cpus |= cpus_of(snapshot, pod, grant.owner).value_or(CpuSet{});
  }
  for (const MemoryGrant& grant : pod.memory) candidate.memory_request += ordinary(grant.request);
  candidate.stranded = !candidate.cpus.empty() && !candidate.cpus.meets(reclaim_cpus(snapshot)) &&
                       lendable_cpus(snapshot).empty();
  return candidate;
}

std::vector<Zone> Survey::read_zones(const Snapshot& snapshot, Instant now) const {
  const Topology& topology = snapshot.topology();
  std::vector<Zone> zones;
  if (!sources_.machine_root.empty()) {
    if (const auto memory = node_memory(sources_.machine_root, topology.node_ids())) {
      zones.push_back(zone_of(Zone::Kind::machine, topology.home_nodes(), *memory));
      for (const NodeSet& nodes : bound_node_sets(snapshot)) {
        zones.push_back(zone_of(Zone::Kind::bound_nodes, nodes, *memory));
      }
    }
  }
  if (const auto limit = tree_ ? read_pods_limit(*tree_) : std::nullopt) {
    zones.emplace_back(*limit).nodes = topology.home_nodes();
  }
  if (sources_.pressure == nullptr) return zones;
  for (const auto& [id, stalls] : sources_.pressure->reclaim_stalls()) {
    if (now - stalls.last >= stall_gap) continue;
    for (Zone& zone : zones) zone.stalling |= zone.nodes.contains(id);
  }
  return zones;
}

// Says whether it found a sample.
bool Survey::measure(const Snapshot& snapshot, Instant now) {
  next_measure_ = now + period;
  if (!cgroups_) return false;
  const auto trees = cgroups_->trees();
  tree_ = trees.empty() ? std::nullopt : std::optional{trees.front()};
  pod_cgroups_.clear();
  // Without the pods' cgroups, what they use would be taken for protected pods' use.
  if (!sources_.machine_root.empty() && tree_) {
    // The advisor's clock drifts against ours.
    const Instant oldest = now - period * 6 / 5;
    if (const auto posted = sources_.samples ? sources_.samples->since(oldest) : nullptr) {
      sampler_.reset();
      keep(posted->sample, posted->cgroups);
      return true;
    }
    if (!sampler_) sampler_.emplace(sources_.machine_root, *cgroups_);
    if (const auto sample = sampler_->take(snapshot, now)) {
      keep(*sample, sampler_->cgroups());
      return true;
    }
  }
  cpu_ = {};
  return false;
}

void Survey::keep(const Sample& sample, const std::map<PodUid, Cgroup>& cgroups) {
  pod_cgroups_ = cgroups;
  memory_.clear();
  for (const auto& [uid, use] : sample.reclaimed) memory_[uid] = use.memory;
  if (sample.busy) cpu_ = sample;
}

void Survey::weigh_pods(const View& view) {
  memory_.clear();
  if (!cgroups_) return;
  for (const Candidate& pod : view.pods) {
    if (!pod_cgroups_.contains(pod.uid)) {
      const auto found = cgroups_->find(pod.uid);
      if (!found) continue;
      pod_cgroups_[pod.uid] = *found;
    }
    memory_[pod.uid] = used_memory(pod_cgroups_[pod.uid]).value_or(ByNode<Bytes>{});
  }
}

}  // namespace qrmd::eviction
