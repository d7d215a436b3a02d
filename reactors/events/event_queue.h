#pragma once

#include <list>

#include "reactors/events/notices.h"
#include "reactors/pace.h"

namespace qrmd {

// Decides which Event is written next, and when. It holds one for each pod and reason: a repeat
// raises its count, and other news takes its place.
class EventQueue {
 public:
  struct Event {
    Notice notice;
    std::uint64_t id = 0;
    int count = 1;
    int written = 0;  // The count that the server has.
    Time first;
    Time last;
    Instant written_at;  // Of this Event, or of the one whose place it took.

    Instant ready() const;
  };

  static constexpr std::size_t capacity = 512;
  static constexpr Milliseconds between_news{2'000};
  static constexpr Milliseconds between_repeats{30'000};

  // Ids rise from this one.
  explicit EventQueue(std::uint64_t first_id) : next_id_(first_id) {}

  // Returns false if an unwritten notice was lost for lack of room.
  bool add(Notice notice, Time now);
  // The Event to write next, which may not be ready yet. Warnings go first.
  const Event* next(Instant now) const;
  // Records the count that the server now has of this Event. Zero means that it lost it.
  void written(const Event& event, int count, Instant now);

 private:
  std::list<Event> events_;  // Oldest first.
  std::uint64_t next_id_;
};

}  // namespace qrmd
