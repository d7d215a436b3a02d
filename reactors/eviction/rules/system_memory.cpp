#include "reactors/eviction/rules/rules.h"
#include "reactors/eviction/shortage.h"

namespace qrmd::eviction {

// The OOM killer comes when the machine is full, or the cgroup that the kubelet keeps all pods in.
void system_memory(Hearing& hearing) {
  for (const Zone& zone : hearing.view().zones) {
    if (zone.kind == Zone::Kind::bound_nodes) continue;
    relieve(hearing, Rule::system_memory, zone,
            zone.kind == Zone::Kind::machine ? "the machine" : "the cgroup of all pods");
  }
}

}  // namespace qrmd::eviction
