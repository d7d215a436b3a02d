#include "reactors/events/event_writer.h"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "metrics/families.h"
#include "state/wall_clock.h"

namespace qrmd {
namespace {

using Event = EventQueue::Event;
using std::chrono::system_clock;

constexpr std::size_t longest_message = 1024;

std::string timestamp(Time time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(system_clock::to_time_t(time)));
}

// A retry uses the same name, so it cannot make a second Event.
Call call_for(const Event& event, const std::string& node) {
  const Notice& notice = event.notice;
  const auto name = fmt::format("{:.200}.{:x}", notice.name, event.id);
  const auto events = api_path("/api/v1/namespaces/{}/events", notice.name_space);
  Json body = {{"count", event.count}, {"lastTimestamp", timestamp(event.last)}};
  if (event.written > 0) {
    return {"events", Verb::patch, events + api_path("/{}", name), to_body(body)};
  }
  body["metadata"]["name"] = name;
  body["involvedObject"] = {{"apiVersion", "v1"},
                            {"kind", "Pod"},
                            {"namespace", notice.name_space},
                            {"name", notice.name},
                            {"uid", notice.uid.text}};
  body["type"] = notice.warning ? "Warning" : "Normal";
  body["reason"] = notice.reason;
  body["message"] = notice.message;
  body["firstTimestamp"] = timestamp(event.first);
  body["source"] = {{"component", "qrmd"}, {"host", node}};
  return {"events", Verb::create, events, to_body(body)};
}

}  // namespace

EventWriter::EventWriter(Client& client, std::string node, prometheus::Registry& registry)
    : client_(client),
      node_(std::move(node)),
      dropped_(counter_family(registry, "qrmd_kubernetes_events_dropped_total",
                              "Events lost to a full queue, or rejected by the API server.")
                   .Add({})),
      queue_(static_cast<std::uint64_t>(system_clock::now().time_since_epoch().count())),
      alarm_(client.loop(), [this] { send_next(); }) {}

void EventWriter::write(Notice notice) {
  if (client_.dry_run() || notice.name_space.empty() || notice.name.empty()) return;
  notice.message.resize(std::min(notice.message.size(), longest_message));
  const Time now = wall_clock();
  if (!queue_.add(std::move(notice), now)) dropped_.Increment();
  alarm_.set();
}

void EventWriter::send_next() {
  const Instant now = Steady::now();
  const Event* event = sending_ ? nullptr : queue_.next(now);
  if (event == nullptr) return;
  if (const Instant ready = std::max({event->ready(), rate_.ready(), backoff_.ready()});
      ready > now) {
    alarm_.set(ready);
    return;
  }
  rate_.acted(now);
  sending_ = true;
  client_.send(call_for(*event, node_),
               [this, event = *event](const Reply& reply) { sent(event, reply); });
}

void EventWriter::sent(const Event& event, const Reply& reply) {
  sending_ = false;
  alarm_.set();
  const Instant now = Steady::now();
  const bool expired = reply.status == 404 && event.written > 0;
  const bool already_there = reply.status == 409;
  if (expired || already_there) {
    queue_.written(event, expired ? 0 : 1, now);
    return;
  }
  failures_.note("write an Event", reply);
  if (reply.transient()) {
    backoff_.attempted(now);
    return;
  }
  if (!reply.ok()) dropped_.Increment();
  queue_.written(event, event.count, now);
}

}  // namespace qrmd
