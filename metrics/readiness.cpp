#include "metrics/readiness.h"

namespace qrmd {

void Readiness::degraded(const std::string& component, std::string why) {
  const std::scoped_lock lock{mutex_};
  notes_[component] = std::move(why);
}

void Readiness::recovered(const std::string& component) {
  const std::scoped_lock lock{mutex_};
  notes_.erase(component);
}

StringMap Readiness::notes() const {
  const std::scoped_lock lock{mutex_};
  return notes_;
}

}  // namespace qrmd
