#include "reactors/reports/report_pace.h"

namespace qrmd {

ReportPace::ReportPace(Client& client, Milliseconds interval, std::function<void()> review)
    : client_(client),
      interval_(interval),
      alarm_(client.loop(), [this, review = std::move(review)] {
        if (!sending_) review();
      }) {}

ReportPace::~ReportPace() {
  if (sending_) client_.cancel(*sending_);
}

void ReportPace::review_soon() { alarm_.set(reviewed_at_ + spacing(Urgency::urgent, interval_)); }

bool ReportPace::due(Urgency urgency) {
  reviewed_at_ = Steady::now();
  if (urgency == Urgency::none) return false;
  const Instant ready = std::max(written_at_ + spacing(urgency, interval_), backoff_.ready());
  if (ready > reviewed_at_) alarm_.set(ready);
  return ready <= reviewed_at_;
}

void ReportPace::send(Call call, Client::Done done) {
  sending_ = client_.send(std::move(call), [this, done = std::move(done)](const Reply& reply) {
    sending_.reset();
    reviewed_at_ = Steady::now();
    if (!reply.ok()) backoff_.attempted(reviewed_at_);
    if (!reply.transient()) written_at_ = reviewed_at_;
    done(reply);
    review_soon();
  });
}

}  // namespace qrmd
