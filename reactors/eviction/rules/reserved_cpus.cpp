#include "reactors/eviction/rules/rules.h"

namespace qrmd::eviction {

void reserved_cpus(Hearing& hearing) {
  for (const Candidate& pod : hearing.view().pods) {
    const Complaint complaint{Rule::reserved_cpus, pod.uid.text};
    if (!pod.stranded || !hearing.lasted(complaint, hearing.options.patience)) continue;
    hearing.convict(complaint, pod,
                    fmt::format("protected pods own every CPU that could be lent, so it has been "
                                "left waiting on CPUs {}",
                                pod.cpus));
  }
}

}  // namespace qrmd::eviction
