#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "state/intent.h"

// What an advisor says. A part that it leaves out stays as it was.

namespace qrmd {

enum class Advisor : std::uint8_t { built_in, external };
constexpr auto names_of(Advisor /*unused*/) {
  return std::to_array<std::string_view>({"built-in", "external"});
}

// Pools that advice names besides the shared ones.
constexpr std::string_view reserve_pool = "reserve";
constexpr std::string_view reclaim_pool = "reclaim";

template <class Unit>
using ByNode = std::map<NumaId, Unit>;

struct ContainerId {
  PodUid pod;
  std::string name;

  auto operator<=>(const ContainerId&) const = default;
};

// So many CPUs, which all the block's users share. Two blocks have no CPU in common.
struct Block {
  std::optional<NumaId> node;  // Absent means anywhere.
  std::size_t cpus = 0;
  std::vector<std::string> pools;       // Such as "share", "share-NUMA1", "reclaim" and "reserve".
  std::vector<ContainerId> containers;  // Dedicated ones.
};

// The sizes of all pools. qrmd picks the CPUs.
struct Layout {
  std::vector<Block> blocks;
  std::map<ContainerId, std::string> members;  // The pool of each shared or reclaimed container.
  bool shared_overlaps_reclaimed = false;
};

struct CpuAdvice {
  Advisor from = Advisor::external;
  std::optional<Layout> layout;
  std::optional<ByNode<MilliCpu>> headroom;  // What reclaimed pods may request in all.
};

struct MemoryAdvice {
  Advisor from = Advisor::external;
  std::optional<ByNode<Bytes>> headroom;
  // Measured: what a new protected pod could get, counting what the kernel or qrmd can reclaim.
  std::optional<ByNode<Bytes>> obtainable;
  std::map<ContainerId, Bytes> limits;
};

}  // namespace qrmd
