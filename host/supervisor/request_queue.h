#pragma once

#include <list>
#include <memory>
#include <vector>

#include "state/dispatcher.h"

namespace qrmd {

// Decides which requests may be under way. Each actor has one at a time, and each pod's go in the
// order that they came. Once one has lost a race for the ledger, no other starts until it is
// through, so a busy actor cannot starve another.
class RequestQueue {
 public:
  struct Job {
    std::shared_ptr<const Request> request;
    Dispatcher::Done done;
    std::size_t actor = 0;
    std::uint64_t ticket = 0;  // Names the present try.
    int failures = 0;          // How often an actor failed with it in hand.
    bool lost_race = false;
  };

  void add(Job job) { waiting_.push_back(std::move(job)); }
  // Moves a job that may start now to those under way. Null if there is none.
  Job* start_next();
  Job* find(std::uint64_t ticket);
  std::vector<Job*> under_way();
  Job finish(Job& job);

  std::size_t size() const { return waiting_.size() + running_.size(); }

 private:
  std::list<Job> waiting_;
  std::list<Job> running_;
};

// The UID of the pod that a request is about. Empty where that is no one pod.
std::string_view pod_of(const Request& request);
// The pod that a request would place, for a report of its refusal.
const PodIntent* pod_placed_by(const Request& request);

}  // namespace qrmd
