#pragma once

#include <chrono>

namespace qrmd {

// The operator's choices for the cgroup writer.
struct CgroupSettings {
  bool cpusets = true;
  bool lift_quotas = true;  // Of containers that have their CPUs to themselves.
  bool idle_class = true;
  bool cpu_budgets = false;  // A standing cap wastes CPU that suppression lends safely.
  bool memory_budgets = true;
  std::chrono::milliseconds repair_interval = std::chrono::seconds{10};
  std::chrono::milliseconds memory_high_deadline = std::chrono::seconds{60};
};

}  // namespace qrmd
