#pragma once

#include <filesystem>

#include "reactors/kubernetes/cluster.h"
#include "state/parsing.h"

// Finds the cluster. A credential's file that cannot be read is an error here, rather than a
// failure of every request.

namespace qrmd {

// The current context's cluster and user.
Parsed<Cluster> read_kubeconfig(const std::filesystem::path& file);

// From what Kubernetes gives a pod: its service's host and port, and a service account's folder.
Parsed<Cluster> read_in_cluster(std::string_view host, std::string_view port,
                                const std::filesystem::path& account);

}  // namespace qrmd
