#include "host/status/control.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "host/rpc/unix_socket.h"

namespace qrmd::status {
namespace {

constexpr std::size_t longest_question = 4 << 10;
constexpr std::size_t longest_answer = 1 << 30;

void block_for(const Descriptor& socket, time_t seconds) {
  const timeval patience{.tv_sec = seconds};
  fcntl(socket.get(), F_SETFL, 0);
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket.get(), SOL_SOCKET, direction, &patience, sizeof patience);
  }
}

bool send_all(const Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return shutdown(socket.get(), SHUT_WR) == 0;
}

std::optional<std::string> receive_all(const Descriptor& socket, std::size_t most) {
  std::string bytes;
  for (std::array<char, 4096> part{}; bytes.size() <= most;) {
    const ssize_t count = recv(socket.get(), part.data(), part.size(), 0);
    if (count == 0) return bytes;
    if (count < 0) break;
    bytes.append(part.data(), static_cast<std::size_t>(count));
  }
  return std::nullopt;
}

std::string_view remedy(int error) {
  if (error == EACCES || error == EPERM) {
    return "Only the daemon's user may ask it: use sudo, or `kubectl exec` into its pod.";
  }
  if (error == ECONNREFUSED) return "The daemon that made this socket has ended; see its log.";
  return "Is `qrmd run` running here? If its state is elsewhere, give the same --state-dir or "
         "--config.";
}

}  // namespace

void answer_client(const Descriptor& client,
                   const std::function<std::string(std::string_view question)>& answer) {
  block_for(client, 2);
  if (const auto asked = receive_all(client, longest_question)) send_all(client, answer(*asked));
}

std::expected<std::string, std::string> ask_daemon(const std::filesystem::path& state_dir,
                                                   std::string_view question) {
  const auto socket = rpc::connect_to(control_socket(state_dir));
  if (!socket) {
    const std::string_view advice = remedy(errno);
    return std::unexpected(fmt::format("{}\n{}", socket.error(), advice));
  }
  block_for(*socket, 10);
  std::optional<std::string> answer;
  if (send_all(*socket, question.substr(0, longest_question))) {
    answer = receive_all(*socket, longest_answer);
  }
  if (answer && !answer->empty()) return std::move(*answer);
  return std::unexpected("the daemon took the call but gave no answer; see its log");
}

}  // namespace qrmd::status
