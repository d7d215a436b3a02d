#pragma once

#include "reactors/eviction/hearing.h"

// Each rule is the file of its name. docs/eviction.md states them.

namespace qrmd::eviction {

void numa_memory(Hearing& hearing);
void system_memory(Hearing& hearing);
void memory_throttling(Hearing& hearing);
void rss_overuse(Hearing& hearing);
void reserved_cpus(Hearing& hearing);
void cpu_pressure(Hearing& hearing);
void suppression_tolerance(Hearing& hearing);
void cpu_satisfaction(Hearing& hearing);

// By Rule.
constexpr std::array all_rules{numa_memory,           system_memory,   memory_throttling,
                               rss_overuse,           reserved_cpus,   cpu_pressure,
                               suppression_tolerance, cpu_satisfaction};
static_assert(all_rules.size() == names_of(Rule{}).size());

}  // namespace qrmd::eviction
