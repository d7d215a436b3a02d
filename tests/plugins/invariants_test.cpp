#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "host/scratch_folder.h"
#include "state/ledger.h"
#include "state/records.h"
#include "tests/support/dice.h"
#include "tests/support/invariants.h"
#include "tests/support/rounds.h"
#include "tests/support/test_node.h"

// Random requests on random machines, with every rule checked after each.

namespace qrmd {
namespace {

enum class Door : std::uint8_t { kubelet, runtime };

class Story : Dice {
 public:
  Story(unsigned seed, const std::string& topology)
      : Dice(seed), machine_(machine(topology)), node_(machine_) {
    ledger_ = must(Ledger::open(folder_.path(), machine_));
    node_.snapshot = *ledger_->snapshot();
  }

  void play(int steps, Door door) {
    if (door == Door::runtime) apply(Adopt{.census = std::vector<PodUid>{}});
    const CpuSet published = cpus_for_claims(node_.snapshot);
    for (int step = 0; step < steps && !testing::Test::HasFailure(); ++step) {
      const std::string name = "p" + std::to_string(below(14));
      door == Door::runtime ? act_as_runtime(name) : act(name);
      check_invariants(node_.snapshot);
      EXPECT_EQ(cpus_for_claims(node_.snapshot), published);
    }
    check_reopening();
    for (const auto& pod : pods_in(node_.snapshot)) apply(Remove{pod.intent.uid});
    for (const auto& [uid, claim] : ResourceClaims{node_.snapshot.claims()}) apply(Unprepare{uid});
    apply(Expire{Resource::cpu});
    EXPECT_TRUE(node_.snapshot.tally() == Tally{machine_->topology});
    EXPECT_EQ(free_cpus(node_.snapshot), machine_->usable);
    EXPECT_TRUE(node_.snapshot.pools->shared.empty());
  }

  int admitted = 0;

 private:
  Container sized(std::string name, Role role, const Rules& rules) {
    return Dice::sized(std::move(name), role, rules, *machine_);
  }

  void act(const std::string& name) {
    const Pod* known = node_.snapshot.pods().find({name});
    if (chance(15)) {
      apply(advice(node_.snapshot));
    } else if (node_.snapshot.claims().contains({name})) {
      use_claim(name);
    } else if (!machine_->settings.dra_cpus.empty() && chance(4)) {
      sell_claim(name);
    } else if (known == nullptr) {
      admit(name);
    } else if (chance(2)) {
      apply(Remove{{name}});
    } else if (known->container("setup") != nullptr && chance(2)) {
      apply(Finish{{{name}, "setup"}});
    } else {
      resize(Pod{*known});
    }
  }

  // What a scheduler has sold must be prepared.
  void sell_claim(const std::string& name) {
    const auto prepare = sale(name, node_.snapshot);
    if (!prepare) return;
    EXPECT_TRUE(apply(*prepare)) << refusal_;
    repeat(name, *prepare);
  }

  // The pod may have other containers, with grants of any kind.
  void use_claim(const std::string& name) {
    if (chance(3)) {
      apply(Unprepare{{name}});
      return;
    }
    const Admit admit = pod(name, shared(), {sized("claimant", Role::sidecar, shared())});
    EXPECT_TRUE(apply(on_claims(admit, {{name}}))) << refusal_;
  }

  void act_as_runtime(const std::string& name) {
    if (node_.snapshot.pods().find({name}) == nullptr) {
      wishes_[name] = rules();
    } else if (chance(3)) {
      apply(Remove{{name}});
      return;
    }
    const Rules& rules = wishes_[name];
    const std::array containers{sized("setup", Role::init, rules), sized("main", Role::main, rules),
                                sized("main", Role::main, rules),
                                sized("side", Role::sidecar, rules)};
    const Intent intent{pod(name, rules, 0).pod, containers.at(below(4)), chance(4)};
    if (chance(3)) {
      adopt(intent);
    } else if (apply(Place{intent})) {
      check_placed(intent, Place{intent});
    } else {
      EXPECT_TRUE(rules.qos == QosClass::dedicated || rules.bound()) << refusal_;
    }
  }

  // It is found on no CPUs, or on a run of about as many as it requests.
  void adopt(const Intent& intent) {
    Running found{intent};
    std::size_t skip = below(machine_->topology.cpus().size() * 3 / 2);
    const std::size_t count = ceil_cpus(*intent.container.requests.cpu) + below(3);
    for (const CpuId cpu : machine_->topology.cpus()) {
      if (skip > 0) {
        --skip;
      } else if (found.cpus.size() + 1 < count) {
        found.cpus.insert(cpu);
      }
    }
    if (chance(2)) found.mems = machine_->topology.nodes_of(found.cpus);
    Adopt adopt{{found}};
    if (chance(4)) {
      adopt.census = {intent.pod.uid};
      for (const auto& it : pods_in(node_.snapshot)) adopt.census->push_back(it.intent.uid);
    }
    ASSERT_TRUE(apply(adopt)) << refusal_;
    check_placed(intent, adopt);
  }

  void check_placed(const Intent& intent, const Request& request) {
    const Pod& pod = node_.find(intent.pod.name);
    for (const Container& it : pod.containers) {
      ASSERT_TRUE(cpus_of(node_.snapshot, pod, it.name) && mems_of(node_.snapshot, pod, it.name));
    }
    // One that waits may fit at the second try, once its init container has made room.
    if (pod.container(intent.container.name)->standing == Standing::placed)
      repeat(intent.pod.name, request);
  }

  void admit(const std::string& name) {
    const Admit admit = any_pod(name, *machine_);
    // Claims need a runtime, which never asks for one resource alone.
    if (chance(2) || !machine_->settings.dra_cpus.empty()) {
      if (apply(admit)) repeat(name, admit);
      return;
    }
    for (const auto& container : admit.containers) {
      for (const auto resource : {Resource::memory, Resource::cpu}) {
        if (!chance(10)) allocate({resource, {admit.pod, container}});
      }
    }
  }

  // On one of the hinted node sets, which must then do, or now and then on any node.
  void allocate(Allocate request) {
    const auto hints =
        hints_for(node_.policies, node_.snapshot, request.resource, request.intent, node_.now);
    const bool hinted = hints && !hints->empty() && !chance(5);
    const auto nodes = machine_->topology.nodes();
    request.nodes = hinted ? hints->at(below(hints->size())).nodes : NodeSet{};
    if (!hinted && chance(2)) request.nodes = {nodes[below(nodes.size())].id};
    const bool granted = apply(request);
    if (request.intent.pod.rules.qos != QosClass::reclaimed) {
      EXPECT_TRUE(granted || !hinted) << refusal_;
    }
    if (granted) repeat(request.intent.pod.name, request);
  }

  void repeat(const std::string& name, const Request& request) {
    if (node_.snapshot.pods().find({name}) == nullptr) return;
    const Pod before = node_.find(name);
    const auto revision = node_.snapshot.revision();
    EXPECT_TRUE(apply(request)) << refusal_;
    EXPECT_EQ(node_.snapshot.revision(), revision)
        << "repeating changed the ledger: " << to_record(before) << "\n"
        << to_record(node_.find(name));
    ++admitted;
  }

  void resize(const Pod& before) {
    Admit admit{before.intent, {}};
    admit.pod.total = {};
    for (const auto& it : before.containers) {
      if (it.role != Role::init)
        admit.containers.push_back(sized(it.name, it.role, before.rules()));
    }
    if (admit.containers.empty()) return;
    const bool resized =
        chance(2) ? apply(admit) : apply(allocation(Resource::cpu, admit, {}, true));
    if (!resized) return;
    for (const auto& was : before.cpu) {
      const CpuSet& now = node_.find(before.intent.name).cpu_grant(was.owner)->cpus;
      EXPECT_TRUE(now.size() >= was.cpus.size() ? now.contains(was.cpus) : was.cpus.contains(now));
    }
  }

  bool apply(const Request& request) {
    auto proposal = decide(node_.policies, node_.snapshot, request, node_.now);
    if (!proposal) {
      refusal_ = proposal.error().message;
      return false;
    }
    EXPECT_EQ(ledger_->commit(std::move(*proposal)), Ledger::Outcome::done);
    node_.snapshot = *ledger_->snapshot();
    return true;
  }

  void check_reopening() {
    ledger_.reset();
    ledger_ = must(Ledger::open(folder_.path(), machine_));
    const auto [recovered, dropped] = recover(node_.policies, *ledger_->snapshot());
    for (const auto& [pod, reason] : dropped) ADD_FAILURE() << pod.name << ": " << reason;
    EXPECT_TRUE(pods_in(recovered) == pods_in(node_.snapshot));
    EXPECT_TRUE(recovered.claims() == node_.snapshot.claims());
    EXPECT_TRUE(recovered.tenure == node_.snapshot.tenure);
    EXPECT_TRUE(recovered.pools == node_.snapshot.pools);
    EXPECT_TRUE(recovered.departures == node_.snapshot.departures);
    node_.snapshot = *ledger_->snapshot();
  }

  std::shared_ptr<const Machine> machine_;
  TestNode node_;
  ScratchFolder folder_;
  std::unique_ptr<Ledger> ledger_;
  std::string refusal_;
  std::map<std::string, Rules> wishes_;  // A pod that waits is not stored under its own.
};

void play_seeds(unsigned seeds, const std::string& topology = "", Door door = Door::kubelet) {
  keep_scratch_files_in_memory();
  seeds = rounds("QRMD_SEEDS", seeds);
  int admitted = 0;
  for (unsigned seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {} {}", seed, topology));
    Story story{seed, topology};
    story.play(80, door);
    admitted += story.admitted;
  }
  EXPECT_GT(admitted, seeds * 5) << "too little was admitted for the test to mean much";
}

TEST(Invariants, HoldOnRandomMachines) { play_seeds(sanitized ? 20 : 120); }

TEST(Invariants, HoldForContainersThatComeOneByOne) {
  play_seeds(sanitized ? 15 : 60, "", Door::runtime);
}

TEST(Invariants, HoldOnRealMachines) {
  const char* folder = std::getenv("QRMD_MACHINES");  // NOLINT(concurrency-mt-unsafe): one thread.
  if (folder == nullptr) GTEST_SKIP() << "QRMD_MACHINES names no folder of hwloc XML files";
  int machines = 0;
  for (const auto& file : std::filesystem::directory_iterator{folder}) {
    if (file.path().extension() != ".xml") continue;
    play_seeds(6, file.path());
    ++machines;
  }
  EXPECT_GT(machines, 0) << "no XML file in " << folder;
}

}  // namespace
}  // namespace qrmd
