#include "host/rpc/server.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <sys/stat.h>

#include <list>
#include <unordered_map>

#include "host/rpc/listener.h"
#include "host/rpc/transport.h"

namespace qrmd::rpc {
namespace {

constexpr std::chrono::milliseconds stopping_grace{250};

// Held while an exchange is touched. No operation may start on a queue that is shutting down.
struct Gate {
  std::mutex mutex;
  bool open = true;
};

// One call as gRPC sees it. It has at most one operation under way, whose tag it is.
struct Exchange {
  enum class Step : std::uint8_t { accepting, reading, idle, writing, finishing };

  // Starts the next operation, if none is under way.
  void advance() {
    if (step != Step::idle) return;
    if (ending && ending->ok() && unsent.size() == 1) {
      step = Step::finishing;
      stream.WriteAndFinish(unsent.front(), {}, *ending, this);
    } else if (!unsent.empty()) {
      step = Step::writing;
      stream.Write(unsent.front(), this);
    } else if (ending) {
      step = Step::finishing;
      stream.Finish(*ending, this);
    }
  }

  Step step = Step::accepting;
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  grpc::ByteBuffer request;
  std::list<grpc::ByteBuffer> unsent;
  std::optional<grpc::Status> ending;
};

class OpenCall final : public Call {
 public:
  OpenCall(std::shared_ptr<Gate> gate, std::weak_ptr<Exchange> exchange)
      : gate_(std::move(gate)), exchange_(std::move(exchange)) {}
  ~OpenCall() override {
    change([](Exchange& exchange) {
      exchange.ending.emplace(grpc::INTERNAL, "the call was left unanswered");
    });
  }

  void reply(const Message& message) override {
    change([bytes = to_buffer(message)](Exchange& exchange) {
      exchange.unsent.push_back(bytes);
      exchange.ending.emplace();
    });
  }

  bool write(const Message& message) override {
    bool queued = false;
    change([&queued, bytes = to_buffer(message)](Exchange& exchange) {
      queued = exchange.unsent.size() < most_unsent_messages;
      if (queued) {
        exchange.unsent.push_back(bytes);
      } else {
        exchange.ending.emplace(grpc::RESOURCE_EXHAUSTED, "the stream is not being read");
      }
    });
    return queued;
  }

  void finish(const Status& status) override {
    change([&](Exchange& exchange) {
      exchange.ending.emplace(static_cast<grpc::StatusCode>(status.code), status.message);
    });
  }

  std::optional<std::string> metadata(std::string_view key) const override {
    std::optional<std::string> value;
    change([&](const Exchange& exchange) {
      const auto& all = exchange.context.client_metadata();
      const auto found = all.find({key.data(), key.size()});
      if (found != all.end()) value.emplace(found->second.data(), found->second.size());
    });
    return value;
  }

 private:
  // Does nothing once the call has ended.
  template <class Edit>
  void change(const Edit& edit) const {
    const std::scoped_lock lock{gate_->mutex};
    const auto exchange = exchange_.lock();
    if (!gate_->open || !exchange || exchange->ending) return;
    edit(*exchange);
    exchange->advance();
  }

  std::shared_ptr<Gate> gate_;
  std::weak_ptr<Exchange> exchange_;
};

// gRPC does not tell when it closes a connection, but its descriptor then names another file.
class Connections {
 public:
  bool admit(const Descriptor& peer) {
    std::erase_if(open_, [](const auto& known) { return inode_of(known.first) != known.second; });
    if (open_.size() >= most_connections) return false;
    open_.emplace_back(peer.get(), inode_of(peer.get()));
    return true;
  }

 private:
  static ino_t inode_of(int descriptor) {
    struct stat file{};
    return fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
  }

  std::vector<std::pair<int, ino_t>> open_;
};

class QueueServer final : public Server {
 public:
  QueueServer(const std::filesystem::path& socket, Methods methods, int largest)
      : methods_(std::move(methods)), listener_(socket, [this](Descriptor peer) {
          if (!connections_.admit(peer)) return;
          grpc::AddInsecureChannelFromFd(server_.get(), peer.release());
        }) {
    grpc::ServerBuilder builder;
    builder.RegisterAsyncGenericService(&service_);
    builder.SetMaxReceiveMessageSize(largest);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, most_open_calls);
    // Tracing, and pings that measure the network, only cost time on a local socket.
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    await_call();
    thread_ = std::thread{&QueueServer::serve, this};
  }

  ~QueueServer() override {
    listener_.stop();
    server_->Shutdown(std::chrono::system_clock::now() + stopping_grace);
    {
      const std::scoped_lock lock{gate_->mutex};
      gate_->open = false;
    }
    queue_->Shutdown();
    thread_.join();
    const std::scoped_lock lock{gate_->mutex};
    exchanges_.clear();
  }

  std::expected<void, std::string> listen() { return listener_.start(); }
  void renew_socket(std::chrono::milliseconds delay) override { listener_.renew(delay); }

 private:
  using Step = Exchange::Step;

  void await_call() {
    const auto exchange = std::make_shared<Exchange>();
    exchanges_.emplace(exchange.get(), exchange);
    service_.RequestCall(&exchange->context, &exchange->stream, queue_.get(), queue_.get(),
                         exchange.get());
  }

  void serve() {
    void* tag = nullptr;
    for (bool succeeded = false; queue_->Next(&tag, &succeeded);) {
      auto& exchange = *static_cast<Exchange*>(tag);
      if (complete(exchange, succeeded)) answer(exchange, succeeded);
    }
  }

  // Moves on from an operation that has ended. True when it is time to answer.
  bool complete(Exchange& exchange, bool succeeded) {
    const std::scoped_lock lock{gate_->mutex};
    const Step done = std::exchange(exchange.step, Step::idle);
    if (gate_->open && done == Step::reading) return true;
    if (!gate_->open || !succeeded || done == Step::finishing) {
      exchanges_.erase(&exchange);
    } else if (done == Step::accepting) {
      await_call();
      exchange.step = Step::reading;
      exchange.stream.Read(&exchange.request, &exchange);
    } else {
      exchange.unsent.pop_front();
      exchange.advance();
    }
    return false;
  }

  void answer(Exchange& exchange, bool has_request) {
    const auto call = std::make_shared<OpenCall>(gate_, exchanges_.at(&exchange));
    const std::string& name = exchange.context.method();
    const auto method = methods_.find(name);
    if (method == methods_.end()) {
      call->finish({Code::unimplemented, fmt::format("there is no method {}", quote(name))});
    } else if (!has_request) {
      call->finish({Code::invalid_argument, "the call has no request"});
    } else {
      try {
        method->second(Received{exchange.request}.bytes(), call);
      } catch (const std::exception& error) {
        call->finish({Code::internal, error.what()});
      }
    }
  }

  Methods methods_;
  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::unordered_map<Exchange*, std::shared_ptr<Exchange>> exchanges_;
  Connections connections_;
  Listener listener_;
  std::thread thread_;
};

}  // namespace

std::expected<std::unique_ptr<Server>, std::string> Server::start(
    const std::filesystem::path& socket, Methods methods, int largest) {
  keep_grpc_running();
  auto server = std::make_unique<QueueServer>(socket, std::move(methods), largest);
  if (const auto listening = server->listen(); !listening) {
    return std::unexpected(listening.error());
  }
  return server;
}

}  // namespace qrmd::rpc
