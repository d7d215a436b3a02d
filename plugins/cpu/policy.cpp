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

Result<std::unique_ptr<Bid>> CpuPolicy::bid(const Ask& ask) const {
  const CpuGrant* held = ask.pod.cpu_grant(ask.owner);
  if (held != nullptr && held->qos != ask.qos) {
    return refuse(Cause::fixed,
                  "a request of {} CPUs would turn it from {} to {}; a resize keeps a whole number "
                  "of CPUs whole, and a fraction a fraction",
                  *ask.requests.cpu, held->qos, ask.qos);
  }
  if (ask.qos == QosClass::reclaimed) {
    const auto before = held ? std::optional{held->request} : std::nullopt;
    return std::make_unique<Lending<MilliCpu>>(ask, *ask.requests.cpu, before);
  }
  if (ask.qos != QosClass::dedicated) return bid_for_pool(ask);
  if (const auto sound = Dedicated::check(ask); !sound) return failure(sound);
  return std::make_unique<Dedicated>(ask);
}

std::optional<Pod> CpuPolicy::keep(const Ask& ask, const Running& found) const {
  const auto& topology = ask.topology();
  if (found.cpus.empty() || !topology.cpus().contains(found.cpus)) return std::nullopt;
  Pod pod = ask.granted_on(topology.nodes_of(found.cpus));
  CpuGrant& grant = grant_for(pod.cpu, ask.owner);
  const bool valid =
      ask.qos == QosClass::dedicated
          ? keep_dedicated(ask, found.cpus, grant)
          : ask.qos != QosClass::system && ask.rules().bound() && grant.nodes.size() == 1;
  if (!valid || !fault_in(ask.others, pod, grant).empty()) return std::nullopt;
  if (ask.tied() && !spares_the_others(ask, grant)) return std::nullopt;
  if (ask.rules().l3_domains > 0 && grant.cpus.size() > ceil_cpus(grant.request)) {
    return std::nullopt;
  }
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
