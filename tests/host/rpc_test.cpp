#include <gmock/gmock.h>

#include <fstream>
#include <future>

#include "host/qrm/plugin.pb.h"
#include "host/rpc/client.h"
#include "host/rpc/server.h"
#include "host/rpc/unix_socket.h"
#include "host/scratch_folder.h"
#include "tests/support/eventually.h"
#include "tests/support/machines.h"

namespace qrmd::rpc {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using Text = qrm::wire::TextEntry;

Text text(const std::string& value) {
  Text message;
  message.set_value(value);
  return message;
}

class Rpc : public testing::Test {
 protected:
  Methods methods() {
    return {
        {"/t/Echo", taking<Text>([](const Text& request, const CallPtr& call) {
           call->reply(text(request.value() + call->metadata("suffix").value_or("")));
         })},
        {"/t/Keep", [this](auto /*request*/, const CallPtr& call) { kept.set_value(call); }},
        {"/t/Drop", [](auto /*request*/, const CallPtr& /*call*/) {}},
        {"/t/Throw",
         [](auto /*request*/, const CallPtr& /*call*/) { throw std::runtime_error("broken"); }},
    };
  }
  Outcome<Text> call(const std::string& method, const CallOptions& options = {}) {
    return client.call<Text>(method, text("hello"), options);
  }
  std::future<Outcome<Text>> call_and_keep(const CallOptions& options = {}) {
    return std::async([this, options] { return call("/t/Keep", options); });
  }

  ScratchFolder folder;
  std::filesystem::path socket = folder.path() / "sockets/test.sock";
  std::promise<CallPtr> kept;
  std::unique_ptr<Server> server = must(Server::start(socket, methods()));
  Client client{socket};
};

TEST_F(Rpc, CarriesRequestMetadataAndReply) {
  EXPECT_EQ(call("/t/Echo", {.metadata = {{"suffix", "!"}}}).value().value(), "hello!");
}

TEST_F(Rpc, EveryCallGetsAStatus) {
  EXPECT_EQ(call("/t/Absent").error().code, Code::unimplemented);
  EXPECT_EQ(call("/t/Drop").error().code, Code::internal);
  EXPECT_EQ(call("/t/Throw").error().message, "broken");
  EXPECT_EQ(client.call<Text>("/t/Echo", text("\xff")).error().code, Code::invalid_argument);
}

TEST_F(Rpc, RefusesOnlyRequestsPastTheLimit) {
  const std::string large(largest_request - 16, 'x');
  EXPECT_EQ(client.call<Text>("/t/Echo", text(large)).value().value().size(), large.size());
  EXPECT_EQ(client.call<Text>("/t/Echo", text(large + large)).error().code,
            Code::resource_exhausted);
  EXPECT_TRUE(call("/t/Echo"));
}

TEST_F(Rpc, RefusesAReplyPastTheLimit) {
  auto waiting = call_and_keep();
  kept.get_future().get()->reply(text(std::string(largest_reply, 'x')));
  EXPECT_EQ(waiting.get().error().code, Code::resource_exhausted);
}

TEST_F(Rpc, TellsAClientHowManyCallsMayBeOpen) {
  const std::string setting{0, 3, 0, 0, most_open_calls / 256, most_open_calls % 256};  // HTTP/2's.
  const Descriptor peer = must(connect_to(socket));
  std::string greeting;
  EXPECT_TRUE(eventually([&] {
    for (char byte = 0; read(peer.get(), &byte, 1) == 1;) greeting += byte;
    return greeting.contains(setting);
  }));
}

TEST_F(Rpc, RepliesLaterFromAnotherThreadWhileServingOthers) {
  auto waiting = call_and_keep();
  const auto open = kept.get_future().get();
  EXPECT_TRUE(call("/t/Echo"));
  open->reply(text("late"));
  EXPECT_EQ(waiting.get().value().value(), "late");
}

TEST_F(Rpc, StreamsInOrder) {
  const std::jthread writer{[this] {
    const auto open = kept.get_future().get();
    for (const auto* word : {"a", "b", "c"}) open->write(text(word));
    open->finish({});
  }};
  std::string seen;
  EXPECT_TRUE(
      client.stream<Text>("/t/Keep", text(""), [&](const Text& part) { seen += part.value(); }));
  EXPECT_EQ(seen, "abc");
}

TEST_F(Rpc, CancellingEndsTheCallOnBothSides) {
  const std::stop_source source;
  auto waiting = call_and_keep({.timeout = std::nullopt, .stop = source.get_token()});
  const auto open = kept.get_future().get();
  source.request_stop();
  EXPECT_EQ(waiting.get().error().code, Code::cancelled);
  EXPECT_TRUE(eventually([&] { return !open->write(text("anyone?")); }));
}

TEST_F(Rpc, GivesUpAtTheDeadline) {
  EXPECT_EQ(call("/t/Keep", {.timeout = 50ms}).error().code, Code::deadline_exceeded);
}

TEST_F(Rpc, ACallOutlivesItsServerAndTheClientFindsTheNext) {
  auto waiting = call_and_keep();
  const auto open = kept.get_future().get();
  server.reset();
  open->reply(text("too late"));
  EXPECT_EQ(waiting.get().error().code, Code::unavailable);
  EXPECT_FALSE(exists(socket));

  server = must(Server::start(socket, methods()));
  EXPECT_TRUE(call("/t/Echo"));
}

TEST_F(Rpc, TheSocketIsItsOwnersAlone) {
  using std::filesystem::perms;
  EXPECT_EQ(status(socket).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(Rpc, LeavesALiveSocketAndOtherFilesAlone) {
  EXPECT_THAT(Server::start(socket, {}).error(), HasSubstr("another process listens"));
  EXPECT_TRUE(call("/t/Echo"));

  std::ofstream{folder.path() / "notes"} << "keep me";
  EXPECT_THAT(Server::start(folder.path() / "notes", {}).error(), HasSubstr("cannot create"));
  EXPECT_TRUE(is_regular_file(folder.path() / "notes"));
}

TEST_F(Rpc, NamesAPathThatIsTooLong) {
  EXPECT_THAT(Server::start(folder.path() / std::string(108, 'x'), {}).error(),
              HasSubstr("Linux allows 107"));
}

}  // namespace
}  // namespace qrmd::rpc
