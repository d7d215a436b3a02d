#pragma once

#include <gtest/gtest.h>

#include "state/claimants.h"
#include "state/placement.h"
#include "state/records.h"
#include "tests/support/machines.h"

// What must be true of every snapshot, worked out afresh from its pods.

namespace qrmd {

inline std::vector<Pod> pods_in(const Snapshot& snapshot) {
  std::vector<Pod> pods;
  snapshot.pods().for_each([&](const Pod& pod) { pods.push_back(pod); });
  return pods;
}

inline std::string records_of(const std::vector<Pod>& pods) {
  std::string lines;
  for (const auto& pod : pods) lines += "\n" + to_record(pod);
  return lines;
}

inline void check_grants(const Snapshot& snapshot, const Pod& pod) {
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

// Where the last CPUs of a pool have been unplugged or reserved, its pods run wherever they can.
enum class Room : std::uint8_t { kept, lost };

inline void check_container(const Snapshot& snapshot, const Pod& pod, const std::string& name,
                            const CpuSet& owned, Room room) {
  const auto& topology = snapshot.topology();
  if (is_claimant(pod, name)) {
    ASSERT_EQ(cpus_of(snapshot, pod, name),
              snapshot.claims().at(pod.container(name)->claims.front()).cpus);
  } else if (const auto cpus = cpus_of(snapshot, pod, name)) {
    ASSERT_FALSE(cpus->empty());
    ASSERT_TRUE(topology.cpus().contains(*cpus));
    ASSERT_TRUE(snapshot.tally().claimed == topology.cpus() ||
                !cpus->meets(snapshot.tally().claimed - pod.cpus()));
    if (const auto* grant = pod.cpu_grant(name);
        grant->qos == QosClass::shared && room == Room::kept) {
      ASSERT_TRUE((snapshot.machine().usable - owned).contains(*cpus)) << *cpus;
      ASSERT_TRUE(grant->nodes.empty() || topology.nodes_of(*cpus) == grant->nodes);
    }
  }
  if (const auto mems = mems_of(snapshot, pod, name)) {
    ASSERT_FALSE(mems->empty());
    const auto sealed = [&](NumaId id) { return snapshot.tally(id).memory_exclusive > 0; };
    const bool must_intrude =
        room == Room::lost && std::ranges::all_of(topology.home_nodes(), sealed);
    ASSERT_FALSE(std::ranges::any_of(*mems, sealed) && !must_intrude &&
                 pod.rules().qos <= QosClass::shared && pod.rules().binding != Binding::exclusive);
  }
}

inline void check_invariants(const Snapshot& snapshot, Room room = Room::kept) {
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
    check_grants(snapshot, pod);
    for (const auto& container : pod.containers)
      check_container(snapshot, pod, container.name, owned, room);
    ASSERT_FALSE(testing::Test::HasFailure())
        << "of " << to_record(pod) << "\nbeside" << records_of(pods);
  }
}

}  // namespace qrmd
