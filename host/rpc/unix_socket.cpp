#include "host/rpc/unix_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace qrmd::rpc {
namespace {

// Makes a socket, and binds or connects it to the path.
std::expected<Descriptor, std::string> attach(const std::filesystem::path& path,
                                              int (*join)(int, const sockaddr*, socklen_t),
                                              std::string_view verb) {
  const std::string& name = path.native();
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.size() >= sizeof address.sun_path) {
    return std::unexpected(
        fmt::format("the socket path {} has {} bytes, and Linux allows {}; use a shorter folder",
                    quote(name), name.size(), sizeof address.sun_path - 1));
  }
  name.copy(address.sun_path, name.size());

  Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  // Linux gives the file that bind makes the mode of the socket.
  if (!socket || fchmod(socket.get(), S_IRUSR | S_IWUSR) != 0 ||
      join(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return system_failure("cannot {} {}", verb, quote(name));
  }
  return socket;
}

}  // namespace

std::expected<Descriptor, std::string> listen_at(const std::filesystem::path& path) {
  if (std::error_code absent; std::filesystem::is_socket(path, absent)) {
    if (connect_to(path)) {
      return std::unexpected(fmt::format("another process listens on {}", quote(path.native())));
    }
    unlink(path.c_str());
  }
  auto socket = attach(path, bind, "create the socket");
  if (socket && listen(socket->get(), SOMAXCONN) != 0) {
    return system_failure("cannot listen on {}", quote(path.native()));
  }
  return socket;
}

std::expected<Descriptor, std::string> connect_to(const std::filesystem::path& path) {
  return attach(path, connect, "connect to");
}

}  // namespace qrmd::rpc
