#pragma once

#include <prometheus/collectable.h>

#include <thread>

#include "metrics/pressure/series.h"
#include "reactors/cgroups/writer.h"
#include "reactors/suppression/controller.h"
#include "state/descriptor.h"

namespace prometheus {
class Counter;
class Histogram;
}  // namespace prometheus

namespace qrmd {

// Carries pressure from the sensor through the controller to the cgroup writer, all on one thread
// that never waits for the disk. It sleeps unless a pod suffers, changes or is held back.
class Suppressor final : public prometheus::Collectable, private Observer {
 public:
  // All of it must outlive the suppressor.
  struct Context {
    Dispatcher& dispatcher;
    CgroupWriter& writer;
    PressureBoard& board;
    prometheus::Registry& registry;
    Readiness& readiness;
    std::function<void(const Pressure&)> witness;  // Hears each, once it is answered. May be empty.
  };

  Suppressor(const Context& context, std::unique_ptr<Sensor> sensor, bool dry_run);
  Suppressor(const Suppressor&) = delete;
  Suppressor& operator=(const Suppressor&) = delete;
  // Lifts every throttle.
  ~Suppressor() override;

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  void changed(const SnapshotPtr& before, const SnapshotPtr& after) override;
  void ring();
  void run(const std::stop_token& stop);
  void preempt(const Findings& findings);
  void watch_pods(const Snapshot& snapshot);
  void react(const Snapshot& snapshot, const std::vector<Pressure>& pressures);
  void note(const Snapshot& snapshot, const Pressure& pressure);

  Context context_;
  std::unique_ptr<Sensor> sensor_;
  bool dry_run_;
  prometheus::Histogram& reaction_;
  prometheus::Counter& preemptions_;
  SuppressionController controller_;
  Throttles throttles_;
  Moment next_log_;

  Descriptor bell_;
  std::atomic<bool> pods_changed_ = true;
  mutable std::mutex mutex_;
  PressureReport report_;
  std::jthread thread_;
};

}  // namespace qrmd
