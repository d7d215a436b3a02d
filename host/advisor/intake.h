#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "host/advisor/context.h"
#include "host/advisor/replies.h"

namespace qrmd {

// Hands one advisor's word on one resource to the ledger, withdraws it once it is old, and tells
// the operator how that goes. Thread-safe.
class AdviceIntake {
 public:
  using Clock = std::chrono::steady_clock;

  // Advice that the ledger already holds counts as given now.
  AdviceIntake(const AdvisorContext& context, Advisor from, Resource resource);
  AdviceIntake(const AdviceIntake&) = delete;
  AdviceIntake& operator=(const AdviceIntake&) = delete;
  ~AdviceIntake() { context_.readiness.recovered(component_); }

  // Waits for the ledger. Returns whether the advice was accepted.
  bool take(Result<AdvisorReply> reply);
  // Notes why there is no fresh advice, until some is accepted.
  void lacking(const std::string& why);
  // Withdraws advice that is too old. Returns when to call again, if any advice stands.
  std::optional<Clock::time_point> expire_if_due();

 private:
  void note(const std::string& why);
  void apply(const ReadKnobs& knobs);
  void count_unapplied(const RejectedKnob& knob);

  AdvisorContext context_;
  Advisor from_;
  Resource resource_;
  std::string component_;
  prometheus::Counter& accepted_;
  prometheus::Counter& expired_;
  prometheus::Family<prometheus::Counter>& rejected_;
  prometheus::Family<prometheus::Counter>& unapplied_;

  std::mutex mutex_;
  std::map<Expire::Part, Clock::time_point> expiries_;
  std::string note_;
  std::set<std::string> logged_knobs_;
};

}  // namespace qrmd
