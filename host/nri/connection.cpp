#include "host/nri/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include "host/nri/api.pb.h"

namespace qrmd::nri {
namespace {

constexpr int longest_send_ms = 5000;

std::string service_on(Lane lane) {
  return lane == Lane::plugin ? "nri.pkg.api.v1alpha1.Plugin" : "nri.pkg.api.v1alpha1.Runtime";
}

std::unexpected<rpc::Status> status(rpc::Code code, std::string message) {
  return std::unexpected(rpc::Status{code, std::move(message)});
}

}  // namespace

Call registration() {
  wire::Registration request;
  request.set_plugin_name("qrmd");
  // Plugins are called in this order. Only one may set a container's CPUs, so it matters little.
  request.set_plugin_idx("10");
  return {"RegisterPlugin", request.SerializeAsString()};
}

rpc::Outcome<Call> read_call(const Frame& frame) {
  wire::Call call;
  if (!call.ParseFromString(frame.body))
    return status(rpc::Code::invalid_argument, "it is not a ttrpc request");
  if (call.service() != service_on(frame.lane)) {
    return status(rpc::Code::unimplemented, "there is no service " + quote(call.service()));
  }
  return Call{call.method(), std::move(*call.mutable_payload())};
}

rpc::Outcome<Payload> read_answer(const Frame& frame) {
  wire::Answer answer;
  if (!answer.ParseFromString(frame.body))
    return status(rpc::Code::internal, "it is not a ttrpc response");
  const auto code = static_cast<std::size_t>(answer.status().code());
  if (code == 0) return std::move(*answer.mutable_payload());
  return status(
      code < names_of(rpc::Code{}).size() ? static_cast<rpc::Code>(code) : rpc::Code::unknown,
      answer.status().message());
}

std::expected<std::vector<Frame>, std::string> Connection::receive() {
  std::array<char, 32 << 10> buffer;  // NOLINT(*-member-init): recv fills it.
  const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (size > 0) return reader_.feed({buffer.data(), static_cast<std::size_t>(size)});
  if (size == 0) return std::unexpected("the other side closed the connection");
  if (errno == EAGAIN || errno == EINTR) return {};
  return system_failure("cannot read");
}

std::expected<void, std::string> Connection::call(Lane lane, Call call) {
  wire::Call message;
  message.set_service(service_on(lane));
  message.set_method(std::move(call.method));
  message.set_payload(std::move(call.payload));
  const std::uint32_t stream = std::exchange(next_stream_, next_stream_ + 2);
  return send({lane, stream, Frame::Kind::call, message.SerializeAsString()});
}

std::expected<void, std::string> Connection::answer(const Frame& call,
                                                    rpc::Outcome<Payload> outcome) {
  wire::Answer message;
  if (outcome) {
    message.set_payload(std::move(*outcome));
  } else {
    message.mutable_status()->set_code(std::to_underlying(outcome.error().code));
    message.mutable_status()->set_message(outcome.error().message);
  }
  return send({call.lane, call.stream, Frame::Kind::answer, message.SerializeAsString()});
}

std::expected<void, std::string> Connection::send(const Frame& frame) {
  const std::string bytes = encode(frame);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(sent));
      continue;
    }
    if (errno != EAGAIN && errno != EINTR) return system_failure("cannot write");
    pollfd room{socket_.get(), POLLOUT, 0};
    if (poll(&room, 1, longest_send_ms) == 0)
      return std::unexpected("the other side does not read");
  }
  return {};
}

}  // namespace qrmd::nri
