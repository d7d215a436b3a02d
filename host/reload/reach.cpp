#include "host/reload/reach.h"

#include <algorithm>

#include "host/config/keys.h"

namespace qrmd {

Reach reach_of(std::string_view key) {
  static const ChangedKeys reloadable{
      {Reach::start, {"migrateFrom"}},
      {Reach::placement,
       {"cpu.reserved", "cpu.system", "cpu.systemExclusive", "cpu.grantIsolated", "cpu.maxRefCount",
        "cpu.pinGuaranteed", "cpu.policyOptions", "memory.reserved", "numa.topologyPolicy",
        "numa.topologyScope", "numa.nodeChoice", "numa.packingThreshold", "reclaimed.numaBinding",
        "reclaimed.confineBestEffort", "pods.systemNamespaces", "pods.keptLabels"}},
      {Reach::kubernetes,
       {"kubernetes.gracePeriod", "kubernetes.reclaimedNames", "kubernetes.reportInterval",
        "kubernetes.reportTopology"}},
      {Reach::cgroups,
       {"cgroup.cpusets", "cgroup.liftQuotas", "cgroup.idleClass", "cgroup.cpuBudgets",
        "cgroup.memoryBudgets", "cgroup.memoryHighDeadline", "cgroup.repairInterval"}},
      {Reach::protection,
       {"pressure.sensor", "pressure.cpuWait", "pressure.reclaimStall",
        "pressure.senseUnderTopology"}},
      {Reach::advisors, {"advisor.interval", "advisor.expiry", "advisor.margin"}},
      {Reach::eviction,
       {"eviction.rules", "eviction.through", "eviction.patience", "eviction.memoryFloor",
        "eviction.memoryGracePeriod", "eviction.rssThreshold", "eviction.longestSuppression",
        "eviction.maxTolerance", "eviction.tolerancePatience", "eviction.satisfactionLowerPercent",
        "eviction.satisfactionUpperPercent"}},
  };
  for (const auto& [reach, keys] : reloadable) {
    if (std::ranges::count(keys, key) > 0) return reach;
  }
  return Reach::restart;
}

ChangedKeys changed_keys(const Config& before, const Config& after) {
  ChangedKeys changed;
  for (const ConfigKey& key : config_keys()) {
    if (key.field.show(before) == key.field.show(after)) continue;
    changed[reach_of(key.name)].push_back(key.name);
  }
  return changed;
}

}  // namespace qrmd
