#include "plugins/arrivals.h"

#include <set>

#include "plugins/binding.h"
#include "plugins/candidacy.h"
#include "plugins/dra.h"
#include "plugins/joint.h"
#include "plugins/owner.h"
#include "state/core_use.h"

namespace qrmd {
namespace {

// Whether the pod would rather not run than run in the shared pool.
bool demands_its_place(const Rules& rules) {
  if (rules.ownership == Ownership::pod) return true;
  return insists(rules.core_use) || rules.topology_policy == TopologyPolicy::restricted ||
         rules.topology_policy == TopologyPolicy::single_numa_node;
}

// The rules of a pod that is given nothing but the default pool.
Rules plain(const Rules& rules) {
  return {.topology_policy = rules.topology_policy, .topology_scope = rules.topology_scope};
}

bool has(const Pod& pod, Standing standing) {
  return std::ranges::count(pod.containers, standing, &Container::standing) > 0;
}

// One container's request, noted in its pod, and the ways to answer it. Each way leaves the
// proposal as it was if it fails.
class Arrival {
 public:
  static Result<Arrival> note(const Policies& policies, Snapshot& proposal, const Intent& intent,
                              std::span<const std::string> ended, Time now) {
    if (intent.container.name.empty()) return refuse(Cause::invalid, "its container has no name");
    auto pod = pod_for(proposal, intent.pod, false, now);
    if (!pod) return failure(pod);
    Arrival arrival{policies, proposal, intent, std::move(*pod), now};
    if (const auto noted = arrival.note_request(ended); !noted) return failure(noted);
    return arrival;
  }

  // Whether it needs no particular CPUs or nodes, so that it can always be served.
  bool floats() const {
    return !pod_.rules().bound() && class_of(pod_, owner_) != QosClass::dedicated;
  }
  // Whether its rules give it just what a container without any gets.
  bool ordinary() const { return owner_.empty() ? pod_.rules() == plain(pod_.rules()) : floats(); }
  bool may_wait() const { return !demands_its_place(pod_.rules()); }
  // One that comes marked as waiting has restarted since the ledger noted it.
  bool predates() const {
    return was_ == Standing::predating && intent_.container.standing != Standing::waiting;
  }
  // A pod that owns its grants whole can move only as one.
  bool held_back() const { return owner_.empty() && has(pod_, Standing::predating); }
  bool holds_grant() const { return pod_.cpu_grant(owner_) != nullptr; }
  bool is_new() const { return !was_ && !holds_grant() && !has_unplaced_fellow_; }

  Result<> place() {
    Pod pod = placed();
    if (floats()) {
      pool(std::move(pod));
      return {};
    }
    Snapshot trial = proposal_;
    trial.put(pod);
    if (!is_met()) {
      // A reclaimed pod whose request is only learnt late has not grown.
      const bool resize =
          holds_grant() && (intent_.resize || pod.rules().qos == QosClass::dedicated);
      if (auto done = grant_jointly(policies_, trial, pod, owner_, resize, now_); !done)
        return done;
      if (auto covered = check_cover(*trial.pods().find(pod.intent.uid)); !covered) return covered;
    }
    accept(std::move(trial));
    return {};
  }

  bool stay(const Running& found) {
    Snapshot trial = proposal_;
    // What is measured to be in use on its nodes includes its own memory.
    trial.measured = {};
    if (!keep_jointly(policies_, trial, placed(), owner_, found, now_)) return false;
    trial.measured = proposal_.measured;
    accept(std::move(trial));
    return true;
  }

  // Puts it on the grant that its pod has, although that is smaller than the pod would like.
  bool join(bool at_any_size) {
    const CpuGrant* held = pod_.cpu_grant(owner_);
    if (!owner_.empty() || held == nullptr) return false;
    if (!at_any_size && (intent_.resize || *pod_.container(name())->requests.cpu > held->request)) {
      return false;
    }
    proposal_.put(placed());
    drop_ended();
    return true;
  }

  // Puts it in the shared pool.
  void wait(Standing standing, const std::string& hindrance) {
    if (ordinary()) {
      pool(placed());
      return;
    }
    Pod pod = pod_;
    drop_grants(pod, owner_);
    if (owner_.empty()) pod.intent.rules = plain(pod.rules());
    // Waiting must not make a reclaimed pod a protected one.
    if (pod_.rules().qos == QosClass::reclaimed && standing == Standing::waiting &&
        !has(pod_, Standing::predating)) {
      pod.intent.rules.qos = QosClass::reclaimed;
    }
    for (Container& container : pod.containers) {
      const bool moves_with_it =
          owner_.empty() && container.standing == Standing::placed && container.claims.empty();
      if (container.name != name() && !moves_with_it) continue;
      container.standing = standing;
      // The first reason stands, so that trying again writes nothing.
      if (container.hindrance.empty()) container.hindrance = hindrance;
    }
    pool(std::move(pod));
  }

 private:
  Arrival(const Policies& policies, Snapshot& proposal, const Intent& intent, Pod pod, Time now)
      : policies_(policies),
        proposal_(proposal),
        intent_(intent),
        pod_(std::move(pod)),
        now_(now) {}

  const std::string& name() const { return intent_.container.name; }

  Result<> note_request(std::span<const std::string> ended) {
    const Container& asked = intent_.container;
    if (const Container* known = pod_.container(name())) was_ = known->standing;
    // A pod that owns its grants whole is stored under plain rules for as long as it waits.
    has_unplaced_fellow_ = pod_.rules().ownership == Ownership::pod &&
                           (has(pod_, Standing::waiting) || has(pod_, Standing::predating));
    if (has_unplaced_fellow_) {
      pod_.intent.rules = intent_.pod.rules;
      drop_grants(pod_, "");
    }
    owner_ = pod_.owner_for(name());

    // Those that had ended when it first came count as init containers, whose CPUs and memory it
    // may take over. A debugging container asks for nothing, and may join one that still runs.
    const bool follows_init = asked.role != Role::restartable_init &&
                              asked.requests.cpu.value_or(MilliCpu{}) > MilliCpu{};
    for (Container& other : pod_.containers) {
      if (other.name == name()) continue;
      const bool named = !was_ && std::ranges::count(ended, other.name) > 0;
      if (named || (other.role == Role::init && follows_init)) {
        other.role = Role::init;
        ended_.push_back(other.name);
      }
    }
    if (owner_.empty()) {
      for (const auto& gone : std::exchange(ended_, {})) drop_container(pod_, gone);
    }

    const auto noted = container_for(pod_, asked);
    if (!noted) return failure(noted);
    Container& container = **noted;
    container.role = asked.role;
    container.index = asked.index;
    container.requests = larger_of(lasting_requests({}), asked.requests);
    container.standing = Standing::placed;
    note_total();

    if (const CpuGrant* held = pod_.cpu_grant(owner_);
        held && held->qos != class_of(pod_, owner_)) {
      drop_grants(pod_, owner_);
    }
    return {};
  }

  void note_total() {
    const Requests& stated = intent_.pod.total;
    Requests& total = pod_.intent.total;
    if (stated.cpu || intent_.resize) total.cpu = stated.cpu;
    if (!stated.memory.empty() || intent_.resize) total.memory = stated.memory;
    std::vector<Container> present = pod_.containers;
    std::erase_if(present, [&](const auto& it) { return std::ranges::count(ended_, it.name) > 0; });
    total = larger_of(total, peak_requests(present));
  }

  // The pod with every container of this owner marked as placed.
  Pod placed() const {
    Pod pod = pod_;
    for (Container& container : pod.containers) {
      if (pod.owner_for(container.name) != owner_) continue;
      container.standing = Standing::placed;
      container.hindrance.clear();
    }
    return pod;
  }

  bool is_met() const {
    const Requests asked = requests_of(pod_, owner_);
    const CpuGrant* cpu = pod_.cpu_grant(owner_);
    const MemoryGrant* memory = pod_.memory_grant(owner_);
    return cpu && memory && cpu->request == asked.cpu && memory->request == asked.memory;
  }

  // The scheduler counts only requests, so a pod may not take more than it has been counted for.
  Result<> check_cover(const Pod& pod) const {
    const std::size_t taken = pod.cpus().size();
    const MilliCpu request = *requests_of(pod, "").cpu;
    if (pod.rules().binding != Binding::exclusive || pod.cpus() == pod_.cpus() ||
        taken <= ceil_cpus(request)) {
      return {};
    }
    return refuse(Cause::invalid,
                  "it would have NUMA nodes {} with {} CPUs to itself, but requests only {}; "
                  "request cpu: {}, or drop numa_exclusive",
                  pod.nodes(), taken, request, taken);
  }

  // The scheduler has found room for it, and a crowded pool is better than none.
  void pool(Pod pod) {
    const QosClass qos = class_of(pod, owner_);
    const Requests asked = requests_of(pod, owner_);
    grant_for(pod.cpu, owner_) = {owner_, qos, *asked.cpu};
    grant_for(pod.memory, owner_) = {owner_, qos, asked.memory};
    proposal_.put(std::move(pod));
    drop_ended();
  }

  void accept(Snapshot trial) {
    proposal_ = std::move(trial);
    drop_ended();
  }

  void drop_ended() {
    if (ended_.empty()) return;
    Pod pod = *proposal_.pods().find(pod_.intent.uid);
    for (const auto& gone : ended_) drop_container(pod, gone);
    proposal_.put(std::move(pod));
  }

  const Policies& policies_;
  Snapshot& proposal_;
  const Intent& intent_;
  Pod pod_;
  Time now_;
  std::string owner_;
  std::vector<std::string> ended_;
  std::optional<Standing> was_;  // Absent for a container that is new to the ledger.
  bool has_unplaced_fellow_ = false;
};

constexpr auto fellows_predate =
    "its pod is placed as one, and has containers that ran before qrmd came; replace the pod";

void remove_all_but(Snapshot& proposal, const std::vector<PodUid>& census, Time now) {
  const std::set present(census.begin(), census.end());
  PodMap{proposal.pods()}.for_each([&](const Pod& pod) {
    if (present.contains(pod.intent.uid)) return;
    remember_departure(proposal, pod, now);
    proposal.erase(pod.intent.uid);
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
    if (fresh)
      std::ranges::transform(pod->containers, std::back_inserter(entry->second), &Container::name);
    std::erase(entry->second, found.intent.container.name);
  }
  return names;
}

void take_in(Arrival& arrival, bool installing) {
  if (arrival.predates() || (installing && !arrival.holds_grant())) {
    arrival.wait(Standing::predating, "");
  } else if (arrival.held_back()) {
    arrival.wait(Standing::waiting, fellows_predate);
  } else if (const auto placed = arrival.place(); !placed && !arrival.join(true)) {
    arrival.wait(Standing::waiting, placed.error().message);
  }
}

}  // namespace

Result<> place_container(const Policies& policies, Snapshot& proposal, const Place& request,
                         Time now) {
  const Intent& intent = request.intent;
  if (runs_on_claims(proposal, intent)) return place_claimant(policies, proposal, request, now);
  auto arrival = Arrival::note(policies, proposal, intent, request.ended, now);
  if (!arrival) return failure(arrival);
  if (intent.resize && arrival->predates()) {
    arrival->wait(Standing::predating, "");
  } else if (arrival->held_back()) {
    arrival->wait(Standing::waiting, fellows_predate);
  } else if (intent.container.standing == Standing::waiting) {
    if (!arrival->join(true)) arrival->wait(Standing::waiting, intent.container.hindrance);
  } else if (auto placed = arrival->place(); !placed && !arrival->join(false)) {
    if (!arrival->may_wait()) return placed;
    arrival->wait(Standing::waiting, placed.error().message);
  }
  return {};
}

void adopt_containers(const Policies& policies, Snapshot& proposal, const Adopt& request,
                      Time now) {
  const bool installing = request.census && !proposal.tenure->since;
  if (installing) proposal.tenure.edit().since = now;
  if (request.census) remove_all_but(proposal, *request.census, now);

  auto ended = not_running(proposal, request);
  // One that names a claim which it cannot have is taken for any other.
  std::vector<std::reference_wrapper<const Running>> others;
  for (const Running& found : request.containers) {
    if (runs_on_claims(proposal, found.intent) &&
        place_claimant(policies, proposal, {found.intent}, now))
      continue;
    others.emplace_back(found);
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
  for_each_arrival([](Arrival& arrival, const Running& found) {
    if (arrival.is_new() && !arrival.floats()) arrival.stay(found);
  });
  for (const bool ordinary : {true, false}) {
    for_each_arrival([&](Arrival& arrival, const Running& /*found*/) {
      if (arrival.ordinary() == ordinary) take_in(arrival, installing);
    });
  }
}

}  // namespace qrmd
