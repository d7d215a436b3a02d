#include "host/config/fields.h"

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

}  // namespace qrmd
