#pragma once

#include <expected>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "metrics/readiness.h"
#include "reactors/events/notices.h"
#include "reactors/kubernetes/cluster.h"
#include "reactors/kubernetes_settings.h"
#include "state/dispatcher.h"

namespace prometheus {
class Registry;
}

namespace qrmd {

class Client;
class PodWatch;
namespace dra {
class ClaimReader;
}

// The API server's side of the daemon: the watches and the reactors that follow them, all on one
// thread. It starts without waiting for the server, and stops without waiting either.
class KubernetesLink {
 public:
  struct Options {
    Cluster cluster;
    std::string node_name;  // Fit to stand in a field selector.
    KubernetesSettings settings;
    std::filesystem::path cgroup_root;  // Empty where the pods' cgroups cannot be seen.
    bool serves_claims = false;         // Whether it may publish slices.
  };

  // All but the options must outlive it.
  static std::expected<std::unique_ptr<KubernetesLink>, std::string> start(
      const Options& options, Dispatcher& dispatcher, prometheus::Registry& registry,
      Readiness& readiness);

  virtual ~KubernetesLink() = default;

  // These are thread-safe.
  virtual void reconfigure(const KubernetesSettings& settings) = 0;
  virtual void notify(Notice notice) = 0;
  virtual const PodWatch& pods() const = 0;
  virtual const dra::ClaimReader& claims() const = 0;
  // The listener is called on the link's thread when a watched pod has changed, and may only note
  // it. It replaces the one before, which is never called after this returns.
  virtual void on_pod_change(std::function<void()> listener) = 0;

  virtual Client& client() = 0;
};

}  // namespace qrmd
