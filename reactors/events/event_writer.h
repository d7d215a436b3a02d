#pragma once

#include "reactors/events/event_queue.h"
#include "reactors/kubernetes/client.h"

namespace qrmd {

// Writes notices as Kubernetes Events, at a limited rate. For the loop's thread.
class EventWriter {
 public:
  EventWriter(Client& client, std::string node, prometheus::Registry& registry);

  void write(Notice notice);

 private:
  void send_next();
  void sent(const EventQueue::Event& event, const Reply& reply);

  Client& client_;
  std::string node_;
  prometheus::Counter& dropped_;
  EventQueue queue_;
  RateLimit rate_{Milliseconds{200}, 25};
  Backoff backoff_;
  FailureLog failures_;
  bool sending_ = false;
  Loop::Alarm alarm_;
};

}  // namespace qrmd
