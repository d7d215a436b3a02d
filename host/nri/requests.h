#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/status/history.h"
#include "state/machine.h"
#include "state/refusal.h"

// Reads what a runtime says of pods and containers, and keeps the little that qrmd needs.

namespace qrmd::nri {

namespace wire {
class Container;
class Resources;
class Sandbox;
}  // namespace wire

struct Sandbox {
  std::string id;
  PodIntent pod;  // With plain rules, if its annotations have a fault.
  std::optional<Refusal> fault;
  Requests total;           // As of the pod's start.
  bool guaranteed = false;  // Only then is a memory limit also the request.
  bool is_qrmd = false;
  bool has_process = false;
};

// What a runtime has stored for a container, and applies again at each update.
struct Pin {
  CpuSet cpus;  // Empty means all.
  NodeSet mems;
};

struct Instance {
  std::string id;
  std::string name;
  Time created;  // The epoch, where the runtime does not say.
  std::vector<ClaimUid> claims;
  MilliCpu cpu;
  Bytes memory_limit;
  Pages huge_pages;
  Pin pin;
};

// Whether it has the names that a grant is filed under, at lengths that Kubernetes could give them.
bool is_nameable(const wire::Sandbox& sandbox);
bool is_nameable(const wire::Container& container);

Sandbox read_sandbox(const wire::Sandbox& sandbox, const Machine& machine,
                     status::History& history);
Instance read_instance(const wire::Container& container);
// Lays new amounts over the container's. As in the runtime, zero means no change.
void resize(Instance& instance, const wire::Resources& resources);

}  // namespace qrmd::nri
