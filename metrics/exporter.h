#pragma once

#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <string>
#include <vector>

#include "metrics/readiness.h"
#include "state/dispatcher.h"

namespace qrmd {

// Writes the page that Prometheus scrapes: the ledger, what its actors have done, and all that
// other components put in the registry. Thread-safe.
class Exporter final : private Observer {
 public:
  // What the supervisor knows at start.
  struct Start {
    std::vector<std::string> actors;
    std::size_t dropped_grants = 0;
  };

  Exporter(Dispatcher& dispatcher, prometheus::Registry& registry, const Readiness& readiness,
           const Start& start);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  ~Exporter() override { dispatcher_.forget(*this); }

  // `more` adds series that are derived at each scrape. It may be null.
  std::string scrape(const prometheus::Collectable* more = nullptr) const;

 private:
  void refused(const PodIntent& pod, const Refusal& refusal) override;
  void restarted(std::string_view actor) override;

  Dispatcher& dispatcher_;
  const prometheus::Registry& registry_;
  const Readiness& readiness_;
  prometheus::Family<prometheus::Counter>& refusals_;
  prometheus::Family<prometheus::Counter>& restarts_;
};

}  // namespace qrmd
