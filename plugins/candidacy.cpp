#include "plugins/candidacy.h"

#include "plugins/owner.h"

namespace qrmd {
namespace {

std::optional<Snapshot> without_grant(const Snapshot& ledger, const Pod& pod, Resource resource,
                                      std::string_view owner) {
  const auto covered = [&](const auto& grant) { return stands_for(pod, owner, grant.owner); };
  const bool cpu = resource == Resource::cpu;
  if (cpu ? std::ranges::none_of(pod.cpu, covered) : std::ranges::none_of(pod.memory, covered)) {
    return std::nullopt;
  }
  Pod rest = pod;
  cpu ? std::erase_if(rest.cpu, covered) : std::erase_if(rest.memory, covered);
  Snapshot others = ledger;
  others.put(std::move(rest));
  return others;
}

// Memory keeps the class that it was granted under, which may have been before CPUs were asked for.
QosClass class_for(const Pod& pod, Resource resource, std::string_view owner) {
  const MemoryGrant* held = resource == Resource::memory ? pod.memory_grant(owner) : nullptr;
  return held == nullptr ? class_of(pod, owner) : held->qos;
}

}  // namespace

Candidacy::Candidacy(const Policy& policy, const Snapshot& ledger, const Pod& pod,
                     std::string_view owner, bool resize, Time now)
    : policy_(policy),
      without_(without_grant(ledger, pod, policy.resource(), owner)),
      ask_{.resource = policy.resource(),
           .others = without_ ? *without_ : ledger,
           .pod = pod,
           .owner = owner,
           .qos = class_for(pod, policy.resource(), owner),
           .requests = requests_of(pod, owner),
           .resize = resize && without_.has_value(),
           .now = now} {}

Result<const Bid*> Candidacy::bid() {
  if (!bid_) {
    auto made = policy_.bid(ask_);
    if (!made) return failure(made);
    bid_ = std::move(*made);
  }
  return bid_.get();
}

Result<Hints> Candidacy::hints() {
  const auto made = bid();
  return made ? (*made)->hints(Breadth::all) : failure(made);
}

Result<Pod> Candidacy::grant(const NodeSet& hinted) {
  const auto made = bid();
  return made ? (*made)->grant(hinted) : failure(made);
}

}  // namespace qrmd
