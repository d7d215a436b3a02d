#include "host/nri/replies.h"

#include <algorithm>

#include "host/nri/api.pb.h"
#include "state/claimants.h"
#include "state/placement.h"

namespace qrmd::nri {
namespace {

// Where a container with no wishes runs.
Pin default_pin(const Snapshot& ledger) {
  static const Pod plain{.cpu = {CpuGrant{}}, .memory = {MemoryGrant{}}};
  return {*cpus_of(ledger, plain, ""), *mems_of(ledger, plain, "")};
}

// Most containers do, and working that out afresh for each would be most of a reply's cost.
bool has_default_pin(const Snapshot& ledger, const Pod& pod, std::string_view container) {
  const CpuGrant* grant = pod.cpu_grant(container);
  return grant != nullptr && grant->qos == QosClass::shared && grant->nodes.empty() &&
         pod.rules().pool.empty() && pod.rules().confined_to.empty() && !ledger.pools->layout;
}

template <class Reply>
wire::Update& add_update(Reply& reply, const Member& member) {
  wire::Update& update = *reply.add_updates();
  update.set_container_id(member.id);
  return update;
}

}  // namespace

ReplyWriter::ReplyWriter(SnapshotPtr ledger, ThrottlesPtr throttles)
    : ledger_(std::move(ledger)),
      throttles_(std::move(throttles)),
      default_pin_(default_pin(*ledger_)) {}

void ReplyWriter::adjust(const PodUid& pod, Member& member, wire::Creation& reply) {
  const Pod* known = ledger_->pods().find(pod);
  const auto pin = pin_for(known, member);
  if (!pin) return;
  wire::Adjustment& adjustment = *reply.mutable_adjustment();
  write(*pin, member, *adjustment.mutable_os()->mutable_resources());
  if (known == nullptr || !is_claimant(*known, member.name)) return;
  // CDI sets these for one claim at a time, so the last of several would win.
  for (const auto& [name, value] : claim_environment(ledger_->topology(), pin->cpus)) {
    wire::Entry& variable = *adjustment.add_env();
    variable.set_key(name);
    variable.set_value(value);
  }
}

void ReplyWriter::confirm(const PodUid& pod, Member& member, wire::Updates& reply) {
  const auto pin = pin_for(ledger_->pods().find(pod), member);
  if (pin) write(*pin, member, *add_update(reply, member).mutable_os()->mutable_resources());
}

template <class Reply>
void ReplyWriter::update_all(Roster& roster, Reply& reply) {
  for_each_outdated(roster, [&](const Pin& pin, Member& member) {
    wire::Update& update = add_update(reply, member);
    // A bystander that is just exiting must not fail the operation.
    update.set_ignore_failure(true);
    write(pin, member, *update.mutable_os()->mutable_resources());
  });
}

template void ReplyWriter::update_all(Roster&, wire::Creation&);
template void ReplyWriter::update_all(Roster&, wire::Updates&);

void ReplyWriter::note_divergence(Roster& roster) const {
  for_each_outdated(roster, [](const Pin& /*pin*/, Member& member) { member.diverged = true; });
}

template <class Set>
const std::string& ReplyWriter::Lists<Set>::of(const Set& set) {
  const auto found = std::ranges::find(known_, set, &std::pair<Set, std::string>::first);
  return found != known_.end() ? found->second : known_.emplace_back(set, set.list()).second;
}

std::optional<Pin> ReplyWriter::pin_for(const Pod* pod, const Member& member) const {
  if (pod != nullptr && has_default_pin(*ledger_, *pod, member.name)) return default_pin_;
  const auto cpus =
      pod == nullptr ? std::nullopt : cpus_now(*ledger_, *throttles_, *pod, member.name);
  if (!cpus) return member.improvised ? std::optional{default_pin_} : std::nullopt;
  return Pin{*cpus,
             mems_of(*ledger_, *pod, member.name).value_or(ledger_->topology().home_nodes())};
}

bool ReplyWriter::differs(const Pin& wanted, const Member& member) const {
  const Pin& stored = member.pin;
  const Topology& topology = ledger_->topology();
  return member.diverged || wanted.cpus != (stored.cpus.empty() ? topology.cpus() : stored.cpus) ||
         wanted.mems != (stored.mems.empty() ? topology.home_nodes() : stored.mems);
}

template <class Visit>
void ReplyWriter::for_each_outdated(Roster& roster, Visit visit) const {
  roster.settle_doubts(ledger_, throttles_, [&](const PodUid& uid, RuntimePod& running) {
    const Pod* pod = ledger_->pods().find(uid);
    bool settled = true;
    for (auto& [name, member] : running.members) {
      if (member.stopped) continue;
      const auto pin = pin_for(pod, member);
      if (pin && differs(*pin, member)) visit(*pin, member);
      settled &= !member.diverged;
    }
    return settled;
  });
}

void ReplyWriter::write(const Pin& pin, Member& member, wire::Resources& resources) {
  auto& cpu = *resources.mutable_cpu();
  cpu.set_cpus(cpu_lists_.of(pin.cpus));
  cpu.set_mems(node_lists_.of(pin.mems));
  member.pin = pin;
  member.diverged = false;
}

}  // namespace qrmd::nri
