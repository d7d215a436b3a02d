#include "reactors/pods/collector.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "metrics/families.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;

// cgroup v1 cannot announce that a cgroup has emptied. A pod that outstays any shutdown, such as
// a static pod with no mirror, must not keep the daemon awake.
Milliseconds time_to_next_look(Steady::duration lingered) { return lingered < 10min ? 25ms : 5s; }

// Tells the ledger the name and requests of a pod that was taken over from a kubelet.
Adopt adoption_of(const Pod& pod, const WatchedPod& watched) {
  PodIntent named = pod.intent;
  named.name_space = watched.name_space;
  named.name = watched.name;
  Adopt adopt;
  for (const Container& container : watched.containers) {
    if (container.role != Role::init) adopt.containers.push_back({{named, container}});
  }
  return adopt;
}

}  // namespace

Collector::Collector(Parts parts, prometheus::Registry& registry)
    : parts_(std::move(parts)),
      collected_(counter_family(registry, "qrmd_collected_pods_total",
                                "Pods whose grants were freed on the API server's word.")),
      lists_(parts_.grace, 1),
      agenda_(parts_.loop, [this](const PodUid& uid) { review(uid); }) {
  for (const Fate fate : {Fate::deleted, Fate::finished, Fate::unlisted}) {
    collected_.Add({{"reason", std::string{to_string(fate)}}});
  }
  // After a reboot a static pod has no cgroup yet, so stored pods get a whole grace too.
  parts_.dispatcher.snapshot()->pods().for_each([&](const Pod& pod) { life_of(pod); });
}

void Collector::note_granted_again(const PodUid& uid) {
  const auto snapshot = parts_.dispatcher.snapshot();
  if (const Pod* pod = snapshot->pods().find(uid)) {
    life_of(*pod).evidence.doubted_since = Steady::now();
  }
}

void Collector::note_deleted(const PodUid& uid) {
  const auto snapshot = parts_.dispatcher.snapshot();
  if (const Pod* pod = snapshot->pods().find(uid)) life_of(*pod).evidence.deleted = true;
}

Collector::Life& Collector::life_of(const Pod& pod) {
  const PodUid& uid = pod.intent.uid;
  const auto known = lives_.find(uid);
  if (known != lives_.end() && known->second.serial == pod.serial) return known->second;
  close_life(uid);
  return lives_[uid] = {.serial = pod.serial, .evidence = {.doubted_since = Steady::now()}};
}

void Collector::close_life(const PodUid& uid) {
  const auto life = lives_.extract(uid);
  if (life && life.mapped().evidence.through_mirror) {
    if (restarted_.size() >= most_pods) restarted_.clear();
    restarted_.insert(uid);
  }
  if (!life || !life.mapped().freeing) return;
  const Fate fate = *life.mapped().freeing;
  collected_.Add({{"reason", std::string{to_string(fate)}}}).Increment();
  spdlog::info("freed the grants of {} pod {}", fate, quote(uid.text));
}

void Collector::review(const PodUid& uid) {
  const auto snapshot = parts_.dispatcher.snapshot();
  const Pod* pod = snapshot->pods().find(uid);
  if (pod == nullptr) {
    close_life(uid);
    return;
  }
  const Instant now = Steady::now();
  const auto watched = parts_.pods.find(pod->intent);
  Life& life = life_of(*pod);
  Evidence& evidence = life.evidence;
  if (evidence.shown == Shown::running) evidence.doubted_since = now;
  evidence.shown = Shown::not_at_all;
  if (watched) evidence.shown = watched->finished ? Shown::finished : Shown::running;
  evidence.through_mirror = watched && watched->uid != uid;
  evidence.ran |= evidence.shown == Shown::running && !restarted_.contains(uid);
  evidence.listed_at = parts_.pods.listed_at();

  switch (const Fate fate = judge(evidence, parts_.grace, now)) {
    case Fate::running:
      life.lingering_since.reset();
      life.freeing.reset();
      if (pod->intent.name.empty()) {
        submit(uid, adoption_of(*pod, *watched), life.updates);
      } else {
        follow_traits(*pod, life, *watched);
      }
      break;
    case Fate::in_grace:
      agenda_.put(uid, evidence.doubted_since + parts_.grace);
      break;
    case Fate::needs_list:
      ask_for_list(uid);
      break;
    case Fate::unlisted:
      // Under a mistyped node name every pod is unlisted, and a watch that is down may have
      // missed this one's arrival.
      if ((parts_.node.node() || parts_.pods.size() > 0) && parts_.pods.trouble().empty()) {
        free(*pod, life, fate);
      } else {
        agenda_.put(uid, now + parts_.grace);
      }
      break;
    case Fate::deleted:
    case Fate::finished:
      free(*pod, life, fate);
      break;
  }
}

// Every pod is reviewed when a list ends.
void Collector::ask_for_list(const PodUid& uid) {
  const Instant now = Steady::now();
  if (now < lists_.ready()) {
    agenda_.put(uid, lists_.ready());
    return;
  }
  lists_.acted(now);
  parts_.pods.relist();
}

void Collector::free(const Pod& pod, Life& life, Fate fate) {
  const PodUid& uid = pod.intent.uid;
  if (parts_.cgroups && parts_.cgroups->occupancy(uid) == Occupancy::populated) {
    const Instant now = Steady::now();
    if (!life.lingering_since) life.lingering_since = now;
    agenda_.put(uid, now + time_to_next_look(now - *life.lingering_since));
    return;
  }
  life.freeing = fate;
  submit(uid, Remove{uid, pod.serial}, life.removals);
}

void Collector::follow_traits(const Pod& pod, Life& life, const WatchedPod& watched) {
  Traits traits = watched.traits.value_or(pod.intent.traits);
  traits.priority = watched.priority;
  if (traits != pod.intent.traits) {
    submit(pod.intent.uid, SetTraits{pod.intent.uid, std::move(traits)}, life.updates);
  }
  const auto complaint =
      watched.traits ? 0 : std::hash<std::string>{}(watched.traits.error().message);
  if (std::exchange(life.complaint, complaint) != complaint && !watched.traits) {
    parts_.events.write(ignored_edit_notice(pod.intent, watched.traits.error()));
  }
}

// The next review sees whether the request took effect, and repeats it if not.
void Collector::submit(const PodUid& uid, Request request, Backoff& backoff) {
  if (const Instant now = Steady::now(); now >= backoff.ready()) {
    backoff.attempted(now);
    parts_.dispatcher.submit(std::move(request), [](const Result<SnapshotPtr>& /*unused*/) {});
  }
  agenda_.put(uid, backoff.ready());
}

}  // namespace qrmd
