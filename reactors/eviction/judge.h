#pragma once

#include "reactors/eviction/outlet.h"

namespace qrmd::eviction {

// Hears the rules on each view, and remembers what lies between views: how long each complaint has
// stood, who is on the way out, who cannot be evicted, and the rate. Pure: it is told the time.
class Judge {
 public:
  struct Ruling {
    std::vector<Verdict> verdicts;  // Each is owed a call to `answered`.
    ByNode<Bytes> reclaims;
  };

  // A victim of a shortage that is still there so long after its grace period is not waited for.
  static constexpr Milliseconds longest_exit{60'000};
  static constexpr Milliseconds reprieve{30'000};  // After an eviction was blocked, or failed.

  explicit Judge(Options options) : options_(std::move(options)) {}

  // Rules nothing on a view that is older than the last answer.
  Ruling hear(View view);
  void answered(const Verdict& verdict, Outcome outcome, Instant now);

 private:
  struct Record {
    Standing standing{};
    Instant until;
    bool awaited = false;
  };

  void recall(View& view);
  bool may_evict(Rule rule, Instant now);

  Options options_;
  Onsets onsets_;
  std::map<PodUid, Record> records_;
  Instant last_answer_;
  Backoff unreachable_;
  RateLimit urgent_rate_{Milliseconds{200}, 10};
  RateLimit ordinary_rate_{Milliseconds{10'000}, 3};
};

}  // namespace qrmd::eviction
