#include "plugins/memory/policy.h"

#include "plugins/figures.h"
#include "plugins/floating.h"
#include "plugins/memory/tied.h"
#include "plugins/owner.h"
#include "plugins/reclaimed.h"
#include "state/placement.h"

namespace qrmd {
namespace {

Result<> check_floating(const Ask& ask, const NodeSet& open) {
  if (ask.qos == QosClass::system || !ask.grows()) return {};
  for (const auto& [page_size, need] : ask.requests.memory) {
    const Bytes free = free_on(ask.others, open, page_size);
    const Bytes others =
        page_size == ordinary_pages ? ask.others.tally().shared_memory.requested : Bytes{};
    if (!open.empty() && (need.value == 0 || others + need <= free)) continue;
    return refuse(Cause::memory,
                  "it asks for {} of {}, but nodes without bound pods have {} free, of which other "
                  "shared pods request {}; request less, or remove a bound pod",
                  need, describe_pages(page_size), free, others);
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
  const Ask ask{Resource::memory, others, bare, grant.owner, grant.qos, {.memory = grant.request}};
  const TiedMemory tied{ask};
  if (!tied.holds(grant.nodes)) {
    return fmt::format("its request of {} no longer fits nodes {}", ordinary(grant.request),
                       grant.nodes);
  }
  grant.charges = tied.charges(grant.nodes);
  return "";
}

}  // namespace

Result<std::unique_ptr<Bid>> MemoryPolicy::bid(const Ask& ask) const {
  if (ask.qos == QosClass::reclaimed) {
    const MemoryGrant* held = ask.pod.memory_grant(ask.owner);
    const auto before = held ? std::optional{ordinary(held->request)} : std::nullopt;
    return std::make_unique<Lending<Bytes>>(ask, ordinary(ask.requests.memory), before);
  }
  if (ask.tied()) return std::make_unique<TiedMemory>(ask);
  const NodeSet open = open_memory_nodes(ask.others);
  return std::make_unique<Floating>(ask, check_floating(ask, open), !open.empty());
}

std::optional<Pod> MemoryPolicy::keep(const Ask& ask, const Running& found) const {
  const CpuGrant* cpus = ask.pod.cpu_grant(ask.owner);
  if (cpus == nullptr || !ask.tied() || ask.rules().bound()) return std::nullopt;
  // Memory that was never bound stays wherever it has come to lie.
  const NodeSet nodes = found.mems.empty() ? open_memory_nodes(ask.others) : found.mems;
  if (nodes.empty() || !ask.topology().home_nodes().contains(nodes)) return std::nullopt;
  const TiedMemory tied{ask};
  const auto sealed = [&](NumaId id) { return ask.others.tally(id).memory_exclusive > 0; };
  if (!tied.holds(nodes) || std::ranges::any_of(nodes, sealed)) return std::nullopt;
  Pod pod = ask.granted_on(nodes);
  grant_for(pod.memory, ask.owner).charges = tied.charges(nodes);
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
  Pod passed{.intent = pod.intent, .containers = pod.containers};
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
