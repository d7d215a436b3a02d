#include "host/supervisor/request_queue.h"

#include <algorithm>
#include <unordered_set>

namespace qrmd {

std::string_view pod_of(const Request& request) {
  if (const auto* pod = pod_placed_by(request)) return pod->uid.text;
  if (const auto* finish = std::get_if<Finish>(&request)) return finish->container.pod.text;
  if (const auto* remove = std::get_if<Remove>(&request)) return remove->uid.text;
  if (const auto* set = std::get_if<SetTraits>(&request)) return set->uid.text;
  return {};
}

const PodIntent* pod_placed_by(const Request& request) {
  if (const auto* allocate = std::get_if<Allocate>(&request)) return &allocate->intent.pod;
  if (const auto* admit = std::get_if<Admit>(&request)) return &admit->pod;
  if (const auto* place = std::get_if<Place>(&request)) return &place->intent.pod;
  return nullptr;
}

RequestQueue::Job* RequestQueue::start_next() {
  const auto actor_is_busy = [&](const Job& job) {
    return std::ranges::count(running_, job.actor, &Job::actor) > 0;
  };
  // A flood for one actor is spared the hashing below.
  if (std::ranges::any_of(running_, &Job::lost_race) ||
      std::ranges::all_of(waiting_, actor_is_busy)) {
    return nullptr;
  }
  std::unordered_set<std::string_view> pods_ahead;
  for (const auto& job : running_) pods_ahead.insert(pod_of(*job.request));
  for (auto job = waiting_.begin(); job != waiting_.end(); ++job) {
    const bool first_for_pod = pods_ahead.insert(pod_of(*job->request)).second;
    if (!first_for_pod || actor_is_busy(*job)) {
      // An adoption is about many pods, so nothing overtakes it.
      if (std::holds_alternative<Adopt>(*job->request)) break;
      continue;
    }
    running_.splice(running_.end(), waiting_, job);
    return &*job;
  }
  return nullptr;
}

RequestQueue::Job* RequestQueue::find(std::uint64_t ticket) {
  const auto job = std::ranges::find(running_, ticket, &Job::ticket);
  return job == running_.end() ? nullptr : &*job;
}

std::vector<RequestQueue::Job*> RequestQueue::under_way() {
  std::vector<Job*> jobs;
  for (auto& job : running_) jobs.push_back(&job);
  return jobs;
}

RequestQueue::Job RequestQueue::finish(Job& job) {
  const auto at = std::ranges::find_if(running_, [&](const Job& it) { return &it == &job; });
  Job finished = std::move(*at);
  running_.erase(at);
  return finished;
}

}  // namespace qrmd
