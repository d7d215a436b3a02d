#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "reactors/lent_amounts.h"
#include "state/dialects/dialects.h"

namespace qrmd {

constexpr std::string_view bind_result_key = "katalyst.kubewharf.io/numa_bind_result";

// The little that is kept of a pod in the API server.
struct WatchedPod {
  PodUid uid;  // The API server's.
  std::string name_space;
  std::string name;
  std::optional<PodUid> mirror_of;  // The static pod that it stands for.

  bool terminating = false;
  bool finished = false;
  std::int32_t priority = 0;
  Result<Traits> traits;  // A refusal where its annotations cannot be read.
  std::optional<std::string> bind_result;
  std::vector<Container> containers;          // In starting order, with the requests of its spec.
  StringMap container_ids;                    // The runtime's, by name, of those that have started.
  std::map<std::string, Time> running_since;  // By name, of those among them that run.
  LentAmounts lent;  // Its requests for lent capacity, as a scheduler counts them.
  std::vector<std::string> claim_names;  // The DRA claims that it may share with other pods.

  // Anyone may annotate a pod as another's mirror, but only the true one has its name too.
  bool stands_for(const PodIntent& pod) const {
    return uid == pod.uid ||
           (mirror_of == pod.uid && name_space == pod.name_space && name == pod.name);
  }
};

// Throws a JSON error at what is not a pod.
WatchedPod read_watched_pod(const nlohmann::json& object, const Machine& machine);

}  // namespace qrmd
