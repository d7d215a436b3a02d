#pragma once

#include <expected>
#include <map>
#include <string>
#include <vector>

#include "state/dialects/dialects.h"

// Reads Kubernetes manifests into pods, with the defaults that an API server would fill in.

namespace qrmd {

// Amounts by the names that the pod used, as a kubelet would pass them on.
using ResourceList = std::map<std::string, double>;

struct ManifestPod {
  PodDescription description;         // Its UID is "NAMESPACE/NAME".
  std::vector<Container> containers;  // In starting order. Each states both CPU and memory.
  std::map<std::string, ResourceList> resource_lists;  // By container.
  Requests total;                                      // Its pod-level requests, if it has any.
  bool removed = false;                                // It is being deleted, or has finished.
};

struct Manifests {
  std::vector<ManifestPod> pods;   // In order. A name may come again.
  std::vector<std::string> notes;  // What was skipped, and why.
};

// Reads YAML or JSON files in order, with "-" for standard input. An error names file and line.
std::expected<Manifests, std::string> read_manifests(const std::vector<std::string>& files);

}  // namespace qrmd
