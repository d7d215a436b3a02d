#include "plugins/arrival.h"

#include "plugins/dra.h"
#include "plugins/joint.h"
#include "plugins/owner.h"
#include "plugins/roster.h"
#include "state/rules.h"

namespace qrmd {
namespace {

constexpr auto fellows_predate =
    "its pod is placed as one, and has containers that ran before qrmd came; replace the pod";

// Whether the pod would rather not run than run in the shared pool.
bool demands_its_place(const Rules& rules) {
  return rules.ownership == Ownership::pod || insists(rules.core_use) ||
         insists(rules.topology_policy);
}

bool has(const Pod& pod, Standing standing) {
  return std::ranges::count(pod.containers, standing, &Container::standing) > 0;
}

}  // namespace

Result<> place_container(const Policies& policies, Snapshot& proposal, const Place& request,
                         Time now) {
  const Intent& intent = request.intent;
  if (runs_on_claims(proposal, intent)) return place_claimant(policies, proposal, request, now);
  auto arrival = Arrival::note(policies, proposal, intent, request.ended, now);
  return arrival ? arrival->admit() : failure(arrival);
}

Result<Arrival> Arrival::note(const Policies& policies, Snapshot& proposal, const Intent& intent,
                              std::span<const std::string> ended, Time now) {
  if (intent.container.name.empty()) return refuse(Cause::invalid, "its container has no name");
  auto pod = pod_for(proposal, intent.pod, now);
  if (!pod) return failure(pod);
  Arrival arrival{policies, proposal, intent, std::move(*pod), now};
  if (const auto noted = arrival.note_request(ended); !noted) return failure(noted);
  return arrival;
}

Result<> Arrival::admit() {
  if (intent_.resize && predates()) {
    wait(Standing::predating, "");
  } else if (held_back()) {
    wait(Standing::waiting, fellows_predate);
  } else if (intent_.container.standing == Standing::waiting) {
    if (!join()) wait(Standing::waiting, intent_.container.hindrance);
  } else if (auto granted = place(); !granted && !(could_make_do() && join())) {
    if (demands_its_place(pod_.rules())) return granted;
    wait(Standing::waiting, granted.error().message);
  }
  return {};
}

void Arrival::keep_pin(const Running& found) {
  const bool is_new = !was_ && !holds_grant() && !has_unplaced_fellow_;
  if (!is_new || floats()) return;
  Snapshot trial = proposal_;
  // What is measured to be in use on its nodes includes its own memory.
  trial.measured = {};
  if (!keep_jointly(policies_, trial, placed(), owner_, found, now_)) return;
  trial.measured = proposal_.measured;
  accept(std::move(trial));
}

void Arrival::take_in(bool first_census) {
  if (predates() || (first_census && !holds_grant())) {
    wait(Standing::predating, "");
  } else if (held_back()) {
    wait(Standing::waiting, fellows_predate);
  } else if (const auto granted = place(); !granted && !join()) {
    wait(Standing::waiting, granted.error().message);
  }
}

bool Arrival::is_plain() const {
  return owner_.empty() ? pod_.rules() == plain_rules(pod_.rules()) : floats();
}

Result<> Arrival::note_request(std::span<const std::string> ended) {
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
  const bool follows_init =
      asked.role != Role::restartable_init && asked.requests.cpu.value_or(MilliCpu{}) > MilliCpu{};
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
  container.requests = stated_in_full(asked.requests);
  container.standing = Standing::placed;
  note_total();

  if (const CpuGrant* held = pod_.cpu_grant(owner_); held && held->qos != class_of(pod_, owner_)) {
    drop_grants(pod_, owner_);
  }
  return {};
}

void Arrival::note_total() {
  const Requests& stated = intent_.pod.total;
  Requests& total = pod_.intent.total;
  if (stated.cpu || intent_.resize) total.cpu = stated.cpu;
  if (!stated.memory.empty() || intent_.resize) total.memory = stated.memory;
  std::vector<Container> present = pod_.containers;
  std::erase_if(present, [&](const auto& it) { return std::ranges::count(ended_, it.name) > 0; });
  total = larger_of(total, peak_requests(present));
}

// Whether it needs no particular CPUs or nodes, so that it can always be served.
bool Arrival::floats() const {
  return !pod_.rules().bound() && class_of(pod_, owner_) != QosClass::dedicated;
}

// One that comes marked as waiting has restarted since the ledger noted it.
bool Arrival::predates() const {
  return was_ == Standing::predating && intent_.container.standing != Standing::waiting;
}

// A pod that owns its grants whole can move only as one.
bool Arrival::held_back() const { return owner_.empty() && has(pod_, Standing::predating); }

bool Arrival::is_met() const {
  const Requests asked = requests_of(pod_, owner_);
  const CpuGrant* cpu = pod_.cpu_grant(owner_);
  const MemoryGrant* memory = pod_.memory_grant(owner_);
  return cpu && memory && cpu->request == asked.cpu && memory->request == asked.memory;
}

// Whether its owner's grant would do for this container by itself.
bool Arrival::could_make_do() const {
  const CpuGrant* held = pod_.cpu_grant(owner_);
  return held != nullptr && !intent_.resize &&
         *pod_.container(name())->requests.cpu <= held->request;
}

// The pod with every container of this owner marked as placed.
Pod Arrival::placed() const {
  Pod pod = pod_;
  for (Container& container : pod.containers) {
    if (pod.owner_for(container.name) != owner_) continue;
    container.standing = Standing::placed;
    container.hindrance.clear();
  }
  return pod;
}

// Gives it what its rules say. A refusal leaves the proposal as it was.
Result<> Arrival::place() {
  Pod pod = placed();
  if (floats()) {
    pool(std::move(pod));
    return {};
  }
  Snapshot trial = proposal_;
  trial.put(pod);
  if (!is_met()) {
    // A reclaimed pod whose request is only learnt late has not grown.
    const bool resize = holds_grant() && (intent_.resize || pod.rules().qos == QosClass::dedicated);
    auto done = grant_jointly(policies_, trial, pod, owner_, resize, now_);
    if (!done) return done;
    if (auto covered = check_cover(*trial.pods().find(pod.intent.uid)); !covered) return covered;
  }
  accept(std::move(trial));
  return {};
}

// The scheduler counts only requests, so a pod may not take more than it has been counted for.
Result<> Arrival::check_cover(const Pod& pod) const {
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

// Puts it on the grant that its pod has, although that is smaller than the pod would like.
bool Arrival::join() {
  if (!owner_.empty() || !holds_grant()) return false;
  put(placed());
  return true;
}

// Puts it in the shared pool.
void Arrival::wait(Standing standing, const std::string& hindrance) {
  if (is_plain()) {
    pool(placed());
    return;
  }
  Pod pod = pod_;
  drop_grants(pod, owner_);
  if (owner_.empty()) pod.intent.rules = plain_rules(pod.rules());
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

// The scheduler has found room for it, and a crowded pool is better than none.
void Arrival::pool(Pod pod) {
  const QosClass qos = class_of(pod, owner_);
  const Requests asked = requests_of(pod, owner_);
  grant_for(pod.cpu, owner_) = {owner_, qos, *asked.cpu};
  grant_for(pod.memory, owner_) = {owner_, qos, asked.memory};
  put(std::move(pod));
}

void Arrival::accept(Snapshot trial) {
  proposal_ = std::move(trial);
  if (!ended_.empty()) put(*proposal_.pods().find(pod_.intent.uid));
}

void Arrival::put(Pod pod) {
  for (const auto& gone : ended_) drop_container(pod, gone);
  proposal_.put(std::move(pod));
}

}  // namespace qrmd
