#include <netinet/in.h>
#include <sys/socket.h>

#include "state/descriptor.h"
#include "tests/support/daemon.h"

namespace qrmd {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Http : public DaemonTest {
 protected:
  Descriptor send_bytes(const std::string& bytes) const {
    Descriptor link{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (!link) throw std::runtime_error("cannot make a socket");
    const sockaddr_in address{AF_INET, htons(daemon.address().port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    send(link.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return link;
  }
  // The start of what the daemon says before it hangs up.
  std::string answer_to(const std::string& request) const {
    const Descriptor link = send_bytes(request);
    std::string answer(4096, '\0');
    answer.resize(std::max(0L, recv(link.get(), answer.data(), answer.size(), MSG_WAITALL)));
    return answer;
  }
};

TEST_F(Http, HealthAndReadinessHavePagesOfTheirOwn) {
  EXPECT_EQ(get("/healthz").body, "ok\n");
  EXPECT_THAT(get("/readyz").body, StartsWith("ready\n"));
  EXPECT_EQ(get("/absent").status, 404);
  EXPECT_THAT(get("/").body, HasSubstr("/metrics"));
}

TEST_F(Http, OnLoopbackAnswersOnlyToNamesThatNoWebSiteCanOwn) {
  const auto to_host = [&](const std::string& host) {
    return answer_to("GET /node.json HTTP/1.1\r\nHost: " + host + "\r\n\r\n");
  };
  for (const char* own : {"localhost", "LocalHost:9464", "127.0.0.1:1", "[::1]:9464"}) {
    EXPECT_THAT(to_host(own), StartsWith("HTTP/1.1 200")) << own;
  }
  for (const char* foreign : {"site.example", "localhost.example:9464", "127.0.0.1.example"}) {
    EXPECT_THAT(to_host(foreign), StartsWith("HTTP/1.1 403")) << foreign;
  }
  EXPECT_THAT(to_host("localhost"), HasSubstr("Content-Security-Policy: default-src 'none'; "));
}

TEST_F(Http, RefusesABodyWithoutWaitingForIt) {
  EXPECT_THAT(answer_to("POST /metrics HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n"),
              StartsWith("HTTP/1.1 405"));
}

TEST_F(Http, DropsARequestThatIsTooLargeOrNeverComes) {
  const auto with_headers = [&](int count) {
    std::string request = "GET /healthz HTTP/1.1\r\n";
    for (int header = 0; header < count; ++header) {
      request += fmt::format("Note-{}: {:1000}\r\n", header, 0);
    }
    return answer_to(request + "\r\n");
  };
  EXPECT_THAT(with_headers(15), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(with_headers(17), Not(StartsWith("HTTP/1.1 200")));
  EXPECT_EQ(answer_to(""), "");
  EXPECT_EQ(get("/healthz").status, 200);
}

TEST_F(Http, DropsARequestThatTricklesIn) {
  const Descriptor link = send_bytes("GET /healthz HTTP/1.1\r\nNote: ");
  EXPECT_TRUE(eventually([&] { return send(link.get(), "x", 1, MSG_NOSIGNAL) < 0; }));
}

TEST_F(Http, SilentClientsAreLimitedAndKeepNoProbeOut) {
  const auto descriptors = [&] {
    const std::filesystem::directory_iterator all{
        fmt::format("/proc/{}/fd", daemon.process().id())};
    return static_cast<std::size_t>(std::distance(all, {}));
  };
  const std::size_t before = descriptors();
  std::vector<Descriptor> silent;
  while (silent.size() < 4 * HttpServer::most_connections) silent.push_back(send_bytes("G"));
  EXPECT_EQ(get("/healthz").status, 200);
  ASSERT_TRUE(eventually([&] {
    EXPECT_LT(descriptors(), before + 2 * HttpServer::most_connections);
    char byte = 0;
    return HasFailure() || recv(silent.back().get(), &byte, 1, MSG_DONTWAIT) == 0;
  }));
}

}  // namespace
}  // namespace qrmd
