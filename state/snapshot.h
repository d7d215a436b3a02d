#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "state/advice.h"
#include "state/claim.h"
#include "state/machine.h"
#include "state/pod_map.h"
#include "state/tally.h"

namespace qrmd {

struct Pool {
  // The size that an advisor gave it, and what its pods requested then.
  struct Advised {
    std::size_t cpus = 0;
    MilliCpu requested;
    bool operator==(const Advised&) const = default;
  };

  CpuSet cpus;
  std::optional<Advised> advised;

  bool operator==(const Pool&) const = default;
};

// An external advisor's layout, as far as the pools do not show it.
struct AdvisedLayout {
  CpuSet reclaim;
  CpuSet lent;                          // The part of it that dedicated pods own.
  std::map<ContainerId, PoolId> moved;  // Containers sent to a pool that is not their own.
  bool shared_overlaps_reclaimed = false;

  bool operator==(const AdvisedLayout&) const = default;
};

struct Pools {
  std::map<PoolId, Pool> shared;
  std::optional<AdvisedLayout> layout;

  bool operator==(const Pools&) const = default;
};

// One advisor's standing figures.
struct Figures {
  std::optional<ByNode<MilliCpu>> cpu_headroom;
  std::optional<ByNode<Bytes>> memory_headroom;
  std::optional<ByNode<Bytes>> obtainable_memory;

  bool operator==(const Figures&) const = default;
};

// The bound dedicated pods that last left a node, so that it can wait for their return.
struct Departures {
  struct Departure {
    std::string name_space;
    std::string name;
    Time at;
    bool operator==(const Departure&) const = default;
  };

  std::optional<Departure> exclusive;
  std::optional<Departure> other;

  bool operator==(const Departures&) const = default;
};

// How long qrmd has served this node.
struct Tenure {
  std::optional<Time> since;  // When it first took in the containers that were running.

  bool operator==(const Tenure&) const = default;
};

// A value that copies share until one of them edits it.
template <class T>
class CopyOnWrite {
 public:
  const T& operator*() const { return *value_; }
  const T* operator->() const { return value_.get(); }
  // The reference is good until this is next copied or edited.
  T& edit() {
    auto copy = std::make_shared<T>(*value_);
    value_ = copy;
    return *copy;
  }
  bool operator==(const CopyOnWrite& other) const {
    return value_ == other.value_ || *value_ == *other.value_;
  }

 private:
  std::shared_ptr<const T> value_ = std::make_shared<T>();
};

// The ledger at one revision. A copy is cheap, whatever the number of pods. Published snapshots
// are const and may be read from any thread. A policy proposes a change by editing a copy.
class Snapshot {
 public:
  explicit Snapshot(std::shared_ptr<const Machine> machine)
      : machine_(std::move(machine)), tally_(machine_->topology) {}

  const Machine& machine() const { return *machine_; }
  const Topology& topology() const { return machine_->topology; }
  const Settings& settings() const { return machine_->settings; }
  const PodMap& pods() const { return pods_; }
  const ResourceClaims& claims() const { return *claims_; }
  const Tally& tally() const { return tally_; }
  const NodeTally& tally(NumaId node) const { return tally_.nodes[topology().position(node)]; }

  void put(Pod pod);
  void erase(const PodUid& uid);
  void put_claim(ResourceClaim claim);
  void erase_claim(const ClaimUid& uid);
  // Counts all that it holds against another machine's settings.
  void set_machine(std::shared_ptr<const Machine> machine);
  std::uint64_t next_serial() const { return last_serial_ + 1; }

  // A proposal keeps the revision that it was made from, until the ledger accepts it.
  std::uint64_t revision() const { return revision_; }
  // The pods put or erased since then. In a published snapshot, by the change that made it.
  const std::vector<PodUid>& touched() const { return touched_; }
  Snapshot propose() const;
  void set_revision(std::uint64_t revision) { revision_ = revision; }

  CopyOnWrite<Pools> pools;
  CopyOnWrite<ByNode<Departures>> departures;
  CopyOnWrite<Tenure> tenure;
  CopyOnWrite<Figures> advised;   // From an external advisor.
  CopyOnWrite<Figures> measured;  // From the built-in one. Not stored.

 private:
  void touch(const PodUid& uid);

  std::shared_ptr<const Machine> machine_;
  PodMap pods_;
  CopyOnWrite<ResourceClaims> claims_;
  Tally tally_;
  std::vector<PodUid> touched_;
  std::uint64_t revision_ = 0;
  std::uint64_t last_serial_ = 0;
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

}  // namespace qrmd
