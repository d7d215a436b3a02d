#include "plugins/recovery.h"

#include <fmt/ranges.h>

#include "plugins/dra.h"
#include "state/placement.h"

namespace qrmd {
namespace {

// A pool's pods have no CPUs of their own to lose, but may be left with none to share.
void add_stranded(const Snapshot& before, const Snapshot& after, std::vector<Dropped>& losses) {
  if (!pool_zone(after, std::nullopt).empty() || pool_zone(before, std::nullopt).empty()) return;
  after.pods().for_each([&](const Pod& pod) {
    const bool floats = std::ranges::any_of(pod.cpu, [](const CpuGrant& grant) {
      return grant.qos == QosClass::shared && grant.nodes.empty();
    });
    if (floats) losses.push_back({pod.intent, "no CPU is left for its pool"});
  });
}

}  // namespace

Recovery recover(const Policies& policies, const Snapshot& stored) {
  Recovery recovery{.proposal = stored.propose()};
  std::vector<Pod> pods;
  stored.pods().for_each([&](const Pod& pod) {
    pods.push_back(pod);
    recovery.proposal.erase(pod.intent.uid);
  });
  for (const auto& [uid, claim] : stored.claims()) recovery.proposal.erase_claim(uid);
  // Dedicated pods cannot move, so they have first call on what is left. Then the older do.
  std::ranges::sort(pods, {},
                    [](const Pod& pod) { return std::pair{pod.rules().qos, pod.serial}; });
  for (auto& pod : pods) {
    for (const auto& policy : policies) {
      for (auto& reason : policy->review(recovery.proposal, pod)) {
        recovery.dropped.push_back({pod.intent, std::move(reason)});
      }
    }
    if (!pod.cpu.empty() || !pod.memory.empty()) recovery.proposal.put(std::move(pod));
  }
  recover_claims(stored, recovery);
  settle(policies, recovery.proposal);
  return recovery;
}

Result<> reconfigure(const Policies& policies, Snapshot& proposal,
                     const std::shared_ptr<const Machine>& machine) {
  if (machine.get() == &proposal.machine()) return {};
  Snapshot under_new = proposal;
  under_new.set_machine(machine);
  auto [kept, losses] = recover(policies, under_new);
  add_stranded(proposal, kept, losses);
  if (losses.empty()) {
    proposal = std::move(kept);
    return {};
  }
  return refuse(Cause::fixed,
                "running pods would lose what they have ({}); delete them, and reload again",
                list_losses(losses));
}

std::string list_losses(std::span<const Dropped> losses) {
  constexpr std::size_t most_named = 10;
  std::vector<std::string> named;
  for (const auto& [pod, reason] : losses.first(std::min(losses.size(), most_named))) {
    const std::string name = pod.name.empty() ? pod.uid.text : pod.name_space + "/" + pod.name;
    named.push_back(fmt::format("pod {}: {}", quote(name), reason));
  }
  if (losses.size() > most_named) {
    named.push_back(fmt::format("{} more", losses.size() - most_named));
  }
  return fmt::to_string(fmt::join(named, "; "));
}

}  // namespace qrmd
