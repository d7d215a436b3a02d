#include "host/advisor/link.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "host/advisor/briefing.h"
#include "host/advisor/doorbell.h"
#include "host/advisor/intake.h"
#include "host/advisor/pause.h"
#include "host/advisor/protocol.h"
#include "host/advisor/reports.h"
#include "host/rpc/server.h"
#include "metrics/families.h"

namespace qrmd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto round_deadline = 5s;
constexpr auto first_retry = 100ms;
// A pod is admitted in several steps, so a change is given a moment to be followed by others.
constexpr auto settling = 50ms;
// Changes bring on a poll no more often than this, since the advisor computes for each.
constexpr auto shortest_poll_gap = 1s;
constexpr int most_streamed_replies_a_second = 200;

enum class LinkState : std::uint8_t { down, polling, streaming };
constexpr auto names_of(LinkState /*unused*/) {
  return std::to_array<std::string_view>({"down", "polling", "streaming"});
}

struct CpuProtocol {
  using Advice = cpuadvisor::Advice;
  static constexpr auto resource = Resource::cpu;
  static constexpr auto request = cpu_advice_request;
  static constexpr auto callback_method = get_checkpoint_method;
  static constexpr auto callback_reply = cpu_checkpoint;
};

struct MemoryProtocol {
  using Advice = advisorsvc::Advice;
  static constexpr auto resource = Resource::memory;
  static constexpr auto request = memory_advice_request;
  static constexpr auto callback_method = list_containers_method;
  static constexpr auto callback_reply = container_list;
};

// Works in rounds. A round polls, or while a stream is open tells the advisor what has changed.
template <class Protocol>
class Link final : public AdvisorLink, private Observer {
 public:
  static constexpr Resource resource = Protocol::resource;
  using Advice = Protocol::Advice;

  Link(const AdvisorContext& context, std::unique_ptr<rpc::Server> callbacks)
      : context_(context),
        socket_(advisor_socket(context.config.advisor_dir, resource)),
        interval_(std::min(context.config.advisor_interval, context.config.advisor_expiry / 2)),
        callbacks_(std::move(callbacks)),
        states_(gauge_family(context.registry, "qrmd_advisor_link",
                             "1 for the state that the link to an external advisor is in.")),
        intake_(context, Advisor::external, resource),
        doorbell_(socket_) {
    hang_up();
    intake_.lacking("no advice yet");
    context_.dispatcher.observe(*this);
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
  }
  ~Link() override { context_.dispatcher.forget(*this); }

 private:
  void changed(const SnapshotPtr& before, const SnapshotPtr& after) override {
    if (pods_changed_) return;
    const bool news = std::ranges::any_of(after->touched(), [&](const PodUid& uid) {
      return !same_to_advisors(before->pods().find(uid), after->pods().find(uid));
    });
    if (!news) return;
    pods_changed_ = true;
    doorbell_.ring();
  }

  void run(const std::stop_token& stop) {
    const std::stop_callback wake{stop, [this] { doorbell_.ring(); }};
    while (!stop.stop_requested()) {
      const auto expiry = intake_.expire_if_due();
      if (stream_ended_) {
        hang_up();
        schedule(false);
      }
      if (pods_changed_) {
        const auto earliest = stream_.joinable() ? last_round_ : last_round_ + shortest_poll_gap;
        next_round_ = std::min(next_round_, std::max(earliest, Clock::now() + settling));
      }
      if (Clock::now() >= next_round_) {
        last_round_ = Clock::now();
        pods_changed_ = false;
        // A call that hangs must not keep old advice alive.
        const auto deadline = last_round_ + round_deadline;
        schedule(round({std::min(deadline, expiry.value_or(deadline)), stop}));
        continue;
      }
      doorbell_.wait_until(std::min(next_round_, expiry.value_or(next_round_)));
      if (doorbell_.take_creation()) {
        hang_up();  // A new advisor has come, whatever has become of the old one.
        retry_ = first_retry;
        next_round_ = Clock::now();
      }
    }
    hang_up();
  }

  void schedule(bool went_well) {
    if (advised_.exchange(false)) retry_ = first_retry;
    next_round_ = Clock::now() + (went_well ? interval_ : std::min(retry_, interval_));
    if (!went_well) retry_ = std::min(retry_ * 2, interval_);
  }

  bool round(const Patience& patience) {
    const SnapshotPtr snapshot = context_.dispatcher.snapshot();
    if (!stream_.joinable()) {
      const auto reply = client_->template call<Advice>(
          advisor_method(resource, "GetAdvice"), Protocol::request(*snapshot), patience.left());
      if (reply) {
        show(LinkState::polling);
        return take(*reply);
      }
      if (reply.error().code != rpc::Code::unimplemented) {
        failed("GetAdvice", reply.error());
        hang_up();
        return false;
      }
    }
    const auto told = briefing_.update(*client_, snapshot->pods(), patience);
    if (!told) failed("telling it of the pods", told.error());
    if (!stream_.joinable() && (told || !unreachable(told.error()))) {
      // A retry may have found the socket before its news came, which must not end this stream.
      doorbell_.take_creation();
      show(LinkState::streaming);
      stream_ = std::jthread{[this](const std::stop_token& stop) { listen(stop); }};
    }
    return told.has_value();
  }

  void listen(const std::stop_token& stop) {
    int replies = 0;
    auto second_ends = Clock::now() + 1s;
    const auto ended = client_->template stream<Advice>(
        advisor_method(resource, "ListAndWatch"), advisorsvc::Empty{},
        [&](const Advice& reply) {
          take(reply);
          doorbell_.ring();  // The expiry has moved.
          if (++replies % most_streamed_replies_a_second != 0) return;
          pause_until(second_ends, stop);
          second_ends = Clock::now() + 1s;
        },
        {.timeout = std::nullopt, .stop = stop});
    failed("ListAndWatch", ended ? rpc::Status{.message = "the stream ended"} : ended.error());
    stream_ended_ = true;
    doorbell_.ring();
  }

  bool take(const Advice& reply) {
    const bool accepted = intake_.take(read_reply(reply, *context_.dispatcher.snapshot()));
    if (accepted) advised_ = true;
    return accepted;
  }

  void failed(std::string_view what, const rpc::Status& status) {
    if (status.code == rpc::Code::cancelled) return;
    intake_.lacking(fmt::format("{}: {} {}", what, status.code, quote(status.message)));
  }

  // The next round starts afresh, on a new connection.
  void hang_up() {
    stream_ = {};
    stream_ended_ = false;
    client_.emplace(socket_);
    briefing_ = Briefing{resource};
    show(LinkState::down);
  }

  void show(LinkState state) {
    for (const auto name : names_of(state)) {
      states_.Add({{"resource", std::string{to_string(resource)}}, {"state", std::string{name}}})
          .Set(name == to_string(state) ? 1 : 0);
    }
  }

  AdvisorContext context_;
  std::filesystem::path socket_;
  std::chrono::milliseconds interval_;
  std::unique_ptr<rpc::Server> callbacks_;
  prometheus::Family<prometheus::Gauge>& states_;
  AdviceIntake intake_;
  Doorbell doorbell_;
  std::atomic<bool> pods_changed_ = false;
  std::atomic<bool> stream_ended_ = false;
  std::atomic<bool> advised_ = false;  // Since the last round.

  // Only `thread_` changes these.
  std::optional<rpc::Client> client_;
  Briefing briefing_{resource};
  Clock::time_point last_round_;
  Clock::time_point next_round_;
  std::chrono::milliseconds retry_ = first_retry;
  std::jthread stream_;

  std::jthread thread_;
};

template <class Protocol>
std::expected<std::unique_ptr<AdvisorLink>, std::string> start_link(const AdvisorContext& context) {
  const auto answer = [&dispatcher = context.dispatcher](std::string_view /*request*/,
                                                         const rpc::CallPtr& call) {
    call->reply(Protocol::callback_reply(*dispatcher.snapshot()));
  };
  auto server = rpc::Server::start(plugin_socket(context.config.advisor_dir, Protocol::resource),
                                   {{Protocol::callback_method, answer}});
  if (!server) return failure(server);
  return std::make_unique<Link<Protocol>>(context, std::move(*server));
}

}  // namespace

std::expected<std::unique_ptr<AdvisorLink>, std::string> AdvisorLink::start(
    const AdvisorContext& context, Resource resource) {
  return resource == Resource::cpu ? start_link<CpuProtocol>(context)
                                   : start_link<MemoryProtocol>(context);
}

}  // namespace qrmd
