#pragma once

#include <expected>
#include <filesystem>
#include <string>
#include <string_view>

namespace qrmd {

// A certificate, key or token. A file is read again at each use, so it may be rotated.
struct Credential {
  std::filesystem::path file;
  std::string text;  // Where there is no file.

  bool given() const { return !file.empty() || !text.empty(); }
  std::expected<std::string, std::string> read() const;
};

// Where the API server is, and how each side proves who it is.
struct Cluster {
  bool tls = true;
  std::string host;  // An IPv6 address is in brackets.
  std::string port;
  std::string path;         // Before every API path, without a final slash.
  std::string server_name;  // The name to verify, if it is not the host.
  std::string proxy;
  bool verify = true;
  bool dry_run = false;  // The server checks each write, and stores none.
  Credential authority;  // Without one, the system's are trusted.
  Credential certificate;
  Credential key;
  Credential token;

  std::string url() const;
};

// The current context's cluster and user.
std::expected<Cluster, std::string> read_kubeconfig(const std::filesystem::path& file);

// From what Kubernetes gives a pod: its service's host and port, and a service account's folder.
std::expected<Cluster, std::string> read_in_cluster(std::string_view host, std::string_view port,
                                                    const std::filesystem::path& account);

}  // namespace qrmd
