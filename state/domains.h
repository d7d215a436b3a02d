#pragma once

#include <string>
#include <vector>

#include "state/parsing.h"
#include "state/snapshot.h"

// A domain is the CPUs of one L3, or of a NUMA node that has none. Its name is its lowest CPU.

namespace qrmd {

// The domains that hold any of the CPUs, in order of name.
std::vector<CpuSet> domains_of(const Topology& topology, const CpuSet& cpus);
// Their names, such as "8,12".
std::string domain_names(const Topology& topology, const CpuSet& cpus);
// The CPUs of the domains in a list of names. The list may also be "all" or "none".
Parsed<CpuSet> parse_domains(const Topology& topology, std::string_view names);

// Whether one owner could have the domain to itself, on an empty machine.
bool can_be_whole(const Machine& machine, const CpuSet& domain);

// The CPUs that DRA claims hold or may take. They are the usable ones of the domains set aside,
// less those of earlier grants, and less a core for any pool that has no CPU elsewhere.
// Admission never makes them fewer, so what a scheduler has sold of them can be delivered.
CpuSet cpus_for_claims(const Snapshot& snapshot);

}  // namespace qrmd
