// What a real API server cannot be made to do on demand, played by a scripted one.

#include <gmock/gmock.h>
#include <httplib.h>

#include <nlohmann/json.hpp>

#include "reactors/kubernetes/api_caller.h"
#include "reactors/kubernetes/watch.h"
#include "tests/support/eventually.h"
#include "tests/support/files.h"

namespace qrmd {
namespace {

using httplib::Request;
using httplib::Response;
using testing::ElementsAre;
using testing::HasSubstr;

class ScriptedServer : public testing::Test {
 protected:
  ScriptedServer() { put_file(folder.path() / "token", "first\n"); }
  ~ScriptedServer() override {
    caller.reset();
    ending = true;
    server.stop();
  }

  void serve(const httplib::Server::Handler& handler) {
    server.Get(".*", handler).set_keep_alive_timeout(60).set_write_timeout(60);
    const int port = server.bind_to_any_port("127.0.0.1");
    thread = std::jthread{[this] { server.listen_after_bind(); }};
    ASSERT_TRUE(eventually([&] { return server.is_running(); }));
    caller.emplace(Cluster{.tls = false,
                           .host = "127.0.0.1",
                           .port = std::to_string(port),
                           .token = {.file = folder.path() / "token"}});
  }
  void hang() {
    std::ignore = eventually([&] { return ending.load(); });
  }

  ScratchFolder folder;
  std::atomic<bool> ending = false;
  httplib::Server server;
  std::jthread thread;
  std::optional<ApiCaller> caller;
};

TEST_F(ScriptedServer, ARotatedTokenIsUsedAtOnceOnTheSameConnection) {
  serve([](const Request& request, Response& response) {
    response.body =
        fmt::format("{} {}", request.remote_port, request.get_header_value("Authorization"));
  });
  const auto first = caller->call(Verb::get, "/").body;
  EXPECT_THAT(first, HasSubstr(" Bearer first"));
  put_file(folder.path() / "token", "second\r\n");
  EXPECT_EQ(caller->call(Verb::get, "/").body, first.substr(0, first.find(' ')) + " Bearer second");
  put_file(folder.path() / "token", "two\nlines");
  EXPECT_THAT(caller->call(Verb::get, "/").problem, HasSubstr("not one line"));
}

TEST_F(ScriptedServer, ANameStaysOneSegmentOfThePath) {
  serve([](const Request& request, Response& response) { response.body = request.target; });
  EXPECT_EQ(caller->call(Verb::get, api_path("/pods/{}", "../a b?c#{}")).body,
            "/pods/..%2Fa%20b%3Fc%23%7B%7D");
}

TEST_F(ScriptedServer, AFailureIsExplainedOnOneLine) {
  serve([](const Request& /*request*/, Response& response) {
    response.status = 403;
    response.body = R"({"kind": "Status", "message": "not\nallowed"})";
  });
  EXPECT_EQ(caller->call(Verb::get, "/").problem, "status 403: not allowed");
}

TEST_F(ScriptedServer, AnOversizedReplyIsCutOff) {
  serve([](const Request& /*request*/, Response& response) {
    response.body.resize(Client::largest_reply + 1);
  });
  EXPECT_THAT(caller->call(Verb::get, "/").problem, HasSubstr("larger than 64 MiB"));
}

TEST_F(ScriptedServer, ASilentServerMeetsTheTimeoutAndDoesNotDelayAStop) {
  std::atomic<int> calls = 0;
  serve([&](const Request& request, Response& /*response*/) {
    if (request.path == "/long") ++calls;
    hang();
  });
  const Reply reply = caller->call({.path = "/short", .timeout = Milliseconds{50}});
  EXPECT_TRUE(reply.transient());
  EXPECT_THAT(reply.problem, testing::ContainsRegex("[Tt]ime"));

  bool answered = false;
  caller->loop.post([&] {
    caller->client.send({.path = "/long", .timeout = std::chrono::hours{1}},
                        [&](const Reply& /*reply*/) { answered = true; });
  });
  ASSERT_TRUE(eventually([&] { return calls > 0; }));
  caller.reset();
  EXPECT_FALSE(answered);
}

// Notes each request and each call of the reader, in order.
class ScriptedWatch : public ScriptedServer, private Watch::Reader {
 protected:
  std::vector<std::string> play(const std::vector<std::string>& replies) {
    serve([this, replies](const Request& request, Response& response) {
      note(request.has_param("watch") ? "WATCH " + request.get_param_value("resourceVersion")
                                      : "LIST " + request.get_param_value("continue"));
      const std::size_t turn = turns_++;
      if (turn >= replies.size()) return hang();
      response.body = replies[turn];
    });
    std::optional<Watch> watch;
    caller->loop.post([&] { watch.emplace(caller->client, "pods", "a=b", reader()); });
    EXPECT_TRUE(eventually([&] { return turns_ > replies.size(); }));
    caller->loop.stop();
    return story_;
  }

  static std::string page(const std::string& name, const std::string& next = "") {
    return Json{{"metadata", {{"resourceVersion", "5"}, {"continue", next}}},
                {"items", {{{"metadata", {{"name", name}}}}}}}
        .dump();
  }
  static std::string event(const std::string& type, const std::string& version) {
    const Json metadata = {{"name", "a"}, {"resourceVersion", version}};
    return Json{{"type", type}, {"object", {{"metadata", metadata}}}}.dump() + "\n";
  }

 private:
  Watch::Reader& reader() { return *this; }
  void note(const std::string& line) {
    const std::scoped_lock lock{mutex_};
    story_.push_back(line);
  }
  void list_begins() override {}
  void listed(const Json& object) override { note(object["metadata"]["name"]); }
  void list_ends(Instant /*began*/) override { note("whole"); }
  void changed(const Json& /*object*/) override { note("changed"); }
  void deleted(const Json& /*object*/) override { note("deleted"); }
  void troubled(const std::string& problem) override { note(problem.empty() ? "well" : "trouble"); }

  std::atomic<std::size_t> turns_ = 0;
  std::mutex mutex_;
  std::vector<std::string> story_;
};

TEST_F(ScriptedWatch, ResumesFromABookmarkAndListsAgainWhenThatHasExpired) {
  EXPECT_THAT(
      play({page("a", "next page"), page("b"), event("DELETED", "6") + event("BOOKMARK", "9"),
            "{\"type\": \"ERROR\", \"object\": {\"code\": 410}}\n", page("b")}),
      ElementsAre("LIST ", "a", "LIST next page", "b", "whole", "well", "WATCH 5", "deleted",
                  "WATCH 9", "LIST ", "b", "whole", "WATCH 5"));
}

TEST_F(ScriptedWatch, NothingButAWholeListPassesForOne) {
  EXPECT_THAT(play({page("a", "2"), "<html>", "{}", R"({"metadata": {"resourceVersion": "1"}})"}),
              ElementsAre("LIST ", "a", "LIST 2", "trouble", "LIST ", "trouble", "LIST ", "trouble",
                          "LIST "));
}

TEST_F(ScriptedWatch, AMalformedEventLeadsToAList) {
  EXPECT_THAT(play({page("a"), "garbage\n" + event("DELETED", "6")}),
              ElementsAre("LIST ", "a", "whole", "well", "WATCH 5", "trouble", "LIST "));
}

}  // namespace
}  // namespace qrmd
