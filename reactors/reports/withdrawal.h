#pragma once

#include <chrono>
#include <expected>
#include <string>

#include "reactors/kubernetes/cluster.h"
#include "reactors/kubernetes_settings.h"

// The API server's part in an uninstall. Each of these waits for its answers.

namespace qrmd {

struct Withdrawal {
  std::string node_name;
  KubernetesSettings settings;
  bool slices = false;  // Whether qrmd may have published ResourceSlices.
};

// Removes what qrmd has published about a node: lent capacity, its topology, and its slices. It
// goes on after a failure, and returns the first.
std::expected<void, std::string> withdraw(const Cluster& cluster, const Withdrawal& withdrawal);

struct DaemonSet {
  std::string name_space;
  std::string name;
};

// Whether it is gone or going.
std::expected<bool, std::string> is_deleted(const Cluster& cluster, const DaemonSet& daemon_set);

// Deletes it, and returns whether all its pods have ended in time.
std::expected<bool, std::string> delete_and_wait(const Cluster& cluster,
                                                 const DaemonSet& daemon_set,
                                                 std::chrono::seconds patience);

}  // namespace qrmd
