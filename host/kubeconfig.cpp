#include "host/kubeconfig.h"

#include <yaml-cpp/binary.h>

#include <algorithm>
#include <optional>

#include "host/yaml/yaml.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

namespace fs = std::filesystem;

std::string text_at(const Yaml& map, std::string_view key) {
  return std::string{trim(map[key].text())};
}

// The entry of this name among the "contexts", "clusters" or "users".
Yaml entry(const Yaml& root, const std::string& kind, const std::string& name) {
  const Yaml list = root[kind + "s"];
  for (const Yaml& item : list.items()) {
    if (text_at(item, "name") == name) return item[kind];
  }
  list.fail(fmt::format("it has no {} named {}", kind, quote(name)));
}

std::string context_name(const Yaml& root) {
  if (auto name = text_at(root, "current-context"); !name.empty()) return name;
  const Yaml contexts = root["contexts"];
  if (contexts.items().size() != 1) root.fail("it sets no current-context");
  return text_at(contexts.items().front(), "name");
}

Credential pem_at(const Yaml& map, const std::string& key, const fs::path& folder) {
  if (const auto data = text_at(map, key + "-data"); !data.empty()) {
    const auto bytes = YAML::DecodeBase64(data);
    std::string text{bytes.begin(), bytes.end()};
    if (!text.contains("-----BEGIN ")) map[key + "-data"].fail(key + "-data is not PEM in base64");
    return {.text = std::move(text)};
  }
  const auto file = text_at(map, key);
  return {.file = file.empty() ? fs::path{} : folder / file};
}

void read_server(const Yaml& server, Cluster& cluster) {
  const std::string url = text_at(server, "server");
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
    server["server"].fail("its server is not a URL such as https://HOST:6443");
  }
}

bool is_blank(const Yaml& value) {
  if (value.is_map()) return value.entries().empty();
  return value.is_list() ? value.items().empty() : value.text().empty();
}

void read_user(const Yaml& user, const fs::path& folder, Cluster& cluster) {
  for (const char* key : {"exec", "auth-provider", "username", "password", "as", "as-groups"}) {
    if (is_blank(user[key])) continue;
    user[key].fail(fmt::format(
        "its user needs \"{}\", which qrmd does not support; give it a token, a tokenFile or "
        "a client certificate",
        key));
  }
  cluster.certificate = pem_at(user, "client-certificate", folder);
  cluster.key = pem_at(user, "client-key", folder);
  if (cluster.certificate.given() != cluster.key.given()) {
    user.fail("its user needs both a client-certificate and a client-key, or neither");
  }
  const auto file = text_at(user, "tokenFile");
  cluster.token =
      file.empty() ? Credential{.text = text_at(user, "token")} : Credential{.file = folder / file};
}

Cluster read_cluster(const Yaml& root, const fs::path& folder) {
  const Yaml context = entry(root, "context", context_name(root));
  const Yaml server = entry(root, "cluster", text_at(context, "cluster"));

  Cluster cluster{.server_name = text_at(server, "tls-server-name"),
                  .proxy = text_at(server, "proxy-url"),
                  .authority = pem_at(server, "certificate-authority", folder)};
  read_server(server, cluster);
  const Yaml insecure = server["insecure-skip-tls-verify"];
  cluster.verify = insecure.is_null() || !insecure.as("insecure-skip-tls-verify", parse_bool);
  if (!cluster.verify && cluster.authority.given()) {
    insecure.fail("it sets both a certificate-authority and insecure-skip-tls-verify");
  }
  if (const auto user = text_at(context, "user"); !user.empty()) {
    read_user(entry(root, "user", user), folder, cluster);
  }
  const bool loopback =
      cluster.host == "127.0.0.1" || cluster.host == "localhost" || cluster.host == "[::1]";
  if (!cluster.tls && cluster.token.given() && !(loopback && cluster.proxy.empty())) {
    server.fail("its token would cross the network unencrypted; use an https:// server");
  }
  return cluster;
}

// A fault in the YAML goes on to quote the file, and what it quotes may be a token or a key.
std::string without_excerpt(const std::string& fault) {
  const auto excerpt = fault.find(", at \"");
  const auto advice = fault.rfind("\": ");
  const auto head = fault.substr(0, std::min(excerpt, fault.find(", but found \"")));
  const bool advised = head.size() == excerpt && advice != std::string::npos;
  return advised ? head + fault.substr(advice + 1) : head;
}

Parsed<Cluster> with_readable_files(Cluster cluster) {
  for (const auto* part :
       {&cluster.authority, &cluster.certificate, &cluster.key, &cluster.token}) {
    if (const auto text = part->read(); !text) return failure(text);
  }
  return cluster;
}

}  // namespace

Parsed<Cluster> read_kubeconfig(const fs::path& file) {
  const fs::path path = fs::absolute(file);
  std::optional<Cluster> found;
  const auto read = read_yaml(path, [&](const Yaml& root) {
    if (found) root.fail("it holds a second document");
    found = read_cluster(root, path.parent_path());
  });
  if (!read) return std::unexpected("kubeconfig " + without_excerpt(read.error()));
  auto cluster = found ? with_readable_files(*found) : std::unexpected("it is empty");
  if (cluster) return cluster;
  return std::unexpected(fmt::format("kubeconfig {}: {}", path.native(), cluster.error()));
}

Parsed<Cluster> read_in_cluster(std::string_view host, std::string_view port,
                                const fs::path& account) {
  return with_readable_files(
      {.host = host.contains(':') ? fmt::format("[{}]", host) : std::string{host},
       .port = std::string{port.empty() ? "443" : port},
       .authority = {.file = account / "ca.crt"},
       .token = {.file = account / "token"}});
}

}  // namespace qrmd
