#include "plugins/cpu/policy.h"

#include "plugins/cpu/dedicated.h"
#include "plugins/cpu/layout.h"
#include "plugins/cpu/pools.h"
#include "plugins/cpu/shared.h"
#include "plugins/figures.h"
#include "plugins/owner.h"
#include "plugins/reclaimed.h"
#include "state/claimants.h"
#include "state/placement.h"

namespace qrmd {
namespace {

Lending<MilliCpu> lending(const Ask& ask) {
  const CpuGrant* held = ask.pod.cpu_grant(ask.owner);
  return {ask, *ask.requests.cpu, held ? std::optional{held->request} : std::nullopt};
}

template <class Kind>
Result<Hints> refined_hints(const Ask& ask) {
  const Kind kind{ask};
  auto hints = hints_from(ask, kind.supply());
  if (hints) kind.refine(*hints);
  return hints;
}

Result<> check(const Ask& ask) {
  const CpuGrant* held = ask.pod.cpu_grant(ask.owner);
  if (held != nullptr && held->qos != ask.qos) {
    return refuse(Cause::fixed,
                  "a request of {} CPUs would turn it from {} to {}; a resize keeps a whole number "
                  "of CPUs whole, and a fraction a fraction",
                  *ask.requests.cpu, held->qos, ask.qos);
  }
  return ask.qos == QosClass::dedicated ? Dedicated::check(ask) : Result<>{};
}

Result<> take_dedicated(const Policy& policy, const Ask& ask, const NodeSet& hinted,
                        CpuGrant& grant) {
  const Dedicated dedicated{ask};
  const auto nodes = choose_nodes(policy, ask, dedicated.supply(), hinted);
  if (!nodes) return failure(nodes);
  const auto pick = dedicated.pick(*nodes);
  if (!pick) return std::unexpected(dedicated.supply().shortage());
  grant.cpus = pick->cpus;
  grant.nodes = dedicated.nodes_granted(*nodes, grant.cpus);
  if (grant.original.empty()) grant.original = grant.cpus;
  return {};
}

Result<NodeSet> pool_nodes(const Policy& policy, const Ask& ask, const NodeSet& hinted) {
  if (ask.qos == QosClass::reclaimed) return lending(ask).nodes(hinted);
  if (ask.tied()) return choose_nodes(policy, ask, BoundShared{ask}.supply(), hinted);
  // Hints turn away a pod that does not fit. One that comes anyway is most likely running, and is
  // better off in a crowded pool than on every CPU.
  if (ask.qos == QosClass::shared && (ask.resize || open_cpu_count(ask.others) == 0)) {
    if (const auto fits = check_floating_cpu(ask); !fits) return failure(fits);
  }
  return {};
}

// Why the machine can no longer honour the grant, or nothing. A claim follows its domains.
std::string fault_in(const Snapshot& others, const Pod& pod, CpuGrant& grant) {
  if (is_claimant(pod, grant.owner)) return "";  // It stands or falls with its DRA claims.
  const auto& topology = others.topology();
  const auto& tally = others.tally();
  if (const auto gone = grant.nodes - topology.node_ids(); !gone.empty()) {
    return fmt::format("NUMA nodes {} are gone", gone);
  }
  if (pod.rules().l3_domains > 0) {
    const auto domains = claimed_domains(topology, pod);
    if (domains.size() != pod.rules().l3_domains) return "its L3 domains have changed";
    grant.cpus = {};
    for (const auto& domain : domains) grant.cpus |= domain;
  }
  if (const auto lost = grant.cpus - others.machine().usable; !lost.empty()) {
    return fmt::format("CPUs {} are now reserved or offline", lost);
  }
  if (!grant.nodes.contains(topology.nodes_of(grant.cpus))) return "its CPUs are on other nodes";
  const auto too_many = pod.rules().l3_domains > 0 ? 1 : others.settings().max_ref_count;
  if (const auto taken = grant.cpus & (tally.owners.at_least(too_many) | tally.sealed);
      !taken.empty()) {
    return fmt::format("CPUs {} have too many owners", taken);
  }
  if (grant.nodes.empty() || grant.qos == QosClass::dedicated) return "";

  const NumaId node = grant.nodes.front();
  if (topology.node(node).cpus.empty()) return fmt::format("node {} has no CPUs", node);
  if (grant.qos != QosClass::shared) return "";
  const MilliCpu free = whole_cpus(pool_zone(others, node).size());
  // A dedicated neighbour may have rounded its request up at this pool's cost.
  const MilliCpu rounding{others.tally(node).dedicated.owners > 0 ? 999 : 0};
  if (free.value > 0 && others.tally(node).shared.requested + grant.request <= free + rounding) {
    return "";
  }
  return fmt::format("its request of {} CPUs no longer fits node {}", grant.request, node);
}

// Whether the CPUs look like the owner's own, and not like a pool that it was left in.
bool keep_dedicated(const Ask& ask, const CpuSet& cpus, CpuGrant& grant) {
  const auto& rules = ask.rules();
  const CpuSet free = free_cpus(ask.others);
  grant.cpus = cpus;
  if (rules.binding == Binding::exclusive) {
    grant.cpus |= ask.others.machine().usable & ask.topology().cpus_of(grant.nodes);
    if (!free.contains(grant.cpus) || grant.cpus == ask.others.machine().usable) return false;
  } else if (!rules.cpus.empty()) {
    if (cpus != rules.cpus) return false;
  } else if (cpus.size() > ceil_cpus(grant.request)) {
    return false;
  } else if (rules.l3_domains == 0) {
    // With too few it grows from these.
    grant.request = std::min(grant.request, whole_cpus(cpus.size()));
  }
  grant.original = grant.cpus;
  return !cpus.meets(ask.pod.cpus()) && !grant.cpus.meets(ask.others.settings().dra_cpus);
}

bool spares_the_others(const Ask& ask, const CpuGrant& grant) {
  const Spare spare{ask, {}, {}};
  return (spare.eligible() & ask.topology().nodes_of(spare.free())).contains(grant.nodes) &&
         spare.may_take(grant.cpus) && (!ask.rules().bound() || spare.may_close(grant.nodes));
}

}  // namespace

Result<Hints> CpuPolicy::hints(const Ask& ask) const {
  if (const auto sound = check(ask); !sound) return failure(sound);
  if (ask.qos == QosClass::dedicated) return refined_hints<Dedicated>(ask);
  if (ask.qos == QosClass::reclaimed) return lending(ask).hints();
  if (ask.tied()) return refined_hints<BoundShared>(ask);
  if (ask.qos == QosClass::shared) {
    if (const auto fits = check_floating_cpu(ask); !fits) return failure(fits);
  }
  return {};
}

Costing CpuPolicy::costing(const Ask& ask) const {
  if (ask.qos == QosClass::reclaimed) return lending(ask).costing();
  if (ask.qos != QosClass::dedicated) {
    return [&ask, shared = std::make_shared<BoundShared>(ask)](const NodeSet& nodes) {
      return suits(ask, shared->supply(), nodes) ? std::optional{Cost{}} : std::nullopt;
    };
  }
  return [&ask, dedicated = std::make_shared<Dedicated>(ask)](const NodeSet& nodes) {
    const auto pick =
        suits(ask, dedicated->supply(), nodes) ? dedicated->pick(nodes) : std::nullopt;
    return pick ? std::optional{dedicated->cost(nodes, *pick)} : std::nullopt;
  };
}

Result<Pod> CpuPolicy::grant(const Ask& ask, const NodeSet& nodes) const {
  if (const auto sound = check(ask); !sound) return failure(sound);
  Pod pod = ask.pod;
  CpuGrant& grant = grant_for(pod.cpu, ask.owner);
  grant.qos = ask.qos;
  grant.request = *ask.requests.cpu;
  if (ask.qos == QosClass::dedicated) {
    if (const auto taken = take_dedicated(*this, ask, nodes, grant); !taken) return failure(taken);
    return pod;
  }
  const auto chosen = pool_nodes(*this, ask, nodes);
  if (!chosen) return failure(chosen);
  grant.nodes = *chosen;
  return pod;
}

std::optional<Pod> CpuPolicy::keep(const Ask& ask, const Running& found) const {
  const auto& topology = ask.topology();
  if (found.cpus.empty() || !topology.cpus().contains(found.cpus)) return std::nullopt;
  Pod pod = ask.pod;
  CpuGrant& grant = grant_for(pod.cpu, ask.owner);
  grant.qos = ask.qos;
  grant.request = *ask.requests.cpu;
  grant.nodes = topology.nodes_of(found.cpus);
  const bool valid =
      ask.qos == QosClass::dedicated
          ? keep_dedicated(ask, found.cpus, grant)
          : ask.qos != QosClass::system && ask.rules().bound() && grant.nodes.size() == 1;
  if (!valid || !fault_in(ask.others, pod, grant).empty()) return std::nullopt;
  if (ask.tied() && !spares_the_others(ask, grant)) return std::nullopt;
  if (ask.rules().l3_domains > 0 && grant.cpus.size() > ceil_cpus(grant.request))
    return std::nullopt;
  return pod;
}

Result<> CpuPolicy::heed(Snapshot& proposal, const Request& advice) const {
  if (const auto* expire = std::get_if<Expire>(&advice); expire && expire->resource == resource()) {
    if (expire->from == Advisor::external && expire->covers(Expire::Part::layout) &&
        proposal.pools->layout) {
      auto& pools = proposal.pools.edit();
      pools.layout.reset();
      for (auto& [id, pool] : pools.shared) pool.advised.reset();
    }
    if (!expire->covers(Expire::Part::headroom)) return {};
    return set_figure(proposal, expire->from, &Figures::cpu_headroom, {});
  }
  const auto* cpu = std::get_if<CpuAdvice>(&advice);
  if (cpu == nullptr) return {};
  if (cpu->layout) {
    auto pools = place_layout(proposal, *cpu->layout);
    if (!pools) return failure(pools);
    proposal.pools.edit() = std::move(*pools);
  }
  if (!cpu->headroom) return {};
  return set_figure(proposal, cpu->from, &Figures::cpu_headroom, cpu->headroom);
}

std::vector<std::string> CpuPolicy::review(const Snapshot& others, Pod& pod) const {
  return drop_faulty(pod.cpu, resource(),
                     [&](CpuGrant& grant) { return fault_in(others, pod, grant); });
}

void CpuPolicy::settle(Snapshot& proposal) const { settle_pools(proposal); }

}  // namespace qrmd
