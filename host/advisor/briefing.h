#pragma once

#include "host/rpc/client.h"
#include "state/pod_map.h"

namespace qrmd {

// How long a series of calls may take in all.
struct Patience {
  std::chrono::steady_clock::time_point deadline;
  std::stop_token stop;

  rpc::CallOptions left() const {
    using namespace std::chrono;
    return {.timeout = ceil<milliseconds>(deadline - steady_clock::now()), .stop = stop};
  }
};

// What a streaming advisor has been told of the pods. A new stream needs a new briefing.
class Briefing {
 public:
  explicit Briefing(Resource resource) : resource_(resource) {}

  // Calls RemovePod and AddContainer until the advisor knows these pods. What fails is tried again
  // next time. A pod that the advisor refuses holds up no other.
  rpc::Outcome<> update(rpc::Client& advisor, const PodMap& pods, const Patience& patience);

 private:
  Resource resource_;
  PodMap told_;
};

// Whether the call failed for want of an advisor, and not by its answer.
bool unreachable(const rpc::Status& status);

}  // namespace qrmd
