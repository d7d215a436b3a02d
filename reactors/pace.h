#pragma once

#include <chrono>

// When to try again, and how often to act. The caller tells the time.

namespace qrmd {

using Steady = std::chrono::steady_clock;
using Instant = Steady::time_point;
using Milliseconds = std::chrono::milliseconds;

// Between half the duration and all of it, so that a cluster's nodes do not act in step.
Milliseconds jittered(Milliseconds duration);

// Waits that double with each attempt, and start again after a quiet spell.
class Backoff {
 public:
  static constexpr Milliseconds shortest{200};
  static constexpr Milliseconds longest{10'000};
  static constexpr Milliseconds quiet_spell{60'000};

  void attempted(Instant now);
  // When the next attempt may be made.
  Instant ready() const { return ready_; }

 private:
  Milliseconds wait_{};
  Instant ready_;
};

// One action each period, with so many saved up for a burst.
class RateLimit {
 public:
  RateLimit(Milliseconds period, int burst) : period_(period), saved_(period * (burst - 1)) {}

  void acted(Instant now);
  Instant ready() const { return paid_until_ - saved_; }

 private:
  Milliseconds period_;
  Milliseconds saved_;
  Instant paid_until_;
};

}  // namespace qrmd
