#include "reactors/kubernetes/cluster.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "state/refusal.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;

// Room for hundreds of contexts, each with its certificates inline.
constexpr std::uintmax_t largest_file = 16 << 20;

std::expected<std::string, std::string> read_file(const fs::path& file) {
  std::error_code error;
  const auto size = fs::file_size(file, error);
  if (!error && size > largest_file) error = std::make_error_code(std::errc::file_too_large);
  std::ifstream in;
  if (!error) in.open(file);
  if (!error && !in) error = {errno, std::generic_category()};
  if (error) {
    return std::unexpected(
        fmt::format("cannot read {}: {}", quote(file.native()), error.message()));
  }
  std::ostringstream text;
  text << in.rdbuf();
  return std::move(text).str();
}

// yaml-cpp reports by exception, so the reading of a kubeconfig does too.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

bool has(const YAML::Node& map, const std::string& key) {
  return map.IsMap() && map[key] && !map[key].IsNull();
}

std::string text_at(const YAML::Node& map, const std::string& key) {
  if (!has(map, key)) return {};
  if (!map[key].IsScalar()) reject("{} must be text", key);
  return std::string{trim(map[key].Scalar())};
}

// The entry of this name among the "contexts", "clusters" or "users".
YAML::Node entry(const YAML::Node& root, const std::string& kind, const std::string& name) {
  for (const YAML::Node& item : root[kind + "s"]) {
    if (text_at(item, "name") == name) return has(item, kind) ? item[kind] : YAML::Node{};
  }
  reject("it has no {} named {}", kind, quote(name));
}

std::string context_name(const YAML::Node& root) {
  if (auto name = text_at(root, "current-context"); !name.empty()) return name;
  if (!has(root, "contexts") || root["contexts"].size() != 1) reject("it sets no current-context");
  return text_at(root["contexts"][0], "name");
}

Credential pem_at(const YAML::Node& map, const std::string& key, const fs::path& folder) {
  if (const auto data = text_at(map, key + "-data"); !data.empty()) {
    const auto bytes = YAML::DecodeBase64(data);
    std::string text{bytes.begin(), bytes.end()};
    if (!text.contains("-----BEGIN ")) reject("{}-data is not PEM in base64", key);
    return {.text = std::move(text)};
  }
  const auto file = text_at(map, key);
  return {.file = file.empty() ? fs::path{} : folder / file};
}

void read_server(const std::string& url, Cluster& cluster) {
  std::string_view rest = url;
  if (const auto end = rest.find("://"); end != std::string_view::npos) {
    cluster.tls = same_word(rest.substr(0, end), "https");
    if (!cluster.tls && !same_word(rest.substr(0, end), "http")) rest = {};
    if (!rest.empty()) rest.remove_prefix(end + 3);
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const auto address = rest.substr(0, rest.find('/'));
  const auto colon = address.ends_with(']') ? std::string_view::npos : address.rfind(':');
  cluster.path = rest.substr(address.size());
  cluster.host = address.substr(0, colon);
  cluster.port = cluster.tls ? "443" : "80";
  if (colon != std::string_view::npos) cluster.port = address.substr(colon + 1);
  if (cluster.host.empty() || cluster.port.empty() ||
      url.find_first_of("@?# \t\r\n") < url.size() ||
      cluster.port.find_first_not_of("0123456789") < cluster.port.size()) {
    reject("its server is not a URL such as https://HOST:6443");
  }
}

void read_user(const YAML::Node& user, const fs::path& folder, Cluster& cluster) {
  for (const char* key : {"exec", "auth-provider", "username", "password", "as", "as-groups"}) {
    if (!has(user, key) || (user[key].size() == 0 && user[key].Scalar().empty())) continue;
    reject(
        "its user needs \"{}\", which qrmd does not support; give it a token, a tokenFile or "
        "a client certificate",
        key);
  }
  cluster.certificate = pem_at(user, "client-certificate", folder);
  cluster.key = pem_at(user, "client-key", folder);
  if (cluster.certificate.given() != cluster.key.given()) {
    reject("its user needs both a client-certificate and a client-key, or neither");
  }
  const auto file = text_at(user, "tokenFile");
  cluster.token =
      file.empty() ? Credential{.text = text_at(user, "token")} : Credential{.file = folder / file};
}

Cluster parse_kubeconfig(const std::string& text, const fs::path& folder) {
  auto documents = YAML::LoadAll(text);
  const auto filled = [](const YAML::Node& document) { return !document.IsNull(); };
  const auto count = std::ranges::count_if(documents, filled);
  if (count != 1) reject("it holds {} documents, where one is needed", count);
  const YAML::Node root = *std::ranges::find_if(documents, filled);
  const YAML::Node context = entry(root, "context", context_name(root));
  const YAML::Node server = entry(root, "cluster", text_at(context, "cluster"));

  Cluster cluster{.server_name = text_at(server, "tls-server-name"),
                  .proxy = text_at(server, "proxy-url"),
                  .authority = pem_at(server, "certificate-authority", folder)};
  read_server(text_at(server, "server"), cluster);
  const std::string insecure = "insecure-skip-tls-verify";
  cluster.verify = !has(server, insecure) || !server[insecure].as<bool>();
  if (!cluster.verify && cluster.authority.given()) {
    reject("it sets both a certificate-authority and {}", insecure);
  }
  if (const auto user = text_at(context, "user"); !user.empty()) {
    read_user(entry(root, "user", user), folder, cluster);
  }
  const bool loopback =
      cluster.host == "127.0.0.1" || cluster.host == "localhost" || cluster.host == "[::1]";
  if (!cluster.tls && cluster.token.given() && !(loopback && cluster.proxy.empty())) {
    reject("its token would cross the network unencrypted; use an https:// server");
  }
  return cluster;
}

// A missing file is reported at start, rather than as a failure of every request.
std::expected<Cluster, std::string> with_readable_files(Cluster cluster) {
  for (const auto* part :
       {&cluster.authority, &cluster.certificate, &cluster.key, &cluster.token}) {
    if (const auto text = part->read(); !text) return failure(text);
  }
  return cluster;
}

}  // namespace

std::expected<std::string, std::string> Credential::read() const {
  return file.empty() ? text : read_file(file);
}

std::string Cluster::url() const {
  return fmt::format("{}://{}:{}{}", tls ? "https" : "http", host, port, path);
}

std::expected<Cluster, std::string> read_kubeconfig(const fs::path& file) {
  const auto text = read_file(file);
  if (!text) return std::unexpected("kubeconfig: " + text.error());
  std::expected<Cluster, std::string> cluster;
  try {
    cluster = with_readable_files(parse_kubeconfig(*text, fs::absolute(file).parent_path()));
  } catch (const std::runtime_error& error) {
    cluster = std::unexpected(error.what());
  }
  if (cluster) return cluster;
  return std::unexpected(fmt::format("kubeconfig {}: {}", quote(file.native()), cluster.error()));
}

std::expected<Cluster, std::string> read_in_cluster(std::string_view host, std::string_view port,
                                                    const fs::path& account) {
  return with_readable_files(
      {.host = host.contains(':') ? fmt::format("[{}]", host) : std::string{host},
       .port = std::string{port.empty() ? "443" : port},
       .authority = {.file = account / "ca.crt"},
       .token = {.file = account / "token"}});
}

}  // namespace qrmd
