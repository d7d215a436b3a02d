#include "plugins/adoption.h"

#include <set>

#include "plugins/arrival.h"
#include "plugins/dra.h"
#include "plugins/roster.h"

namespace qrmd {
namespace {

// A pod taken over from a kubelet has its pins, but no name, rules or requests. This moves the pins
// of such pods from the proposal into the request, so that adopting it puts them back in full.
void recall_pins(Snapshot& proposal, Adopt& request) {
  const Snapshot before = proposal;
  for (auto& [intent, cpus, mems] : request.containers) {
    const Pod* pod = before.pods().find(intent.pod.uid);
    if (pod == nullptr || !pod->intent.name.empty()) continue;
    if (const CpuGrant* grant = pod->cpu_grant(intent.container.name)) cpus = grant->cpus;
    if (const MemoryGrant* grant = pod->memory_grant(intent.container.name)) mems = grant->nodes;
    proposal.erase(intent.pod.uid);
  }
}

void remove_all_but(Snapshot& proposal, const std::vector<PodUid>& census, Time now) {
  const std::set present(census.begin(), census.end());
  PodMap{proposal.pods()}.for_each([&](const Pod& pod) {
    if (!present.contains(pod.intent.uid)) remove_pod(proposal, pod, now);
  });
}

// The ledger's containers of these pods that were not found running.
std::map<PodUid, std::vector<std::string>> not_running(const Snapshot& ledger,
                                                       const Adopt& request) {
  std::map<PodUid, std::vector<std::string>> names;
  for (const Running& found : request.containers) {
    const Pod* pod = ledger.pods().find(found.intent.pod.uid);
    if (pod == nullptr) continue;
    const auto [entry, fresh] = names.try_emplace(pod->intent.uid);
    if (fresh) {
      std::ranges::transform(pod->containers, std::back_inserter(entry->second), &Container::name);
    }
    std::erase(entry->second, found.intent.container.name);
  }
  return names;
}

}  // namespace

void adopt_containers(const Policies& policies, Snapshot& proposal, Adopt request, Time now) {
  recall_pins(proposal, request);
  const bool first_census = request.census && !serves_runtime(proposal);
  if (first_census) proposal.tenure.edit().since = now;
  if (request.census) remove_all_but(proposal, *request.census, now);

  auto ended = not_running(proposal, request);
  // One that names a claim which it cannot have is taken for any other.
  std::vector<std::reference_wrapper<const Running>> others;
  for (const Running& found : request.containers) {
    const bool on_claims = runs_on_claims(proposal, found.intent) &&
                           place_claimant(policies, proposal, {found.intent}, now);
    if (!on_claims) others.emplace_back(found);
  }
  // A container past the ledger's limits is left out, and runs on as it is.
  const auto for_each_arrival = [&](auto answer) {
    for (const Running& found : others) {
      auto arrival =
          Arrival::note(policies, proposal, found.intent, ended[found.intent.pod.uid], now);
      if (arrival) answer(*arrival, found);
    }
  };
  // Pins come first, so that nobody is given their CPUs. Then the shared containers, so that the
  // rest leave room for them.
  for_each_arrival([](Arrival& arrival, const Running& found) { arrival.keep_pin(found); });
  for (const bool plain : {true, false}) {
    for_each_arrival([&](Arrival& arrival, const Running& /*found*/) {
      if (arrival.is_plain() == plain) arrival.take_in(first_census);
    });
  }
}

}  // namespace qrmd
