#include "host/rpc/client.h"

#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>

#include "host/rpc/transport.h"
#include "host/rpc/unix_socket.h"

namespace qrmd::rpc {

Outcome<std::shared_ptr<grpc::Channel>> Client::connection() {
  const std::scoped_lock lock{mutex_};
  if (channel_) return channel_;
  auto socket = connect_to(socket_);
  if (!socket) return std::unexpected(Status{Code::unavailable, socket.error()});
  keep_grpc_running();
  grpc::ChannelArguments arguments;
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, authority_);
  arguments.SetMaxReceiveMessageSize(largest_reply);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  channel_ = grpc::CreateCustomInsecureChannelFromFd(socket_, socket->release(), arguments);
  return channel_;
}

Outcome<> Client::exchange(const std::string& method, const Message& request,
                           const CallOptions& options,
                           const std::function<bool(std::string_view)>& parse) {
  const auto channel = connection();
  if (!channel) return std::unexpected(channel.error());

  grpc::CompletionQueue queue;
  const auto succeeds = [&queue] {
    void* tag = nullptr;
    bool succeeded = false;
    return queue.Next(&tag, &succeeded) && succeeded;
  };
  grpc::ClientContext context;
  if (options.timeout) context.set_deadline(std::chrono::system_clock::now() + *options.timeout);
  for (const auto& [key, value] : options.metadata) context.AddMetadata(key, value);
  const std::stop_callback cancel{options.stop, [&context] { context.TryCancel(); }};

  const auto stream = grpc::GenericStub{*channel}.PrepareCall(&context, method, &queue);
  stream->StartCall(&context);
  if (succeeds()) {
    stream->WriteLast(to_buffer(request), {}, &context);
    succeeds();  // If not, the status says why.
  }
  bool readable = true;
  for (grpc::ByteBuffer reply; readable;) {
    stream->Read(&reply, &context);
    if (!succeeds()) break;
    readable = parse(Received{reply}.bytes());
  }
  if (!readable) context.TryCancel();
  grpc::Status status;
  stream->Finish(&status, &context);
  succeeds();

  if (!readable) return std::unexpected(Status{Code::internal, "the reply is malformed"});
  if (status.ok()) return {};
  if (status.error_code() == grpc::UNAVAILABLE) {
    const std::scoped_lock lock{mutex_};
    if (channel_ == *channel) channel_.reset();
  }
  // A peer can send any number.
  const bool known = status.error_code() > 0 && status.error_code() <= grpc::UNAUTHENTICATED;
  return std::unexpected(Status{known ? static_cast<Code>(status.error_code()) : Code::unknown,
                                status.error_message()});
}

}  // namespace qrmd::rpc
