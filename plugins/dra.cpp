#include "plugins/dra.h"

#include <algorithm>

#include "plugins/cpu/allocator.h"
#include "plugins/owner.h"
#include "plugins/roster.h"
#include "state/claimants.h"
#include "state/domains.h"
#include "state/placement.h"

namespace qrmd {
namespace {

Result<CpuSet> pick_in(const Snapshot& snapshot, const CpuSet& domain, const CpuSet& free,
                       std::span<const DomainShare> shares) {
  const bool whole_cores = snapshot.settings().static_options.full_pcpus_only;
  Demand demand{.candidates = free & domain,
                .core_use = whole_cores ? CoreUse::whole_preferred : CoreUse::packed};
  for (const DomainShare& share : shares) {
    if (share.among == domain) demand.count += share.whole ? domain.size() : share.cpus;
  }
  if (const auto pick = allocate(snapshot.topology(), demand)) return pick->cpus;
  if (!snapshot.settings().dra_cpus.contains(domain)) {
    return refuse(Cause::cpu, "L3 domain {} is no longer set aside for claims; replace the pod",
                  domain.front());
  }
  return refuse(Cause::cpu,
                "it has {} CPUs of L3 domain {}, but only {} are free there; it is prepared once "
                "their last users have stopped",
                demand.count, domain.front(), demand.candidates.size());
}

Result<CpuSet> pick_cpus(const Snapshot& snapshot, const ResourceClaim& claim) {
  CpuSet among;
  for (const DomainShare& share : claim.shares) among |= share.among;
  const CpuSet free = cpus_for_claims(snapshot) & free_cpus(snapshot);
  CpuSet cpus;
  for (const CpuSet& domain : domains_of(snapshot.topology(), among)) {
    const auto picked = pick_in(snapshot, domain, free, claim.shares);
    if (!picked) return picked;
    cpus |= *picked;
  }
  if (cpus.empty()) return refuse(Cause::invalid, "it has no CPUs of this machine");
  return cpus;
}

bool same_allocation(const ResourceClaim& a, const ResourceClaim& b) {
  const auto sold = [](const DomainShare& it) { return std::tie(it.device, it.cpus); };
  return std::ranges::equal(a.shares, b.shares, {}, sold, sold);
}

Result<CpuSet> cpus_claimed_by(const Snapshot& snapshot, const PodUid& pod,
                               std::span<const ClaimUid> claims) {
  CpuSet cpus;
  for (const ClaimUid& uid : claims) {
    const auto claim = snapshot.claims().find(uid);
    if (claim == snapshot.claims().end() || std::ranges::count(claim->second.pods, pod) == 0) {
      return refuse(Cause::invalid,
                    "it names claim {}, which is not prepared for this pod; if that lasts, "
                    "replace the pod",
                    quote(uid.text));
    }
    cpus |= claim->second.cpus;
  }
  return cpus;
}

// A pod's grant was sized for all its containers, before any was known to have claims.
void relieve_fellows(Pod& pod) {
  const auto has_claims = [](const Container& it) { return !it.claims.empty(); };
  if (std::ranges::all_of(pod.containers, has_claims)) drop_grants(pod, "");
  if (pod.rules().ownership != Ownership::pod) return;
  const Requests rest = requests_of(pod, "");
  for (CpuGrant& grant : pod.cpu) {
    if (grant.owner.empty() && grant.cpus.empty()) {
      grant.request = std::min(grant.request, *rest.cpu);
    }
  }
  for (MemoryGrant& grant : pod.memory) {
    if (grant.owner.empty() && grant.charges.empty()) grant.request = rest.memory;
  }
}

// As for a container of a Guaranteed pod. The CPUs are sold already, so memory that fits no
// nodes floats instead of being refused.
MemoryGrant memory_beside(const Policies& policies, const Snapshot& others, const Pod& pod,
                          const Container& container) {
  const Pod alone{.intent = {.rules = {.qos = QosClass::dedicated,
                                       .binding = Binding::local,
                                       .ownership = Ownership::container}},
                  .containers = {container},
                  .cpu = {*pod.cpu_grant(container.name)},
                  .memory = pod.memory};
  const Ask ask{Resource::memory,  others, alone, container.name, QosClass::dedicated,
                container.requests};
  const auto bid = policy_for(policies, Resource::memory).bid(ask);
  const auto granted = bid ? (*bid)->grant({}) : failure(bid);
  if (granted) return *granted->memory_grant(container.name);
  return {container.name, QosClass::dedicated, container.requests.memory};
}

}  // namespace

Result<> prepare_claim(Snapshot& proposal, const ResourceClaim& claim) {
  ResourceClaim prepared = claim;
  if (const auto known = proposal.claims().find(claim.uid); known != proposal.claims().end()) {
    const auto claimants = claimants_of(proposal, known->second);
    if (same_allocation(known->second, claim)) {
      prepared = known->second;
      prepared.pods = claim.pods;
      for (const auto& [pod, name] : claimants) {
        if (std::ranges::count(prepared.pods, pod) == 0) prepared.pods.push_back(pod);
      }
      proposal.put_claim(std::move(prepared));
      return {};
    }
    if (!claimants.empty()) {
      return refuse(Cause::fixed, "a container still runs on its earlier allocation");
    }
    proposal.erase_claim(claim.uid);
  }
  const auto cpus = pick_cpus(proposal, claim);
  if (!cpus) return failure(cpus);
  prepared.cpus = *cpus;
  proposal.put_claim(std::move(prepared));
  return {};
}

void unprepare_claim(Snapshot& proposal, const ClaimUid& uid) {
  const auto claim = proposal.claims().find(uid);
  if (claim == proposal.claims().end()) return;
  for (const ContainerId& claimant : claimants_of(proposal, claim->second)) {
    forget_container(proposal, claimant);
  }
  proposal.erase_claim(uid);
}

bool runs_on_claims(const Snapshot& snapshot, const Intent& intent) {
  if (!intent.container.claims.empty()) return true;
  const Pod* pod = snapshot.pods().find(intent.pod.uid);
  return pod != nullptr && is_claimant(*pod, intent.container.name);
}

Result<> place_claimant(const Policies& policies, Snapshot& proposal, const Place& request,
                        Time now) {
  const Intent& intent = request.intent;
  auto pod = pod_for(proposal, intent.pod, now);
  if (!pod) return failure(pod);
  for (const auto& name : request.ended) {
    if (name != intent.container.name) drop_container(*pod, name);
  }
  const auto noted = container_for(*pod, intent.container);
  if (!noted) return failure(noted);
  Container& container = **noted;
  if (!intent.container.claims.empty()) container.claims = intent.container.claims;
  container.requests = stated_in_full(intent.container.requests);
  container.standing = Standing::placed;
  container.hindrance.clear();
  const auto cpus = cpus_claimed_by(proposal, intent.pod.uid, container.claims);
  if (!cpus) return failure(cpus);

  relieve_fellows(*pod);
  grant_for(pod->cpu, container.name) = {container.name,
                                         QosClass::dedicated,
                                         *container.requests.cpu,
                                         proposal.topology().nodes_of(*cpus),
                                         *cpus,
                                         *cpus};
  Pod rest = *pod;
  drop_grants(rest, container.name);
  proposal.put(std::move(rest));
  MemoryGrant memory = memory_beside(policies, proposal, *pod, container);
  grant_for(pod->memory, container.name) = std::move(memory);
  proposal.put(std::move(*pod));
  return {};
}

void recover_claims(const Snapshot& stored, Recovery& recovery) {
  Snapshot& proposal = recovery.proposal;
  for (const auto& [uid, claim] : stored.claims()) {
    proposal.put_claim(claim);
    const CpuSet lost = (claim.cpus - proposal.machine().usable) |
                        (claim.cpus & proposal.tally().owners.at_least(2));
    if (lost.empty()) continue;
    PodIntent user{.name_space = claim.name_space, .name = claim.name};
    for (const PodUid& pod : claim.pods) {
      if (const Pod* known = stored.pods().find(pod)) user = known->intent;
    }
    recovery.dropped.push_back(
        {std::move(user), fmt::format("claim {} is dropped: CPUs {} are now reserved or offline",
                                      quote(claim.name), lost)});
    unprepare_claim(proposal, uid);
  }
  // Only damage to the ledger leaves a claimant without its claim.
  PodMap{proposal.pods()}.for_each([&](const Pod& pod) {
    for (const Container& container : pod.containers) {
      if (cpus_claimed_by(proposal, pod.intent.uid, container.claims)) continue;
      recovery.dropped.push_back(
          {pod.intent, fmt::format("a claim of container {} is lost", quote(container.name))});
      forget_container(proposal, {pod.intent.uid, container.name});
    }
  });
}

}  // namespace qrmd
