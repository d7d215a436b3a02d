#include "reactors/kubernetes/cluster.h"

#include <fstream>
#include <sstream>

#include "state/text.h"

namespace qrmd {

std::expected<std::string, std::string> Credential::read() const {
  constexpr std::uintmax_t largest_file = 16 << 20;
  if (file.empty()) return text;
  std::error_code error;
  const auto size = std::filesystem::file_size(file, error);
  if (!error && size > largest_file) error = std::make_error_code(std::errc::file_too_large);
  std::ifstream in;
  if (!error) in.open(file);
  if (!error && !in) error = {errno, std::generic_category()};
  if (error) {
    return std::unexpected(
        fmt::format("cannot read {}: {}", quote(file.native()), error.message()));
  }
  std::ostringstream bytes;
  bytes << in.rdbuf();
  return std::move(bytes).str();
}

std::string Cluster::url() const {
  return fmt::format("{}://{}:{}{}", tls ? "https" : "http", host, port, path);
}

}  // namespace qrmd
