#pragma once

#include <cstdint>
#include <expected>
#include <string>

#include "state/descriptor.h"

namespace qrmd {

struct HostPort {
  std::string host;  // An IPv6 address comes without its brackets.
  std::uint16_t port = 0;
};

std::expected<HostPort, std::string> parse_host_port(std::string_view text);
std::string to_string(const HostPort& address);  // "[::1]:9464"
inline std::string url_of(const HostPort& address) { return "http://" + to_string(address); }

// A TCP socket that does not listen yet. Port 0 stands for any that is free. Until one of them
// listens, several may be bound to one port.
std::expected<Descriptor, std::string> bind_to(const HostPort& address);
// The socket's own end, with the host as a number.
HostPort address_of(const Descriptor& socket);

}  // namespace qrmd
