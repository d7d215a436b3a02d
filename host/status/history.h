#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <vector>

#include "state/dialects/dialects.h"

namespace qrmd::status {

enum class Kind : std::uint8_t {
  granted,
  refused,
  waiting,
  moved,
  stalled,
  throttled,
  spared,  // An eviction was called for, but not carried out.
  evicted,
  dropped,
  removed,
};
constexpr auto names_of(Kind /*unused*/) {
  return std::to_array<std::string_view>({"granted", "refused", "waiting", "moved", "stalled",
                                          "throttled", "spared", "evicted", "dropped", "removed"});
}

// Something that happened to a pod, once or several times in a row.
struct Event {
  Kind kind{};
  std::string message;  // Of the last time.
  std::string other;    // The offender, victim or cause, as "namespace/name". May be empty.
  std::chrono::nanoseconds lost{};  // By the victim, in all.
  std::optional<NumaId> node;       // Where it was lost.
  Time first;
  Time last;
  std::uint64_t count = 1;
  std::uint64_t order = 0;  // Rises with each event on the node.
};

// What is remembered of one pod.
struct Story {
  PodDescription pod;      // With only the labels and annotations that a dialect might read.
  bool described = false;  // Whether a door has shown those.
  std::vector<std::string> unkept;  // Keys whose values were too long to keep.
  std::vector<Event> events;        // Oldest first.
  std::uint64_t arrived = 0;        // The order of its admission, or of the daemon's start.
  std::uint64_t order = 0;          // Of the last news.
};

// The recent past of each pod, in memory and within fixed bounds. Thread-safe, and quick.
class History {
 public:
  struct Bounds {
    std::size_t stories = 0;
    std::size_t bytes = 0;
  };
  // Apart, so that a flood of refusals takes nothing from the pods that run.
  static constexpr Bounds for_present{2048, 1 << 20};
  static constexpr Bounds for_absent{512, 512 << 10};
  static constexpr std::size_t most_events = 24;  // Of one pod.
  static constexpr std::size_t most_shared_events = 256;
  static constexpr std::size_t most_key_bytes = 8 << 10;  // Of one pod.
  static constexpr std::size_t longest_message = 1024;
  // A repeat within this time counts towards the same event.
  static constexpr std::chrono::seconds episode{60};

  // For a door, before it reads the pod. A pod in the ledger keeps what it was admitted with.
  void describe(const PodDescription& pod);
  void arrive(const PodIntent& pod);
  void leave(const PodIntent& pod);
  void note(const PodIntent& pod, Event event, Time now);
  // One event for all the pods that share something, such as a pool.
  void note_shared(std::string subject, Event event, Time now);

  // `visit` must be quick, and must not call back.
  void for_each(const std::function<void(const Story&)>& visit) const;
  std::optional<Story> story(const PodUid& uid) const;
  std::vector<Event> shared_events(const std::vector<std::string>& subjects,
                                   std::uint64_t after) const;

 private:
  struct Shelf;
  struct Entry {
    Story story;
    Shelf* shelf = nullptr;
    std::size_t bytes = 0;
  };
  struct Shelf {
    Bounds bounds;
    std::list<Entry> entries;  // The least recently edited first.
    std::size_t bytes = 0;
  };

  // Finds or begins the story, changes it, and moves it to the end of `shelf`, or else of its own.
  void edit(const auto& pod, Shelf* shelf, const auto& change);

  mutable std::mutex mutex_;
  Shelf present_{for_present};
  Shelf absent_{for_absent};
  std::map<PodUid, std::list<Entry>::iterator> index_;
  std::deque<std::pair<std::string, Event>> shared_;
  std::uint64_t order_ = 0;
};

}  // namespace qrmd::status
