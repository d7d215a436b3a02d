#include "plugins/memory/policy.h"

#include "plugins/figures.h"
#include "plugins/memory/room.h"
#include "plugins/owner.h"
#include "plugins/reclaimed.h"
#include "state/placement.h"

namespace qrmd {
namespace {

Lending<Bytes> lending(const Ask& ask) {
  const MemoryGrant* held = ask.pod.memory_grant(ask.owner);
  return {ask, ordinary(ask.requests.memory),
          held ? std::optional{ordinary(held->request)} : std::nullopt};
}

// An init container has ended by the time that a later one starts, so they are charged once.
void take_over_from_init(Pod& pod, std::string_view owner, ByNode<Pages> taken) {
  for (auto& grant : pod.memory) {
    if (grant.owner == owner || !is_init(pod, grant.owner)) continue;
    for (auto& [node, pages] : grant.charges) {
      for (auto& [page_size, charged] : pages) {
        Bytes& wanted = taken[node][page_size];
        const Bytes moved = std::min(wanted, charged);
        charged -= moved;
        wanted -= moved;
      }
    }
  }
}

Result<NodeSet> tied_nodes(const Policy& policy, const Ask& ask, const MemoryRoom& room,
                           const NodeSet& hinted) {
  // Where the choice is ours, memory goes just where the CPUs are.
  const CpuGrant* cpus = ask.pod.cpu_grant(ask.owner);
  if (!ask.rules().bound() && cpus != nullptr) {
    Supply afresh = room.supply();
    afresh.eligible |= std::exchange(afresh.held, {});
    if (suits(ask, afresh, cpus->nodes)) return cpus->nodes;
    return choose_nodes(policy, ask, room.supply(), hinted | cpus->nodes);
  }
  return choose_nodes(policy, ask, room.supply(), hinted);
}

Result<NodeSet> untied_nodes(const Ask& ask, const NodeSet& hinted) {
  if (ask.qos == QosClass::reclaimed) return lending(ask).nodes(hinted);
  // As with CPUs, only hints and resizes hold a floating pod to what is free.
  if (ask.qos == QosClass::shared && (ask.resize || open_memory_nodes(ask.others).empty())) {
    if (const auto fits = check_floating_memory(ask); !fits) return failure(fits);
  }
  return {};
}

void set_limits(Snapshot& proposal, const std::map<ContainerId, Bytes>& limits) {
  for (const auto& [id, limit] : limits) {
    const Pod* pod = proposal.pods().find(id.pod);
    if (pod == nullptr || pod->container(id.name) == nullptr) continue;
    if (const auto old = pod->memory_limits.find(id.name);
        old != pod->memory_limits.end() && old->second == limit) {
      continue;
    }
    Pod limited = *pod;
    limited.memory_limits[id.name] = limit;
    proposal.put(std::move(limited));
  }
}

void lift_limits(Snapshot& proposal) {
  PodMap{proposal.pods()}.for_each([&](const Pod& pod) {
    if (pod.memory_limits.empty()) return;
    Pod freed = pod;
    freed.memory_limits.clear();
    proposal.put(std::move(freed));
  });
}

// Why the machine can no longer honour the grant, or nothing. `others` holds the pod's grants that
// have passed so far. Charges that no longer fit their nodes are dealt out again.
std::string fault_in(const Snapshot& others, const Pod& pod, MemoryGrant& grant) {
  if (const auto gone = grant.nodes - others.topology().node_ids(); !gone.empty()) {
    return fmt::format("NUMA nodes {} are gone", gone);
  }
  const auto fits = [&](const auto& charge) {
    return others.topology().node_ids().contains(charge.first) &&
           std::ranges::all_of(charge.second, [&](const auto& pages) {
             return pages.second <= free_memory(others, charge.first, pages.first);
           });
  };
  if (std::ranges::all_of(grant.charges, fits)) return "";
  const Pod bare{.intent = pod.intent};
  const Ask ask{others, bare, grant.owner, grant.qos, {.memory = grant.request}};
  const MemoryRoom room{ask};
  if (!room.holds(grant.nodes)) {
    return fmt::format("its request of {} no longer fits nodes {}", ordinary(grant.request),
                       grant.nodes);
  }
  grant.charges = room.charges(grant.nodes);
  return "";
}

}  // namespace

Result<Hints> MemoryPolicy::hints(const Ask& ask) const {
  if (ask.qos == QosClass::reclaimed) return lending(ask).hints();
  if (ask.tied()) return hints_from(ask, MemoryRoom{ask}.supply());
  if (ask.qos == QosClass::shared) {
    if (const auto fits = check_floating_memory(ask); !fits) return failure(fits);
  }
  return {};
}

Costing MemoryPolicy::costing(const Ask& ask) const {
  if (ask.qos == QosClass::reclaimed) return lending(ask).costing();
  return [&ask, room = std::make_shared<MemoryRoom>(ask)](const NodeSet& nodes) {
    if (!suits(ask, room->supply(), nodes)) return std::optional<Cost>{};
    // Memory that is granted first takes the CPUs with it, so it goes where they have most room.
    MilliCpu spare;
    const CpuSet free = free_cpus(ask.others);
    for (const NumaId id : nodes) {
      spare += whole_cpus(free.overlap(ask.topology().node(id).cpus)) -
               ask.others.tally(id).shared.requested;
    }
    return std::optional{Cost{-spare.value}};
  };
}

Result<Pod> MemoryPolicy::grant(const Ask& ask, const NodeSet& nodes) const {
  std::optional<MemoryRoom> room;
  if (ask.tied()) room.emplace(ask);
  const auto chosen = room ? tied_nodes(*this, ask, *room, nodes) : untied_nodes(ask, nodes);
  if (!chosen) return failure(chosen);

  Pod pod = ask.pod;
  MemoryGrant& grant = grant_for(pod.memory, ask.owner);
  const bool changed = grant.nodes != *chosen || grant.request != ask.requests.memory;
  grant.qos = ask.qos;
  grant.request = ask.requests.memory;
  grant.nodes = *chosen;
  if (room && changed) {
    grant.charges = room->charges(*chosen);
    take_over_from_init(pod, ask.owner, grant.charges);
  }
  return pod;
}

std::optional<Pod> MemoryPolicy::keep(const Ask& ask, const Running& found) const {
  const CpuGrant* cpus = ask.pod.cpu_grant(ask.owner);
  if (cpus == nullptr || !ask.tied() || ask.rules().bound()) return std::nullopt;
  // Memory that was never bound stays wherever it has come to lie.
  const NodeSet nodes = found.mems.empty() ? open_memory_nodes(ask.others) : found.mems;
  if (nodes.empty() || !ask.topology().home_nodes().contains(nodes)) return std::nullopt;
  const MemoryRoom room{ask};
  const auto sealed = [&](NumaId id) { return ask.others.tally(id).memory_exclusive > 0; };
  if (!room.holds(nodes) || std::ranges::any_of(nodes, sealed)) return std::nullopt;
  Pod pod = ask.pod;
  MemoryGrant& grant = grant_for(pod.memory, ask.owner);
  grant = {grant.owner, ask.qos, ask.requests.memory, nodes, room.charges(nodes)};
  return pod;
}

Result<> MemoryPolicy::heed(Snapshot& proposal, const Request& advice) const {
  if (const auto* expire = std::get_if<Expire>(&advice); expire && expire->resource == resource()) {
    if (expire->part == Expire::Part::all) {
      if (expire->from == Advisor::external) lift_limits(proposal);
      (void)set_figure(proposal, expire->from, &Figures::obtainable_memory, {});
    }
    return set_figure(proposal, expire->from, &Figures::memory_headroom, {});
  }
  const auto* memory = std::get_if<MemoryAdvice>(&advice);
  if (memory == nullptr) return {};
  for (const auto& [figure, value] : {std::pair{&Figures::memory_headroom, memory->headroom},
                                      std::pair{&Figures::obtainable_memory, memory->obtainable}}) {
    if (!value) continue;
    if (const auto set = set_figure(proposal, memory->from, figure, value); !set) return set;
  }
  set_limits(proposal, memory->limits);
  return {};
}

std::vector<std::string> MemoryPolicy::review(const Snapshot& others, Pod& pod) const {
  Snapshot so_far = others;
  Pod passed{.intent = pod.intent};
  return drop_faulty(pod.memory, resource(), [&](MemoryGrant& grant) {
    auto fault = fault_in(so_far, pod, grant);
    if (fault.empty() && pod.memory.size() > 1) {
      passed.memory.push_back(grant);
      so_far.put(passed);
    }
    return fault;
  });
}

}  // namespace qrmd
