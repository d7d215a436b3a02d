#include "tests/simulation/world.h"

#include <ranges>

#include "host/supervisor/request_queue.h"
#include "plugins/cpu/policy.h"
#include "plugins/cpu/spare.h"
#include "plugins/memory/policy.h"
#include "state/ledger.h"
#include "state/records.h"
#include "tests/support/invariants.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;

template <class Sound>
class Flaky : public Sound {
 public:
  explicit Flaky(std::function<bool()> fails) : fails_(std::move(fails)) {}
  Result<std::unique_ptr<Bid>> bid(const Ask& ask) const override {
    if (fails_()) throw std::runtime_error("a fault of the simulation's");
    return Sound::bid(ask);
  }

 private:
  std::function<bool()> fails_;
};

std::shared_ptr<const Machine> unplugged(const Machine& machine, const CpuSet& gone) {
  const Topology& old = machine.topology;
  Topology::Parts parts{.nodes = {old.nodes().begin(), old.nodes().end()}};
  for (auto& node : parts.nodes) node.cpus -= gone;
  const auto keep = [&](std::vector<CpuSet>& level, const CpuSet& cpus) {
    if (!gone.contains(cpus)) level.push_back(cpus - gone);
  };
  for (const auto& socket : old.sockets()) keep(parts.sockets, socket);
  for (const auto& l3 : old.l3s()) keep(parts.l3s, l3);
  for (const CpuId cpu : old.cpus()) {
    if (old.siblings(cpu).front() == cpu) keep(parts.cores, old.cores_of({cpu}));
  }
  Settings settings = machine.settings;
  settings.reserved_cpus -= gone;
  settings.dra_cpus -= gone;
  return must(Machine::make(Topology{std::move(parts)}, settings));
}

void check_effect(const Request& request, const Snapshot& after) {
  if (const auto* remove = std::get_if<Remove>(&request)) {
    EXPECT_EQ(after.pods().find(remove->uid), nullptr) << "a removed pod is still there";
  } else if (const auto* prepare = std::get_if<Prepare>(&request)) {
    EXPECT_TRUE(after.claims().contains(prepare->claim.uid));
  } else if (const auto* admit = std::get_if<Admit>(&request)) {
    const Pod* pod = after.pods().find(admit->pod.uid);
    ASSERT_NE(pod, nullptr) << "an admitted pod is not there";
    EXPECT_TRUE(cpus_of(after, *pod, "main") && mems_of(after, *pod, "main"));
  }
}

// Doors and reactors pass over the pods that a change is said to leave alone.
void check_bystanders(const Snapshot& before, const Snapshot& after) {
  if (moves_bystanders(before, after)) return;
  after.pods().for_each([&](const Pod& pod) {
    if (std::ranges::count(after.touched(), pod.intent.uid) > 0) return;
    const Pod* was = before.pods().find(pod.intent.uid);
    ASSERT_NE(was, nullptr) << "a pod came unannounced";
    for (const Container& container : pod.containers) {
      EXPECT_EQ(cpus_of(before, *was, container.name), cpus_of(after, pod, container.name));
      EXPECT_EQ(mems_of(before, *was, container.name), mems_of(after, pod, container.name));
    }
  });
}

}  // namespace

World::World(unsigned seed)
    : dice_(seed),
      machine_(dice_.machine()),
      controller_(20ms),
      disk_([this](auto operation) { return disk_fails(operation); }) {
  const auto fails = [this] { return faults_ && dice_.chance(40); };
  policies_ = {std::make_shared<Flaky<CpuPolicy>>(fails),
               std::make_shared<Flaky<MemoryPolicy>>(fails)};
  life_ = Life::start(folder_->path(), machine_, policies_, *this, [this] { return now_; });
  published_ = life_->snapshot();
}

World::~World() { faults_ = false; }

void World::play(int steps) {
  for (int count = 0; count < steps && !testing::Test::HasFailure(); ++count) {
    faults_ = true;
    step();
    if (remains_) restart();
  }
  faults_ = false;
  while (life_->runnable() > 0) life_->run(dice_.below(life_->runnable()));
  EXPECT_TRUE(unanswered_.empty()) << "a request was never answered";
  EXPECT_EQ(published_, life_->snapshot()) << "observers missed a change";
  while (const auto due = controller_.next_step()) controller_.relax(*published_, *due);
  EXPECT_TRUE(controller_.throttles(*published_).empty()) << "a throttle never lifts";
  crash();
  restart();
}

void World::step() {
  const std::size_t runnable = life_->runnable();
  if (dice_.chance(150)) {
    crash();
  } else if (dice_.chance(100)) {
    now_ += std::chrono::hours{dice_.below(48)} - 24h;
  } else if (dice_.chance(20)) {
    press();
  } else if (runnable == 0 || dice_.chance(6)) {
    submit(clients_.next(*life_->snapshot()));
  } else if (dice_.chance(60)) {
    life_->kill(dice_.below(runnable));
  } else {
    life_->run(dice_.below(runnable));
  }
}

void World::submit(const Request& request) {
  unanswered_.emplace(++tickets_, request);
  life_->submit(request, [this, ticket = tickets_](const auto& it) { answered(ticket, it); });
}

void World::answered(int ticket, const Result<SnapshotPtr>& result) {
  if (published_ == nullptr) return;  // It comes from a life that has crashed.
  const auto open = unanswered_.find(ticket);
  ASSERT_NE(open, unanswered_.end()) << "a request was answered twice";
  const Request& request = open->second;
  const auto pod = pod_of(request);
  EXPECT_TRUE(pod.empty() ||
              std::none_of(unanswered_.begin(), open,
                           [&](const auto& earlier) { return pod_of(earlier.second) == pod; }))
      << "a request overtook an earlier one of its pod";
  if (result) check_effect(request, **result);
  const std::string outcome = result ? "granted" : std::string{to_string(result.error().cause)};
  if (outcome == "storage") unsure_.push_back(request);
  ++happenings_[outcome];
  trace_ += fmt::format("{} kind {} {} {}\n", ticket, request.index(), pod,
                        result ? to_string(free_cpus(**result)) : result.error().message);
  unanswered_.erase(open);
}

void World::changed(const SnapshotPtr& before, const SnapshotPtr& after) {
  if (published_ == nullptr) return;
  EXPECT_EQ(before, published_) << "observers missed a change";
  EXPECT_GT(after->revision(), before->revision());
  if (&before->machine() != &after->machine()) note_lost_room(*after);
  check_invariants(*after, room_);
  check_pins_kept(*before, *after);
  check_bystanders(*before, *after);
  published_ = after;
}

void World::restarted(std::string_view actor) { ++happenings_[fmt::format("{} restart", actor)]; }

void World::press() {
  const Snapshot& seen = *published_;
  const CpuSet cpus = seen.topology().cache(seen.topology().cpus().front());
  Pressure pressure{.cpus = cpus, .contested = dice_.some(cpus, 2)};
  for (const auto& pod : pods_in(seen)) pressure.offenders.push_back(pod.intent.uid);
  controller_.relax(seen, moment_ += std::chrono::milliseconds{dice_.below(30)});
  if (controller_.press(seen, pressure, moment_)) ++happenings_["throttle"];
  const Throttles throttles = controller_.throttles(seen);
  for (const auto& [uid, throttle] : throttles) {
    const Pod& pod = *seen.pods().find(uid);
    EXPECT_EQ(pod.rules().qos, QosClass::reclaimed) << "a protected pod is throttled";
    const auto left = cpus_now(seen, throttles, pod, "main");
    EXPECT_TRUE(!left || !left->empty());
  }
}

// Faults come in bursts, so that they also meet the repair of the one before.
bool World::disk_fails(FaultyDisk::Operation /*operation*/) {
  if (!faults_) return false;
  if (dice_.chance(400)) crash();
  if (failing_operations_ == 0 && dice_.chance(80)) {
    failing_operations_ = 1 + static_cast<int>(dice_.below(4));
  }
  return failing_operations_ > 0 && failing_operations_-- > 0;
}

void World::crash() {
  if (remains_) return;
  remains_ = std::make_unique<ScratchFolder>();
  std::filesystem::copy(folder_->path(), remains_->path());
  ++happenings_["crash"];
}

void World::restart() {
  faults_ = false;
  const SnapshotPtr acknowledged = std::exchange(published_, nullptr);
  machine_ = must(Machine::make(machine_->topology, acknowledged->settings()));
  life_.reset();
  folder_ = std::move(remains_);

  const SnapshotPtr stored = must(Ledger::open(folder_->path(), machine_))->snapshot();
  EXPECT_FALSE(exists(folder_->path() / "ledger.db.damaged-1")) << "a crash damaged the ledger";
  check_pins_kept(*acknowledged, *stored);
  for (const auto& pod : pods_in(*stored)) {
    EXPECT_TRUE(acknowledged->pods().find(pod.intent.uid) || may_move(pod)) << "a pod came back";
  }
  const bool settled = unanswered_.empty() && unsure_.empty();
  EXPECT_TRUE(!settled || (pods_in(*stored) == pods_in(*acknowledged) &&
                           stored->claims() == acknowledged->claims()));
  unanswered_.clear();
  unsure_.clear();

  const CpuSet& usable = machine_->usable;
  const CpuSet gone = dice_.some(usable - CpuSet{usable.front()}, dice_.chance(2) ? 8 : 1000);
  if (!gone.empty()) ++happenings_["unplug"];
  machine_ = unplugged(*machine_, gone);
  life_ = Life::start(folder_->path(), machine_, policies_, *this, [this] { return now_; });
  published_ = life_->snapshot();
  note_lost_room(*published_);
  check_invariants(*published_, room_);
  EXPECT_TRUE(!settled || !gone.empty() || life_->dropped_at_start().empty())
      << life_->dropped_at_start().front().reason;
  controller_ = SuppressionController{20ms};
}

void World::note_lost_room(const Snapshot& shrunk) {
  if (open_cpu_count(shrunk) == 0 || shrunk.settings().dra_cpus.contains(pool_zone(shrunk, {})) ||
      open_memory_nodes(shrunk).empty()) {
    room_ = Room::lost;
  }
}

// Whether a request whose outcome is still open could change what the pod has.
bool World::may_move(const Pod& pod) const {
  const auto concerns = [&](const Request& request) {
    return pod_of(request) == pod.intent.uid.text || std::holds_alternative<Adopt>(request) ||
           (std::holds_alternative<Unprepare>(request) && pod.intent.name.starts_with('c'));
  };
  return std::ranges::any_of(unanswered_ | std::views::values, concerns) ||
         std::ranges::any_of(unsure_, concerns);
}

void World::check_pins_kept(const Snapshot& before, const Snapshot& after) const {
  before.pods().for_each([&](const Pod& pod) {
    if (may_move(pod)) return;
    const Pod* now = after.pods().find(pod.intent.uid);
    ASSERT_NE(now, nullptr) << pod.intent.name << " was lost";
    EXPECT_TRUE(now->cpus().contains(pod.cpus())) << to_record(pod) << "\n" << to_record(*now);
  });
}

}  // namespace qrmd
