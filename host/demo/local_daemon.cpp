#include "host/demo/local_daemon.h"

#include <httplib.h>

#include "state/descriptor.h"

namespace qrmd {

using namespace std::chrono_literals;

HostPort free_address() {
  const Descriptor probe{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address{.sin_family = AF_INET, .sin_addr{htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0) {
    throw std::runtime_error(system_failure("cannot find a free port").error());
  }
  return {"127.0.0.1", ntohs(address.sin_port)};
}

std::optional<Page> fetch(const HostPort& address, const std::string& path) {
  httplib::Client client{address.host, address.port};
  client.set_url_encode(false);
  const auto reply = client.Get(path);
  if (!reply) return std::nullopt;
  return Page{reply->body, reply->status, reply->get_header_value("Content-Type")};
}

std::vector<std::string> LocalDaemon::command(const std::vector<std::string>& flags) const {
  std::vector<std::string> words{
      program_,         "run",
      "--state-dir",    state_dir(),
      "--plugin-dir",   plugin_dir(),
      "--http-address", fmt::format("{}:{}", address_.host, address_.port)};
  words.insert(words.end(), flags.begin(), flags.end());
  return words;
}

std::expected<void, std::string> LocalDaemon::start(const std::vector<std::string>& flags) {
  process_.emplace(command(flags), folder() / "log");
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (process_->running() && std::chrono::steady_clock::now() < deadline) {
    if (const auto page = fetch(address_, "/readyz"); page && page->status == 200) return {};
    std::this_thread::sleep_for(10ms);
  }
  return std::unexpected("the daemon did not become ready:\n" + process_->output());
}

}  // namespace qrmd
