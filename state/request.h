#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "state/advice.h"
#include "state/claim.h"
#include "state/intent.h"
#include "state/machine.h"

// Every change that can be asked of the ledger. Each may be repeated without harm.

namespace qrmd {

// One resource for one container, on the nodes that a kubelet chose. With none, qrmd chooses.
// It succeeds with no grant for an init container of a pod that owns its grants whole, and for a
// sidecar that comes before the main container of a dedicated or bound pod.
struct Allocate {
  Resource resource = Resource::cpu;
  Intent intent;
  NodeSet nodes;
};

// Every resource for every container, or nothing. For a pod in the ledger it is a resize.
struct Admit {
  PodIntent pod;
  std::vector<Container> containers;  // In starting order, init containers first.
};

// Every resource for one container, or nothing, as a runtime creates or resizes it. Only an
// explicit requirement is refused; any other container that does not fit waits in the shared pool,
// as does one that comes marked as waiting.
struct Place {
  Intent intent;
  std::vector<std::string> ended;  // Containers of its pod that will not run again.
};

// A container that qrmd finds already running.
struct Running {
  Intent intent;
  CpuSet cpus;  // Empty where it is not pinned.
  NodeSet mems;
};

// Takes in running containers, and leaves each where it is if that is valid. The others are
// placed afresh, or wait in the shared pool. It is never refused.
struct Adopt {
  std::vector<Running> containers;
  // From a runtime: every pod that it runs. The ledger's other pods are removed. A ledger's first
  // census pins nothing.
  std::optional<std::vector<PodUid>> census;
};

// Picks the CPUs for a claim's shares. A claim that is in the ledger keeps those it has.
struct Prepare {
  ResourceClaim claim;
};

struct Unprepare {
  ClaimUid uid;
};

// Puts the ledger under new settings.
struct Reconfigure {
  std::shared_ptr<const Machine> machine;
};

// Frees what an init container holds once it has finished.
struct Finish {
  ContainerId container;
};

struct Remove {
  PodUid uid;
  std::optional<std::uint64_t> serial;  // If set, a later admission of the UID is left alone.
};

struct SetTraits {
  PodUid uid;
  Traits traits;
};

// Forgets an advisor's word on a resource, or one part of it.
struct Expire {
  enum class Part : std::uint8_t { all, layout, headroom };

  Resource resource = Resource::cpu;
  Advisor from = Advisor::external;
  Part part = Part::all;

  bool covers(Part wanted) const { return part == Part::all || part == wanted; }
};

using Request = std::variant<Allocate, Admit, Place, Adopt, Prepare, Unprepare, Reconfigure, Finish,
                             Remove, SetTraits, CpuAdvice, MemoryAdvice, Expire>;

// A set of nodes that could serve a request.
struct Hint {
  NodeSet nodes;
  bool preferred = false;

  bool operator==(const Hint&) const = default;
};

// Empty means that any nodes will do. Where none will, the answer is a refusal.
using Hints = std::vector<Hint>;

// Limits on what the ledger holds.
constexpr std::size_t most_pods = 10'000;
constexpr std::size_t most_containers = 256;  // In one pod.

}  // namespace qrmd
