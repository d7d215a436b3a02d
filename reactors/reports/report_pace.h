#pragma once

#include <functional>
#include <optional>

#include "reactors/kubernetes/client.h"
#include "reactors/reports/offers.h"

namespace qrmd {

// Spaces the writes of one report by their urgency. For the loop's thread.
class ReportPace {
 public:
  // `review` looks at what has changed, and asks `due` whether to write.
  ReportPace(Client& client, Milliseconds interval, std::function<void()> review);
  ReportPace(const ReportPace&) = delete;
  ReportPace& operator=(const ReportPace&) = delete;
  ~ReportPace();

  // However often this is called, reviews come no faster than urgent writes may.
  void review_soon();
  // If it is not yet time, another review comes when it is.
  bool due(Urgency urgency);
  // A review follows the reply.
  void send(Call call, Client::Done done);

 private:
  Client& client_;
  Milliseconds interval_;
  Instant reviewed_at_;
  Instant written_at_ = Instant::min();
  std::optional<Client::Ticket> sending_;
  Backoff backoff_;
  Loop::Alarm alarm_;
};

}  // namespace qrmd
