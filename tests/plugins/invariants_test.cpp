#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "state/claimants.h"
#include "state/domains.h"
#include "state/ledger.h"
#include "state/records.h"
#include "tests/support/claims.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_node.h"

// Random requests on random machines, with every rule checked after each.

namespace qrmd {
namespace {

std::vector<Pod> pods_in(const Snapshot& snapshot) {
  std::vector<Pod> pods;
  snapshot.pods().for_each([&](const Pod& pod) { pods.push_back(pod); });
  return pods;
}

void check_grants(const Snapshot& snapshot, const Pod& pod) {
  CpuSet lasting;
  for (const auto& grant : pod.cpu) {
    if (grant.qos != QosClass::dedicated || is_claimant(pod, grant.owner)) continue;
    ASSERT_FALSE(grant.cpus.meets(snapshot.settings().dra_cpus));
    ASSERT_TRUE(snapshot.machine().usable.contains(grant.cpus));
    ASSERT_TRUE(grant.nodes.contains(snapshot.topology().nodes_of(grant.cpus)));
    if (pod.rules().l3_domains > 0) {
      ASSERT_EQ(snapshot.topology().caches_of(grant.cpus), grant.cpus);
    } else if (pod.rules().binding != Binding::exclusive) {
      ASSERT_EQ(grant.cpus.size(), std::max<std::size_t>(ceil_cpus(grant.request), 1));
    }
    if (!grant.owner.empty() && pod.container(grant.owner)->role == Role::init) continue;
    ASSERT_FALSE(lasting.meets(grant.cpus)) << "two containers of a pod own one CPU";
    lasting |= grant.cpus;
  }
}

void check_container(const Snapshot& snapshot, const Pod& pod, const std::string& name,
                     const CpuSet& owned) {
  const auto& topology = snapshot.topology();
  if (is_claimant(pod, name)) {
    ASSERT_EQ(cpus_of(snapshot, pod, name),
              snapshot.claims().at(pod.container(name)->claims.front()).cpus);
  } else if (const auto cpus = cpus_of(snapshot, pod, name)) {
    ASSERT_FALSE(cpus->empty());
    ASSERT_TRUE(topology.cpus().contains(*cpus));
    ASSERT_FALSE(cpus->meets(snapshot.tally().claimed - pod.cpus()));
    if (const auto* grant = pod.cpu_grant(name); grant->qos == QosClass::shared) {
      ASSERT_TRUE((snapshot.machine().usable - owned).contains(*cpus)) << *cpus;
      ASSERT_TRUE(grant->nodes.empty() || topology.nodes_of(*cpus) == grant->nodes);
    }
  }
  if (const auto mems = mems_of(snapshot, pod, name)) {
    ASSERT_FALSE(mems->empty());
    const bool intrudes = std::ranges::any_of(
        *mems, [&](NumaId id) { return snapshot.tally(id).memory_exclusive > 0; });
    ASSERT_FALSE(intrudes && pod.rules().qos <= QosClass::shared &&
                 pod.rules().binding != Binding::exclusive);
  }
}

void check_invariants(const Snapshot& snapshot) {
  const auto pods = pods_in(snapshot);
  Tally recount{snapshot.topology()};
  std::map<CpuId, std::size_t> owners;
  std::map<NumaId, Pages> charged;
  CpuSet owned;
  for (const auto& [uid, claim] : snapshot.claims()) {
    recount.count(claim, 1);
    ASSERT_EQ(claim.cpus.overlap(claim.shares.front().among - owned), claim.shares.front().cpus);
    owned |= claim.cpus;
  }
  for (const auto& pod : pods) {
    recount.count(snapshot.topology(), pod, 1);
    const bool alone = pod.rules().l3_domains > 0 || pod.rules().binding == Binding::exclusive;
    for (const CpuId cpu : pod.cpus()) {
      owners[cpu] += alone ? snapshot.settings().max_ref_count : 1;
      ASSERT_LE(owners[cpu], snapshot.settings().max_ref_count);
    }
    owned |= pod.cpus();
    for (const auto& grant : pod.memory) {
      for (const auto& [node, pages] : charges_of(snapshot, pod, grant)) {
        for (const auto& [size, bytes] : pages) {
          ASSERT_LE(charged[node][size] += bytes,
                    amount_of(snapshot.machine().allocatable(node), size));
        }
      }
    }
  }
  ASSERT_TRUE(recount == snapshot.tally());
  for (const auto& pod : pods) {
    SCOPED_TRACE(pod.intent.name);
    check_grants(snapshot, pod);
    for (const auto& container : pod.containers)
      check_container(snapshot, pod, container.name, owned);
  }
}

enum class Door : std::uint8_t { kubelet, runtime };

class Story {
 public:
  Story(unsigned seed, const std::string& topology)
      : random_(seed), node_(topology.empty() ? shape() : topology) {
    Settings settings{.max_ref_count = chance(4) ? 2U : 1U};
    for (const CpuId cpu : node_.snapshot.topology().cpus()) {
      if (chance(12) && cpu != node_.snapshot.topology().cpus().front()) {
        settings.reserved_cpus.insert(cpu);
      }
    }
    const Topology& built = node_.snapshot.topology();
    for (const CpuSet& domain : domains_of(built, chance(3) ? built.cpus() : CpuSet{})) {
      if (chance(2)) settings.dra_cpus |= domain;
    }
    machine_ = must(Machine::make(built, settings));
    ledger_ = must(Ledger::open(folder_.path(), machine_));
    node_.snapshot = *ledger_->snapshot();
  }

  void play(int steps, Door door) {
    // A runtime's shared containers are never refused, so they rely on room that is kept for one.
    if (door == Door::runtime) apply(pod("qrmd", shared(), 0.1, mib(1)));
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
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool chance(std::size_t one_in) { return below(one_in) == 0; }

  std::string shape() {
    const auto nodes = fmt::format("numa:{}(memory=8GiB)", 1 + below(chance(6) ? 7 : 3));
    const auto caches = fmt::format("l3:{}", 1 + below(3));
    const std::array middles{nodes + " " + caches, "l3:1 " + nodes, nodes};
    const auto& middle = middles.at(below(3));
    const auto sockets = 1 + below(2);
    const auto cores = 2 + below(3);
    return fmt::format("pack:{} {} core:{} pu:{}", sockets, middle, cores, 1U << below(3));
  }

  Rules rules() {
    const std::array kinds{shared(),     bound_shared(), reclaimed(), bound_reclaimed(),
                           system_pod(), dedicated(),    exclusive(), bound_dedicated(),
                           guaranteed(), guaranteed(),   claim(1),    claim(2)};
    Rules rules = kinds.at(below(kinds.size()));
    rules.shares_node = !chance(12);
    if (rules.qos == QosClass::shared && chance(3)) rules.pool = chance(2) ? "a" : "b";
    if (rules.qos != QosClass::dedicated) return rules;
    if (chance(3)) rules.core_use = static_cast<CoreUse>(below(6));
    if (chance(6)) rules.even_nodes = static_cast<Strength>(below(3));
    if (chance(6)) rules.fewest_sockets = static_cast<Strength>(below(3));
    if (chance(6)) rules.apart = static_cast<Apart>(below(3));
    if (chance(8) && rules.ownership == Ownership::pod) rules.node_count = 2;
    rules.topology_policy = static_cast<TopologyPolicy>(chance(3) ? below(4) : 1);
    rules.topology_scope = static_cast<TopologyScope>(below(2));
    return rules;
  }

  Container sized(std::string name, Role role, const Rules& rules) {
    const auto& topology = machine_->topology;
    const auto per_node = topology.cpus().size() / topology.cpu_nodes().size();
    auto cpus = static_cast<double>(below(chance(4) ? 2 * per_node : per_node / 2 + 1) + 1);
    if (chance(6)) cpus -= 0.5;
    if (rules.l3_domains > 0 && !topology.l3s().empty()) {
      cpus = static_cast<double>(topology.l3s().back().size() * rules.l3_domains);
    }
    const auto node_memory = ordinary(machine_->allocatable(topology.home_nodes().front())).value;
    const Bytes memory{node_memory / 16 * static_cast<std::int64_t>(below(chance(5) ? 24 : 5))};
    return container(std::move(name), cpus, memory, role);
  }

  void act(const std::string& name) {
    const Pod* known = node_.snapshot.pods().find({name});
    if (chance(15)) {
      advise();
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

  // As a scheduler would, from what is published and unsold. It must then be prepared.
  void sell_claim(const std::string& name) {
    const CpuSet unsold = cpus_for_claims(node_.snapshot) - cpus_in_claims(node_.snapshot);
    const auto domains = domains_of(machine_->topology, unsold);
    if (domains.empty()) return;
    const CpuSet& domain = domains.at(below(domains.size()));
    const std::size_t most = unsold.overlap(domain);
    const Prepare prepare = preparation(name, name, domain, chance(2) ? most : 1 + below(most));
    EXPECT_TRUE(apply(prepare)) << refusal_;
    repeat(name, prepare);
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
    Admit admit = pod(name, rules(), std::vector<Container>{});
    const Rules& rules = admit.pod.rules;
    if (chance(5)) admit.containers.push_back(sized("setup", Role::init, rules));
    admit.containers.push_back(sized("main", Role::main, rules));
    if (chance(4)) admit.containers.push_back(sized("side", Role::sidecar, rules));
    if (chance(2)) {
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

  // Halves the shared pools, and gives reclaimed pods the rest.
  void advise() {
    Layout layout{.blocks = {{{}, machine_->settings.reserved_cpus.size(), {"reserve"}}}};
    for (const auto& [id, pool] : node_.snapshot.pools->shared) {
      layout.blocks.push_back({id.node, (pool.cpus.size() + 1) / 2, {to_string(id)}});
    }
    for (const auto& pod : pods_in(node_.snapshot)) {
      for (const auto& container : pod.containers) {
        const auto cpus = cpus_of(node_.snapshot, pod, container.name);
        if (!cpus || container.role == Role::init) continue;
        const ContainerId id{pod.intent.uid, container.name};
        if (pod.cpu_grant(id.name)->qos == QosClass::dedicated) {
          layout.blocks.push_back({{}, cpus->size(), {}, {id}});
        } else {
          layout.members[id] = to_string(pool_of(node_.snapshot, pod, id.name));
        }
      }
    }
    apply(chance(4) ? Request{Expire{Resource::cpu}} : CpuAdvice{.layout = layout});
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

  std::mt19937 random_;
  TestNode node_;
  ScratchFolder folder_;
  std::shared_ptr<const Machine> machine_;
  std::unique_ptr<Ledger> ledger_;
  std::string refusal_;
  std::map<std::string, Rules> wishes_;  // A pod that waits is not stored under its own.
};

// Set QRMD_SEEDS for a longer run.
void play_seeds(unsigned seeds, const std::string& topology = "", Door door = Door::kubelet) {
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread is running.
  setenv("TMPDIR", "/dev/shm", 1);  // Thousands of syncs would take long on a disk.
  if (const char* more = std::getenv("QRMD_SEEDS")) seeds = static_cast<unsigned>(std::stoul(more));
  // NOLINTEND(concurrency-mt-unsafe)
  int admitted = 0;
  for (unsigned seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {} {}", seed, topology));
    Story story{seed, topology};
    story.play(80, door);
    admitted += story.admitted;
  }
  EXPECT_GT(admitted, seeds * 5) << "too little was admitted for the test to mean much";
}

TEST(Invariants, HoldOnRandomMachines) { play_seeds(120); }

TEST(Invariants, HoldForContainersThatComeOneByOne) { play_seeds(60, "", Door::runtime); }

TEST(Invariants, HoldOnRealMachines) {
  const std::filesystem::path folder = SOURCE_DIR "/../shared/topologies";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no hwloc XML files in " << folder;
  for (const auto& file : std::filesystem::directory_iterator{folder}) {
    if (file.path().extension() == ".xml") play_seeds(6, file.path());
  }
}

}  // namespace
}  // namespace qrmd
