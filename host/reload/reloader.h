#pragma once

#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <optional>

#include "host/reload/file_watch.h"
#include "host/reload/reach.h"
#include "host/reload/restartable.h"
#include "metrics/readiness.h"

namespace qrmd {

// Reads the configuration file again when it changes or SIGHUP comes, and hands it to the parts
// whose keys differ. It takes effect whole or not at all. For the main thread.
class Reloader {
 public:
  using Outcome = std::expected<void, std::string>;
  using Apply = std::function<Outcome(const Config&)>;

  Reloader(ConfigSources sources, Config config, prometheus::Registry& registry,
           Readiness& readiness);

  // After a failure anywhere, `apply` is called again with the old configuration.
  void on_change(Reach reach, Apply apply) { appliers_[reach] = std::move(apply); }

  // Starts the part now, and again whenever its keys change.
  template <class Part>
  Outcome start(Reach reach, Restartable<Part>& part) {
    on_change(reach, [&part](const Config& config) { return part.start(config); });
    return part.start(config_);
  }

  // Returns at SIGTERM or SIGINT. The descriptor is that of `open_signals`.
  void run(const Descriptor& signals);

 private:
  void reload(bool asked);
  std::expected<Config, std::string> read() const;
  Outcome apply(const Config& next, const ChangedKeys& changed);

  ConfigSources sources_;
  Config config_;
  Readiness& readiness_;
  prometheus::Family<prometheus::Counter>& reloads_;
  std::map<Reach, Apply> appliers_;
  std::optional<FileWatch> watch_;  // Absent where there is no file to read again.
  std::optional<std::chrono::steady_clock::time_point> due_;
};

}  // namespace qrmd
