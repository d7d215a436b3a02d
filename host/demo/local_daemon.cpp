#include "host/demo/local_daemon.h"

#include <httplib.h>

namespace qrmd {

using namespace std::chrono_literals;

constexpr auto patience = 60s;

HostPort free_address() {
  auto bound = bind_to({"127.0.0.1", 0});
  if (!bound) throw std::runtime_error(bound.error());
  HostPort address = address_of(*bound);
  bound->release();
  return address;
}

std::optional<Page> fetch(const HostPort& address, const std::string& path) {
  httplib::Client client{address.host, address.port};
  client.set_url_encode(false);
  client.set_read_timeout(patience);
  const auto reply = client.Get(path);
  if (!reply) return std::nullopt;
  return Page{reply->body, reply->status, reply->get_header_value("Content-Type")};
}

std::vector<std::string> LocalDaemon::command(const std::vector<std::string>& flags) const {
  std::vector<std::string> words{
      program_,       "run",        "--state-dir",    state_dir(),
      "--plugin-dir", plugin_dir(), "--http-address", to_string(address_)};
  words.insert(words.end(), flags.begin(), flags.end());
  return words;
}

std::expected<void, std::string> LocalDaemon::start(const std::vector<std::string>& flags) {
  process_.emplace(command(flags), folder() / "log");
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (process_->running() && std::chrono::steady_clock::now() < deadline) {
    if (const auto page = fetch(address_, "/readyz"); page && page->status == 200) return {};
    std::this_thread::sleep_for(10ms);
  }
  return std::unexpected("the daemon did not become ready:\n" + process_->output());
}

}  // namespace qrmd
