#pragma once

#include <string>
#include <vector>

#include "host/advisor/knobs.h"
#include "state/refusal.h"
#include "state/request.h"
#include "state/snapshot.h"

// Reads an advisor's reply, and refuses the whole of it if any part makes no sense in itself.
// Whether it fits the pods is for the policies to say.

namespace cpuadvisor {
class Advice;
}
namespace advisorsvc {
class Advice;
}

namespace qrmd {

struct AdvisorReply {
  Request advice;
  ReadKnobs knobs;
};

constexpr std::size_t most_advised_pools = 1024;
constexpr std::size_t most_blocks = 4 * CpuSet::limit;
constexpr std::size_t longest_pool_name = 253;

Result<AdvisorReply> read_reply(const cpuadvisor::Advice& reply, const Snapshot& snapshot);
Result<AdvisorReply> read_reply(const advisorsvc::Advice& reply, const Snapshot& snapshot);

}  // namespace qrmd
