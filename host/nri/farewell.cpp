#include "host/nri/farewell.h"

#include <poll.h>

#include "host/nri/api.pb.h"
#include "host/nri/connection.h"
#include "host/nri/requests.h"
#include "host/rpc/unix_socket.h"

namespace qrmd::nri {
namespace {

// The runtime makes one visit's updates, one by one, before it answers the next.
constexpr int patience_ms = 60'000;
constexpr int most_visits = 3;

// One connection as a plugin. Its answer to Synchronize is the one way to update containers that
// cannot deadlock a runtime.
class Visit {
 public:
  Visit(Descriptor socket, const Topology& topology)
      : connection_(std::move(socket)), topology_(topology) {}

  // Returns how many containers were still pinned.
  std::expected<int, std::string> pay() {
    if (const auto sent = connection_.call(Lane::runtime, registration()); !sent) {
      return failure(sent);
    }
    while (!synchronized_) {
      pollfd readable{connection_.descriptor(), POLLIN, 0};
      if (poll(&readable, 1, patience_ms) <= 0) return std::unexpected("the runtime is silent");
      const auto frames = connection_.receive();
      if (!frames) return failure(frames);
      for (const Frame& frame : *frames) {
        if (frame.kind != Frame::Kind::call) continue;
        const auto call = read_call(frame);
        const auto sent = connection_.answer(frame, call ? answer(*call) : failure(call));
        if (!sent) return failure(sent);
      }
    }
    return updates_.updates_size();
  }

 private:
  rpc::Outcome<Payload> answer(const Call& call) {
    if (call.method == "Configure") {
      // No events would mean all, so this is the one that holds a runtime up least.
      wire::ConfigureResponse reply;
      reply.set_events(1 << (wire::REMOVE_POD_SANDBOX - 1));
      return reply.SerializeAsString();
    }
    wire::SynchronizeRequest request;
    if (call.method != "Synchronize" || !request.ParseFromString(call.payload)) return {};
    for (const wire::Container& container : request.containers()) unpin(container);
    synchronized_ = !request.more();
    wire::Updates not_yet;
    not_yet.set_more(true);
    return (synchronized_ ? updates_ : not_yet).SerializeAsString();
  }

  void unpin(const wire::Container& container) {
    const Pin pin = read_instance(container).pin;
    const bool narrow = (!pin.cpus.empty() && !pin.cpus.contains(topology_.cpus())) ||
                        (!pin.mems.empty() && !pin.mems.contains(topology_.home_nodes()));
    if (!narrow || container.state() == wire::Container::STOPPED) return;
    wire::Update& update = *updates_.add_updates();
    update.set_container_id(container.id());
    update.set_ignore_failure(true);
    auto& cpu = *update.mutable_os()->mutable_resources()->mutable_cpu();
    cpu.set_cpus(topology_.cpus().list());
    cpu.set_mems(topology_.home_nodes().list());
  }

  Connection connection_;
  const Topology& topology_;
  wire::Updates updates_;
  bool synchronized_ = false;
};

}  // namespace

std::expected<void, std::string> erase_stored_pins(const std::filesystem::path& socket,
                                                   const Topology& topology) {
  // Nothing acknowledges an answer, so each visit stays open while the next sees what came of it.
  std::vector<Visit> visits;
  while (visits.size() < most_visits) {
    auto connected = rpc::connect_to(socket);
    const auto pinned =
        connected ? visits.emplace_back(std::move(*connected), topology).pay() : failure(connected);
    if (!pinned) return std::unexpected("cannot unpin containers over NRI: " + pinned.error());
    if (*pinned == 0) return {};
  }
  return std::unexpected("the runtime keeps some containers pinned");
}

}  // namespace qrmd::nri
