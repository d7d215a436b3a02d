#include "plugins/reconfigure.h"

#include <fmt/ranges.h>

#include "plugins/admission.h"
#include "state/placement.h"

namespace qrmd {
namespace {

constexpr std::size_t most_named = 5;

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
  std::vector<std::string> named;
  for (const auto& [pod, reason] : losses) {
    if (named.size() == most_named) break;
    named.push_back(fmt::format("pod {}: {}", quote(pod.name_space + "/" + pod.name), reason));
  }
  if (losses.size() > most_named)
    named.push_back(fmt::format("{} more", losses.size() - most_named));
  return refuse(Cause::fixed,
                "running pods would lose what they have ({}); delete them, and reload again",
                fmt::join(named, "; "));
}

}  // namespace qrmd
