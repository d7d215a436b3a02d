#include "state/domains.h"

#include <algorithm>

#include "state/claimants.h"
#include "state/placement.h"

namespace qrmd {
namespace {

// The core that claims must leave to the pools of a zone, if any. It comes from a domain that is
// no longer whole anyway, where there is one.
CpuSet core_kept_in(const Snapshot& snapshot, const CpuSet& zone, const CpuSet& open_to_claims) {
  if (zone.empty() || !open_to_claims.contains(zone)) return {};
  const Topology& topology = snapshot.topology();
  const auto domains = domains_of(topology, zone);
  const CpuSet& least_loss = *std::ranges::min_element(domains, {}, [&](const CpuSet& domain) {
    return can_be_whole(snapshot.machine(), domain) && open_to_claims.contains(domain);
  });
  return zone & topology.cores_of({(zone & least_loss).front()});
}

}  // namespace

std::vector<CpuSet> domains_of(const Topology& topology, const CpuSet& cpus) {
  std::vector<CpuSet> domains;
  for (CpuSet left = cpus & topology.cpus(); !left.empty(); left -= domains.back()) {
    domains.push_back(topology.cache(left.front()));
  }
  std::ranges::sort(domains, {}, &CpuSet::front);
  return domains;
}

std::string domain_names(const Topology& topology, const CpuSet& cpus) {
  std::vector<CpuId> names;
  std::ranges::transform(domains_of(topology, cpus), std::back_inserter(names), &CpuSet::front);
  return fmt::format("{}", fmt::join(names, ","));
}

Parsed<CpuSet> parse_domains(const Topology& topology, std::string_view names) {
  if (same_word(names, "all")) return topology.cpus();
  if (same_word(names, "none")) return {};
  const auto named = CpuSet::parse(names);
  const auto is_name = [&](CpuId cpu) {
    return topology.cpus().contains(cpu) && topology.cache(cpu).front() == cpu;
  };
  if (named && std::ranges::all_of(*named, is_name)) return topology.caches_of(*named);
  return std::unexpected(
      fmt::format("{} is neither \"all\" nor a list of L3 domains, each named by its lowest CPU; "
                  "this machine has {}",
                  quote(names), domain_names(topology, topology.cpus())));
}

bool can_be_whole(const Machine& machine, const CpuSet& domain) {
  // One that crosses sockets was invented by a hypervisor, and isolates nothing.
  const auto holds = [&](const CpuSet& socket) { return socket.contains(domain); };
  return std::ranges::count(machine.topology.l3s(), domain) > 0 &&
         std::ranges::any_of(machine.topology.sockets(), holds) &&
         machine.usable.contains(domain) && machine.usable != domain &&
         !domain.meets(machine.settings.system_cpus);
}

CpuSet cpus_for_claims(const Snapshot& snapshot) {
  CpuSet cpus = (free_cpus(snapshot) | cpus_in_claims(snapshot)) & snapshot.settings().dra_cpus;
  for (const NumaId node : snapshot.topology().cpu_nodes()) {
    if (snapshot.tally(node).shared.owners == 0) continue;
    cpus -= core_kept_in(snapshot, pool_zone(snapshot, node), cpus);
  }
  return cpus - core_kept_in(snapshot, pool_zone(snapshot, std::nullopt), cpus);
}

}  // namespace qrmd
