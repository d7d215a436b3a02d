#pragma once

#include <thread>

#include "host/advisor/intake.h"
#include "metrics/sampler.h"

namespace qrmd {

// Runs the built-in advisor: samples the machine on a timer, and submits what follows from it.
class Measuring {
 public:
  // The first memory figures are in the ledger on return. `root` holds proc/ and sys/.
  Measuring(const AdvisorContext& context, const std::filesystem::path& root);

 private:
  void measure();

  AdvisorContext context_;
  PodCgroups cgroups_;
  Sampler sampler_;
  AdviceIntake cpu_;
  AdviceIntake memory_;
  std::jthread thread_;
};

}  // namespace qrmd
