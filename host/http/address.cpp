#include "host/http/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "state/parsing.h"

namespace qrmd {

Parsed<HostPort> parse_host_port(std::string_view text) {
  const auto address = trim(text);
  const auto colon = address.rfind(':');
  auto host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto port = parse_integer(address.substr(colon + 1), 0, 65535);
  if (colon == std::string_view::npos || !port || (!bracketed && host.contains(':'))) {
    return std::unexpected(
        fmt::format("{} is not an address such as 127.0.0.1:9464 or [::1]:9464", quote(text)));
  }
  return HostPort{host.empty() ? "0.0.0.0" : std::string{host}, static_cast<std::uint16_t>(*port)};
}

std::string to_string(const HostPort& address) {
  return address.host.contains(':') ? fmt::format("[{}]:{}", address.host, address.port)
                                    : fmt::format("{}:{}", address.host, address.port);
}

std::expected<Descriptor, std::string> bind_to(const HostPort& address) {
  const addrinfo stream{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string url = url_of(address);
  const int error =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &stream, &found);
  if (error != 0) {
    return std::unexpected(fmt::format("cannot serve {}: {}", url, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, freeaddrinfo};
  for (const addrinfo* at = found; at != nullptr; at = at->ai_next) {
    Descriptor bound{socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (!bound) continue;
    const int on = 1;
    const int off = 0;
    setsockopt(bound.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(bound.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(bound.get(), at->ai_addr, at->ai_addrlen) == 0) return bound;
  }
  return system_failure("cannot serve {}", url);
}

HostPort address_of(const Descriptor& socket) {
  sockaddr_in6 address{};  // That of IPv4 is shorter, and has its port in the same place.
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  if (getsockname(socket.get(), generic, &size) == 0) {
    getnameinfo(generic, size, host.data(), NI_MAXHOST, nullptr, 0, NI_NUMERICHOST);
  }
  return {host.data(), ntohs(address.sin6_port)};
}

}  // namespace qrmd
