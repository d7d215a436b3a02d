#include "reactors/eviction/rules/rules.h"

namespace qrmd::eviction {

// Above memory.high, with nothing to reclaim, the kernel stalls a process and never kills it.
void memory_throttling(Hearing& hearing) {
  for (const Overdraft& overdraft : hearing.view().overdrafts) {
    const Complaint complaint{Rule::memory_throttling, overdraft.cgroup};
    if (!hearing.lasted(complaint, hearing.options.patience)) continue;
    std::vector<Relief> reliefs;
    for (const Candidate& pod : hearing.view().pods) {
      if (std::ranges::count(overdraft.pods, pod.uid) == 0) continue;
      const auto held = pod.all_memory().value;
      reliefs.push_back({&pod, held, static_cast<double>(held)});
    }
    hearing.cover(complaint, overdraft.excess.value, std::move(reliefs),
                  fmt::format("it is stalled in a cgroup that stays {} above its memory.high",
                              overdraft.excess));
  }
}

}  // namespace qrmd::eviction
