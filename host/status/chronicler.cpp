#include "host/status/chronicler.h"

#include <algorithm>

#include "reactors/events/notices.h"
#include "state/placement.h"
#include "state/wall_clock.h"

namespace qrmd::status {
namespace {

std::string name_of(const Pod& pod) { return pod.intent.name_space + "/" + pod.intent.name; }

std::string who(std::string_view owner) {
  return owner.empty() ? "the pod" : "container " + quote(owner);
}

// Such as "4 on node 0, 12 on node 1". A large machine shows only the nodes that were chosen.
std::string by_node(const Topology& topology, const NodeSet& chosen, const auto& amount) {
  constexpr std::size_t most = 8;
  std::string text;
  for (const NumaId id : topology.nodes().size() > most ? chosen : topology.node_ids()) {
    fmt::format_to(std::back_inserter(text), "{}{} on node {}", text.empty() ? "" : ", ",
                   amount(id), id);
  }
  return text;
}

// The pod that a change was made for: the only one that it touched, or else that came or went.
const Pod* cause_of(const Snapshot& before, const Snapshot& after) {
  const Pod* cause = nullptr;
  for (const PodUid& uid : after.touched()) {
    const Pod* was = before.pods().find(uid);
    const Pod* is = after.pods().find(uid);
    if (after.touched().size() > 1 && (was == nullptr) == (is == nullptr)) continue;
    if (cause != nullptr) return nullptr;
    cause = is != nullptr ? is : was;
  }
  return cause;
}

// One step of the ledger.
class Change {
 public:
  Change(const Snapshot& before, const Snapshot& after, History& history)
      : before_(before), after_(after), history_(history), cause_(cause_of(before, after)) {}

  void tell() {
    tell_shared();
    for (const PodUid& uid : after_.touched()) {
      const Pod* was = before_.pods().find(uid);
      const Pod* is = after_.pods().find(uid);
      if (was != nullptr && (is == nullptr || is->serial != was->serial)) {
        tell_removal(*std::exchange(was, nullptr));
      }
      if (is == nullptr) continue;
      if (was == nullptr) history_.arrive(is->intent);
      static const Pod nothing_yet{};
      tell_grants(was != nullptr ? *was : nothing_yet, *is);
    }
  }

 private:
  void note(const Pod& pod, Kind kind, std::string message) {
    history_.note(pod.intent, {kind, std::move(message)}, now_);
  }

  // Adds what called for the move.
  Event with_cause(std::string message) const {
    if (cause_ != nullptr) {
      const bool left = after_.pods().find(cause_->intent.uid) == nullptr;
      message += fmt::format(", when {} {}", quote(name_of(*cause_)), left ? "left" : "was placed");
      return {Kind::moved, std::move(message), name_of(*cause_)};
    }
    if (before_.claims() != after_.claims()) return {Kind::moved, message + ", for a DRA claim"};
    if (&before_.machine() != &after_.machine()) {
      return {Kind::moved, message + ", under new settings"};
    }
    const bool advised = before_.pools->layout != after_.pools->layout;
    return {Kind::moved, advised ? message + ", as advice came or expired" : message};
  }

  template <class Set>
  void compare(std::string subject, std::string_view what, const Set& was, const Set& is) {
    if (was == is) return;
    std::string message{what};
    const Set lost = was - is;
    const Set gained = is - was;
    if (!lost.empty()) message += " lost " + lost.list() + (gained.empty() ? "" : " and");
    if (!gained.empty()) message += " gained " + gained.list();
    history_.note_shared(std::move(subject), with_cause(std::move(message)), now_);
  }

  void tell_shared() {
    for (const auto& [id, pool] : after_.pools->shared) {
      const auto old = before_.pools->shared.find(id);
      if (old == before_.pools->shared.end() || old->second.cpus == pool.cpus) continue;
      compare(to_string(id), "the CPUs of pool " + to_string(id), old->second.cpus, pool.cpus);
    }
    compare(std::string{reclaim_pool}, "the CPUs that are lent", reclaim_cpus(before_),
            reclaim_cpus(after_));
    compare(std::string{open_memory}, "the memory nodes of floating pods",
            open_memory_nodes(before_), open_memory_nodes(after_));
  }

  void tell_removal(const Pod& pod) {
    const CpuSet cpus = pod.cpus();
    note(pod, Kind::removed,
         fmt::format("the {} pod left the ledger{}", pod.rules().qos,
                     cpus.empty() ? "" : ", and gave back CPUs " + cpus.list()));
    history_.leave(pod.intent);
  }

  void tell_grants(const Pod& was, const Pod& is) {
    const auto tell_new = [&]<class Grant>(std::vector<Grant> Pod::* grants) {
      for (const Grant& grant : is.*grants) {
        const auto old = std::ranges::find(was.*grants, grant.owner, &Grant::owner);
        if (old == (was.*grants).end() || old->request != grant.request || old->qos != grant.qos) {
          note(is, Kind::granted, words_for(grant));
        }
      }
    };
    tell_new(&Pod::cpu);
    tell_new(&Pod::memory);
    if (const auto moves = own_moves(was, is); !moves.empty()) {
      history_.note(is.intent, cause_ == &is ? Event{Kind::moved, moves} : with_cause(moves), now_);
    }
    for (Notice& notice : waiting_notices(before_, after_, {is.intent.uid})) {
      note(is, Kind::waiting, std::move(notice.message));
    }
  }

  std::string words_for(const CpuGrant& grant) const {
    if (grant.cpus.empty() && grant.nodes.empty()) {
      return fmt::format("{} asked for {} CPUs, and floats as {}", who(grant.owner), grant.request,
                         grant.qos);
    }
    const Topology& topology = before_.topology();
    const CpuSet free = free_cpus(before_);
    return fmt::format(
        "{} asked for {} CPUs, and got {}; free before: {}", who(grant.owner), grant.request,
        grant.cpus.empty() ? "a share of node " + grant.nodes.list() : "CPUs " + grant.cpus.list(),
        by_node(topology, grant.nodes,
                [&](NumaId id) { return free.overlap(topology.node(id).cpus); }));
  }

  std::string words_for(const MemoryGrant& grant) const {
    const auto asked =
        fmt::format("{} asked for {} of memory", who(grant.owner), ordinary(grant.request));
    if (grant.nodes.empty()) return asked + ", which floats";
    return fmt::format("{}, and got it on node {}; free before: {}", asked, grant.nodes,
                       by_node(before_.topology(), grant.nodes, [&](NumaId id) {
                         return free_memory(before_, id, ordinary_pages);
                       }));
  }

  const Snapshot& before_;
  const Snapshot& after_;
  History& history_;
  const Pod* cause_;  // May be null.
  Time now_ = wall_clock();
};

}  // namespace

Chronicler::Chronicler(Dispatcher& dispatcher, History& history)
    : dispatcher_(dispatcher), history_(history) {
  dispatcher_.snapshot()->pods().for_each([&](const Pod& pod) { history_.arrive(pod.intent); });
  dispatcher_.observe(*this);
}

void Chronicler::changed(const SnapshotPtr& before, const SnapshotPtr& after) {
  Change{*before, *after, history_}.tell();
}

void Chronicler::refused(const PodIntent& pod, const Refusal& refusal) {
  history_.note(pod, {Kind::refused, refusal.message}, wall_clock());
}

void Chronicler::pressed(const Pressure& pressure, const Suppressions& held) {
  const SnapshotPtr snapshot = dispatcher_.snapshot();
  const Pod* victim = snapshot->pods().find(pressure.victim);
  if (victim == nullptr) return;
  const auto note = [&](const Pod& pod, Kind kind, std::string message, std::string other) {
    history_.note(pod.intent,
                  {kind, std::move(message), std::move(other), pressure.stalled, pressure.node},
                  wall_clock());
  };
  const double lost = std::chrono::duration<double, std::milli>{pressure.stalled}.count();
  const auto wait = fmt::format("waited {:.1f} ms for CPUs {}", lost, pressure.cpus);
  if (pressure.offenders.empty()) {
    note(*victim, Kind::stalled,
         pressure.stall == Stall::cpu_wait
             ? wait
             : fmt::format("spent {:.1f} ms freeing memory on node {}", lost, pressure.node),
         "");
  }
  for (const PodUid& uid : pressure.offenders) {
    const Pod* offender = snapshot->pods().find(uid);
    if (offender == nullptr) continue;
    note(*victim, Kind::stalled, fmt::format("{} behind {}", wait, quote(name_of(*offender))),
         name_of(*offender));
    const auto hold = held.find(uid);
    if (hold == held.end()) continue;
    note(*offender, Kind::throttled,
         fmt::format("{:.0f}% of its CPU time was withheld, since {} {} behind it",
                     100 * hold->second.level, quote(name_of(*victim)), wait),
         name_of(*victim));
  }
}

}  // namespace qrmd::status
