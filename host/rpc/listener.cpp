#include "host/rpc/listener.h"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "host/rpc/unix_socket.h"

namespace qrmd::rpc {
namespace {

using namespace std::chrono_literals;

// Long enough for whoever deletes the socket to finish deleting its folder.
constexpr auto settling_time = 100ms;
constexpr auto retry_time = 2s;

std::pair<dev_t, ino_t> file_at(const std::filesystem::path& path) {
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0) return {};
  return {file.st_dev, file.st_ino};
}

// Reads what is waiting, and says whether anything was.
bool drain(const pollfd& source) {
  std::array<char, 4096> ignored{};
  return source.revents != 0 && read(source.fd, ignored.data(), ignored.size()) > 0;
}

}  // namespace

std::expected<void, std::string> Listener::start() {
  deletions_ = Descriptor{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  if (!deletions_) return system_failure("cannot use inotify (see fs.inotify.max_user_instances)");
  renewal_ = Descriptor{timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
  stopping_ = Descriptor{eventfd(0, EFD_CLOEXEC)};
  if (!renewal_ || !stopping_) return system_failure("cannot listen on {}", quote(path_.native()));
  if (auto opened = open(); !opened) return opened;
  thread_ = std::thread{&Listener::serve, this};
  return {};
}

void Listener::stop() {
  if (!thread_.joinable()) return;
  eventfd_write(stopping_.get(), 1);
  thread_.join();
  close();
}

void Listener::renew(std::chrono::milliseconds delay) {
  const auto wait = std::max(delay, 1ms);  // Zero would disarm the timer.
  const itimerspec once{.it_value{wait / 1s, std::chrono::nanoseconds{wait % 1s}.count()}};
  timerfd_settime(renewal_.get(), 0, &once, nullptr);
}

void Listener::serve() {
  while (true) {
    std::array<pollfd, 4> sources{{{stopping_.get(), POLLIN},
                                   {socket_.get(), POLLIN},
                                   {deletions_.get(), POLLIN},
                                   {renewal_.get(), POLLIN}}};
    poll(sources.data(), sources.size(), -1);
    const auto& [stopping, socket, deletions, renewal] = sources;
    if (stopping.revents != 0) return;
    if (socket.revents != 0) accept_one();
    if (drain(deletions) && socket_ && !in_place()) {
      close();
      renew(settling_time);
    } else if (drain(renewal)) {
      close();
      if (const auto opened = open()) {
        spdlog::info("made the socket {} again", quote(path_.native()));
      } else {
        spdlog::error("{}; trying again", opened.error());
        renew(retry_time);
      }
    }
  }
}

void Listener::accept_one() {
  if (Descriptor peer{accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
    accepted_(std::move(peer));
  } else if (errno != EAGAIN) {
    // Out of descriptors or memory. The connection stays queued, so do not spin on it.
    std::this_thread::sleep_for(settling_time);
  }
}

std::expected<void, std::string> Listener::open() {
  const auto folder = std::filesystem::absolute(path_).parent_path();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    return std::unexpected(
        fmt::format("cannot make the folder {}: {}", quote(folder.native()), error.message()));
  }
  constexpr auto losses = IN_DELETE | IN_MOVE | IN_MOVE_SELF;
  if (inotify_add_watch(deletions_.get(), folder.c_str(), losses) < 0) {
    return system_failure("cannot watch the folder {}", quote(folder.native()));
  }
  auto socket = listen_at(path_);
  if (!socket) return std::unexpected(socket.error());
  socket_ = std::move(*socket);
  file_ = file_at(path_);
  return {};
}

void Listener::close() {
  if (socket_ && in_place()) unlink(path_.c_str());
  socket_ = {};
}

bool Listener::in_place() const { return file_.second != 0 && file_at(path_) == file_; }

}  // namespace qrmd::rpc
