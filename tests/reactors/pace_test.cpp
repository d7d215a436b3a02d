#include "reactors/pace.h"

#include <gmock/gmock.h>

#include "reactors/events/event_queue.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;

constexpr Instant start{24h};

TEST(Backoff, DoublesUpToItsLimitAndStartsAgainAfterAQuietSpell) {
  Backoff backoff;
  Instant now = start;
  for (const Milliseconds most : {200ms, 400ms, 800ms, 1600ms, 3200ms, 6400ms, 10000ms, 10000ms}) {
    backoff.attempted(now);
    EXPECT_GE(backoff.ready(), now + most / 2);
    EXPECT_LE(backoff.ready(), now + most);
    now = backoff.ready();
  }
  backoff.attempted(now + 2min);
  EXPECT_LE(backoff.ready(), now + 2min + Backoff::shortest);
}

TEST(RateLimit, AllowsABurstAndThenOneEachPeriod) {
  RateLimit limit{1s, 3};
  for (int action = 0; action < 3; ++action) {
    EXPECT_LE(limit.ready(), start);
    limit.acted(start);
  }
  EXPECT_EQ(limit.ready(), start + 1s);
}

class Events : public testing::Test {
 protected:
  bool add(const std::string& pod, const std::string& message, bool warning = false) {
    return queue.add({{pod}, "default", pod, warning, warning ? "Refused" : "Moved", message}, {});
  }
  EventQueue::Event write_next() {
    const auto event = *queue.next(start);
    queue.written(event, event.count, start);
    return event;
  }

  EventQueue queue{1};
};

TEST_F(Events, ARepeatRaisesTheCountOfTheSameEventLater) {
  add("a", "no room");
  const auto first = write_next();
  EXPECT_EQ(queue.next(start), nullptr);
  add("a", "no room");
  add("a", "no room");
  EXPECT_EQ(queue.next(start)->id, first.id);
  EXPECT_EQ(queue.next(start)->count, 3);
  EXPECT_EQ(queue.next(start)->ready(), start + EventQueue::between_repeats);
}

TEST_F(Events, NewsTakesThePlaceOfWhatIsUnwritten) {
  add("a", "to node 1");
  const auto in_flight = *queue.next(start);
  add("a", "to node 2");
  add("a", "to node 3");
  queue.written(in_flight, 1, start);
  EXPECT_EQ(queue.next(start)->ready(), start + EventQueue::between_news);
  EXPECT_EQ(write_next().notice.message, "to node 3");
  EXPECT_EQ(queue.next(start), nullptr);
}

TEST_F(Events, AFloodOfMovesIsBoundedAndNeitherDelaysNorDisplacesAWarning) {
  add("early", "no room", true);
  for (std::size_t pod = 1; pod < EventQueue::capacity; ++pod) {
    EXPECT_TRUE(add(std::to_string(pod), "moved"));
  }
  EXPECT_FALSE(add("late", "no room", true));
  EXPECT_EQ(write_next().notice.name, "early");
  EXPECT_EQ(write_next().notice.name, "late");
  EXPECT_EQ(write_next().notice.name, "2");
  EXPECT_TRUE(add("another", "moved"));
}

}  // namespace
}  // namespace qrmd
