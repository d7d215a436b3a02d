#include "plugins/reconfigure.h"

#include "plugins/losses.h"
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

}  // namespace qrmd
