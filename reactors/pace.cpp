#include "reactors/pace.h"

#include <algorithm>
#include <random>

namespace qrmd {

Milliseconds jittered(Milliseconds duration) {
  static thread_local std::minstd_rand random{std::random_device{}()};
  return Milliseconds{
      std::uniform_int_distribution{duration.count() / 2, duration.count()}(random)};
}

void Backoff::attempted(Instant now) {
  wait_ = now - ready_ > quiet_spell ? shortest : std::clamp(wait_ * 2, shortest, longest);
  ready_ = now + jittered(wait_);
}

void RateLimit::acted(Instant now) { paid_until_ = std::max(paid_until_, now) + period_; }

}  // namespace qrmd
