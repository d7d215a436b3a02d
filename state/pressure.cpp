#include "state/pressure.h"

namespace qrmd {

Suppressions PressureBoard::suppressions() const {
  const std::scoped_lock lock{mutex_};
  return suppressions_;
}

ByNode<ReclaimStalls> PressureBoard::reclaim_stalls() const {
  const std::scoped_lock lock{mutex_};
  return stalls_;
}

void PressureBoard::on_reclaim_stall(std::function<void()> listener) {
  const std::scoped_lock lock{listener_mutex_};
  listener_ = std::move(listener);
}

void PressureBoard::post(Suppressions suppressions) {
  const std::scoped_lock lock{mutex_};
  suppressions_ = std::move(suppressions);
}

void PressureBoard::post_reclaim_stall(const Pressure& pressure) {
  {
    const std::scoped_lock lock{mutex_};
    ReclaimStalls& stalls = stalls_[pressure.node];
    stalls.total += pressure.stalled;
    stalls.last = pressure.onset + pressure.stalled;
    stalls.last_victim = pressure.victim;
  }
  const std::scoped_lock lock{listener_mutex_};
  if (listener_) listener_();
}

}  // namespace qrmd
