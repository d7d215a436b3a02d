#pragma once

#include "state/machine.h"
#include "state/parsing.h"

// The options of the kubelet's static CPU policy, by the kubelet's names.

namespace qrmd {

struct PolicyOptions {
  StaticOptions placement;
  std::optional<bool> strict_cpu_reservation;
};

// Reads a list such as "full-pcpus-only=true,align-by-socket". What it leaves out stays as in
// `defaults`. Options that the kubelet refuses together are refused.
Parsed<PolicyOptions> parse_policy_options(std::string_view list, const StaticOptions& defaults);

// The list that `parse_policy_options` would read as these.
std::string to_string(const PolicyOptions& options);

// Says why, if the options make no sense under the topology policy.
Parsed<void> check_policy_options(const StaticOptions& options, TopologyPolicy policy);

// Adds what the options ask for to a dedicated pod's rules.
void apply_policy_options(const StaticOptions& options, Rules& rules);

}  // namespace qrmd
