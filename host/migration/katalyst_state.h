#pragma once

#include <map>

#include "state/dialects/dialects.h"
#include "state/parsing.h"

// What Katalyst's CPU and memory plugins have noted, with no regard to any machine.

namespace qrmd {

struct KatalystState {
  // One container's part in one file.
  struct Entry {
    PodDescription pod;   // With the annotations that it must have had.
    Container container;  // A bound main container's memory is that of its whole pod.
    NodeSet bound_to;     // Where Katalyst bound it to one node.
    CpuSet cpus;
    NodeSet mems;
    std::map<NumaId, Pages> charges;
  };
  struct Entries {
    std::vector<Entry> cpu;
    std::vector<Entry> memory;
  };

  std::map<PodUid, Entries> pods;
  CpuSet reserved_cpus;
};

// These add the text of cpu_plugin_state and of memory_plugin_state. Katalyst's checksum covers its
// types in memory and not the text, so it cannot be checked.
Parsed<void> parse_katalyst_cpu(std::string_view text, KatalystState& state);
Parsed<void> parse_katalyst_memory(std::string_view text, KatalystState& state);

}  // namespace qrmd
