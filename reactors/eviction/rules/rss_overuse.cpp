#include "reactors/eviction/rules/rules.h"

namespace qrmd::eviction {

void rss_overuse(Hearing& hearing) {
  for (const Candidate& pod : hearing.view().pods) {
    if (pod.memory_request <= Bytes{}) continue;
    const double threshold = pod.rss_threshold.value_or(hearing.options.rss_threshold);
    const Bytes used = pod.all_memory();
    const double ratio =
        static_cast<double>(used.value) / static_cast<double>(pod.memory_request.value);
    const Complaint complaint{Rule::rss_overuse, pod.uid.text};
    if (ratio <= threshold || !hearing.lasted(complaint, hearing.options.patience)) continue;
    hearing.convict(complaint, pod,
                    fmt::format("it holds {}, more than {} times its request of {}", used,
                                threshold, pod.memory_request));
  }
}

}  // namespace qrmd::eviction
