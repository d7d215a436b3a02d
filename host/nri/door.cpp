#include "host/nri/door.h"

#include <spdlog/spdlog.h>
#include <sys/eventfd.h>

#include <thread>

#include "host/checkpoints/kubelet_state.h"
#include "host/nri/service.h"
#include "host/rpc/unix_socket.h"
#include "metrics/families.h"
#include "reactors/kubernetes_link.h"
#include "state/poll_until.h"

namespace qrmd::nri {
namespace {

using namespace std::chrono_literals;
using Ended = std::expected<void, std::string>;

constexpr Milliseconds longest_handshake = 60s;
// News that comes in a burst is reviewed together, and after the calls that caused it.
constexpr Milliseconds review_delay = 50ms;
constexpr Milliseconds retry_delay = 1s;

class OpenDoor final : public Door, private Observer {
 public:
  OpenDoor(Context context, Descriptor bell)
      : context_(std::move(context)),
        bell_(std::move(bell)),
        service_(context_),
        connected_(gauge_family(context_.registry, "qrmd_nri_connected",
                                "Whether qrmd is connected to the runtime's NRI socket.")
                       .Add({})),
        synchronized_(
            gauge_family(context_.registry, "qrmd_nri_synchronized",
                         "Whether the runtime has listed its containers on this connection.")
                .Add({})),
        connections_(counter_family(context_.registry, "qrmd_nri_connections_total",
                                    "Connections made to the runtime's NRI socket.")
                         .Add({})) {
    set_trouble("not connected yet");
    context_.dispatcher.observe(*this);
    if (context_.kubernetes != nullptr) context_.kubernetes->on_pod_change([this] { note_news(); });
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
  }
  OpenDoor(const OpenDoor&) = delete;
  OpenDoor& operator=(const OpenDoor&) = delete;

  ~OpenDoor() override {
    if (context_.kubernetes != nullptr) context_.kubernetes->on_pod_change(nullptr);
    context_.dispatcher.forget(*this);
    thread_.request_stop();
    eventfd_write(bell_.get(), 1);
  }

 private:
  void changed(const SnapshotPtr& /*before*/, const SnapshotPtr& /*after*/) override {
    note_news();
  }

  void note_news() {
    if (!news_.exchange(true)) eventfd_write(bell_.get(), 1);
  }

  void run(const std::stop_token& stop) {
    Backoff backoff;
    std::string logged;
    while (!stop.stop_requested() && !stands_back()) {
      backoff.attempted(Steady::now());
      const Ended ended = attend(stop);
      if (service_.synchronized()) logged.clear();
      service_.disconnected();
      connected_.Set(0);
      synchronized_.Set(0);
      if (ended) continue;
      set_trouble(ended.error());
      if (std::exchange(logged, ended.error()) != ended.error()) {
        spdlog::warn("nri: {}; trying again. Is NRI enabled in the runtime?", ended.error());
      }
      while (!stop.stop_requested() && Steady::now() < backoff.ready()) await(-1, backoff.ready());
    }
  }

  // Serves one connection. It ends without an error when qrmd is to stop, stand back or list again.
  Ended attend(const std::stop_token& stop) try {
    auto socket = rpc::connect_to(context_.socket);
    if (!socket) return failure(socket);
    Connection connection{std::move(*socket)};
    connected_.Set(1);
    connections_.Increment();
    set_trouble("the runtime has not listed its containers yet");
    if (auto sent = connection.call(Lane::runtime, registration()); !sent) return sent;

    const Instant handshake_ends = Steady::now() + longest_handshake;
    Instant review_due = Instant::max();
    while (!stop.stop_requested()) {
      if (await(connection.descriptor(), service_.synchronized() ? review_due : handshake_ends)) {
        if (auto served = serve(connection); !served) return served;
      }
      const Instant now = Steady::now();
      if (!service_.synchronized()) {
        if (now >= handshake_ends)
          return std::unexpected("the runtime did not list its containers");
        continue;
      }
      if (now >= review_due) {
        review_due = Instant::max();
        news_ = false;
        if (rivalry_in(context_.kubelet_dir) || service_.needs_a_new_list()) break;
        service_.review();
      }
      if (service_.behind()) review_due = std::min(review_due, now + retry_delay);
      if (news_) review_due = std::min(review_due, now + review_delay);
    }
    return {};
  } catch (const std::exception& error) {
    // The runtime then goes on without qrmd, and the next Synchronize puts everything right.
    return std::unexpected("the door failed: " + quote(error.what()));
  }

  Ended serve(Connection& connection) {
    const auto frames = connection.receive();
    if (!frames) return failure(frames);
    for (const Frame& frame : *frames) {
      if (frame.lane == Lane::runtime && frame.kind == Frame::Kind::answer) {
        const auto registered = read_answer(frame);
        if (registered) continue;
        return std::unexpected("the runtime refused qrmd: " + quote(registered.error().message));
      }
      if (frame.lane != Lane::plugin || frame.kind != Frame::Kind::call) continue;
      const auto call = read_call(frame);
      auto answered = connection.answer(frame, call ? service_.answer(*call) : failure(call));
      if (!answered) return answered;
      news_ = true;
    }
    if (service_.synchronized() && synchronized_.Value() == 0) {
      synchronized_.Set(1);
      set_trouble("");
    }
    return {};
  }

  // Sleeps until the socket can be read, which it says, or until the bell or the time.
  bool await(int socket, Instant until) const {
    std::array<pollfd, 2> watched{{{socket, POLLIN, 0}, {bell_.get(), POLLIN, 0}}};
    poll_until(watched, until);
    if (eventfd_t rings = 0; watched[1].revents != 0) eventfd_read(bell_.get(), &rings);
    return watched[0].revents != 0;
  }

  // With no pod in the ledger, no reactor touches a cgroup either.
  bool stands_back() {
    const auto why = rivalry_in(context_.kubelet_dir);
    if (!why) return false;
    spdlog::error("nri: standing back, since {}", *why);
    context_.readiness.degraded("nri", "standing back, since " + *why);
    context_.dispatcher.snapshot()->pods().for_each(
        [this](const Pod& pod) { (void)context_.dispatcher.ask(Remove{pod.intent.uid}); });
    context_.switchboard.cut_off = false;
    return true;
  }

  void set_trouble(const std::string& why) {
    why.empty() ? context_.readiness.recovered("nri") : context_.readiness.degraded("nri", why);
    context_.switchboard.cut_off = !why.empty();
  }

  const Context context_;
  const Descriptor bell_;
  std::atomic<bool> news_ = false;
  Service service_;
  prometheus::Gauge& connected_;
  prometheus::Gauge& synchronized_;
  prometheus::Counter& connections_;
  std::jthread thread_;
};

}  // namespace

std::expected<std::unique_ptr<Door>, std::string> Door::open(Context context) {
  Descriptor bell{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  if (!bell) return system_failure("cannot open the NRI door");
  return std::make_unique<OpenDoor>(std::move(context), std::move(bell));
}

}  // namespace qrmd::nri
