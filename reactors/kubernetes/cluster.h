#pragma once

#include <expected>
#include <filesystem>
#include <string>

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

}  // namespace qrmd
