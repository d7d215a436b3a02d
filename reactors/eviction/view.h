#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reactors/pace.h"
#include "state/pressure.h"
#include "state/spread.h"

// All that the rules know of the node. It holds only pods that are reclaimed in the ledger, so no
// rule can choose another.

namespace qrmd::eviction {

enum class Standing : std::uint8_t {
  running,
  spared,   // It cannot be evicted for now, and what it holds is not about to be free.
  leaving,  // In its own time.
  hurried,  // Within the short grace period of an urgent eviction.
};

struct Candidate {
  PodUid uid;
  std::string name_space;
  std::string name;
  std::int32_t priority = 0;
  Standing standing = Standing::running;

  std::optional<NumaId> node;  // Where it is bound.
  CpuSet cpus;
  bool stranded = false;  // No CPU is left to lend, so it waits on those kept for others.
  MilliCpu cpu_request;
  Bytes memory_request;
  std::optional<double> tolerance;
  std::optional<double> rss_threshold;

  MilliCpu cpu_use;
  ByNode<Bytes> memory;  // Without clean page cache. Empty where it could not be measured.
  std::optional<Suppression> suppression;

  bool going() const { return standing == Standing::leaving || standing == Standing::hurried; }
  Bytes memory_on(const NodeSet& nodes) const;
  Bytes all_memory() const { return sum_of(memory); }
};

// Memory that protected pods cannot go beyond.
struct Zone {
  enum class Kind : std::uint8_t { machine, pods_limit, bound_nodes };

  Kind kind = Kind::machine;
  NodeSet nodes;
  Bytes total;
  Bytes available;        // Free, or clean page cache.
  bool stalling = false;  // Protected pods have just had to reclaim memory there.
};

// A cgroup of reclaimed pods that holds more than its memory.high, and cannot give it back.
struct Overdraft {
  std::string cgroup;
  Bytes excess;
  std::vector<PodUid> pods;
};

struct View {
  Instant at;  // When the reading began.
  std::vector<Candidate> pods;
  std::vector<Zone> zones;
  std::vector<Overdraft> overdrafts;
  std::optional<std::map<CpuId, MilliCpu>> busy;  // Absent until CPU use has been measured.
};

using Group = std::vector<const Candidate*>;

// The CPU that these pods can have between them: what they use, and what is idle on their CPUs as
// far as suppression lets any of them take it.
MilliCpu cpu_supply(const std::map<CpuId, MilliCpu>& busy, const Group& pods);

}  // namespace qrmd::eviction
