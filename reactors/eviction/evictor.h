#pragma once

#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <thread>

#include "metrics/readiness.h"
#include "reactors/events/notices.h"
#include "reactors/eviction/judge.h"
#include "reactors/eviction/survey.h"
#include "state/dispatcher.h"

namespace qrmd::eviction {

// Looks at the node, has the judge rule, and acts, on a thread of its own. It looks more often as
// memory grows short, and not at all while there is no reclaimed pod.
class Evictor final : private Observer {
 public:
  struct Setup {
    Options options;
    bool dry_run = false;
    Survey::Sources sources;
    Outlet* outlet = nullptr;  // Null where there is nobody to ask.
    // Any may be empty. They are called on the evictor's thread.
    std::function<void(Notice)> notify;
    std::function<void(NumaId, Bytes)> reclaim;
    std::function<void(const Verdict&, const Answer&)> witness;
  };

  // All that it is given must outlive it.
  Evictor(Setup setup, Dispatcher& dispatcher, prometheus::Registry& registry,
          Readiness& readiness);
  Evictor(const Evictor&) = delete;
  Evictor& operator=(const Evictor&) = delete;
  ~Evictor() override;

 private:
  struct Inbox;

  void changed(const SnapshotPtr& before, const SnapshotPtr& after) override;
  void run(const std::stop_token& stop);
  // Returns when to look again.
  Instant look();
  void carry_out(const Verdict& verdict);
  void report(const Verdict& verdict, const Answer& answer);
  prometheus::Counter& count_of(Rule rule, Outcome outcome);
  void show_health(bool any_reclaimed);

  Setup setup_;
  Dispatcher& dispatcher_;
  Readiness& readiness_;
  prometheus::Family<prometheus::Counter>& evictions_;
  prometheus::Counter& looks_;
  Survey survey_;
  Judge judge_;
  RateLimit reclaim_rate_{Milliseconds{1'000}, 1};
  std::string trouble_;           // Why the last eviction could not be asked for.
  std::shared_ptr<Inbox> inbox_;  // An answer may come after the evictor has gone.
  std::jthread thread_;
};

}  // namespace qrmd::eviction
