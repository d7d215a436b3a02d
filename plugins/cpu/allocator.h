#pragma once

#include <optional>

#include "state/rules.h"
#include "state/tally.h"

// The one allocator. Admission, resize and the pools differ only in the demand that they bring.

namespace qrmd {

struct Demand {
  std::size_t count = 0;  // In all, with those kept.
  CpuSet candidates;
  CpuSet keep;      // Held now. Growth keeps them all, and a shrink takes no others.
  CpuSet original;  // Those of `keep` that a shrink gives up last.
  CpuSet prefer;    // Candidates that go first.
  CpuSet avoid;     // Candidates that are used only if the others cannot serve.
  CoreUse core_use = CoreUse::packed;
  const CpuCounter* owners = nullptr;  // Where candidates have owners, the least used go first.
};

struct Pick {
  CpuSet cpus;
  std::int64_t compromise = 0;  // Rises with each wish of the demand that had to go.
};

// Absent when the candidates cannot serve. A shrink always succeeds.
//
// A first pick is packed as `Packer::pack` says. Growth takes, in order: preferred CPUs, siblings
// of held cores, held L3s, held nodes, nodes of the same socket, the nearest nodes. A shrink keeps
// what growth from the original CPUs would take first.
std::optional<Pick> allocate(const Topology& topology, const Demand& demand);

// The same, with the CPUs dealt as evenly as can be over the nodes, `step` at a time.
std::optional<Pick> allocate_evenly(const Topology& topology, const Demand& demand,
                                    const NodeSet& nodes, std::size_t step);

// How many CPUs the allocator could take from these, in the way that the core use insists on.
std::size_t usable_count(const Topology& topology, const CpuSet& cpus, CoreUse core_use);

// The most threads that a core among these CPUs has.
std::size_t threads_per_core(const Topology& topology, const CpuSet& cpus);

}  // namespace qrmd
