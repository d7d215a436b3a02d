#pragma once

#include <yaml-cpp/yaml.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "host/demo/local_daemon.h"
#include "reactors/kubernetes/api_caller.h"
#include "tests/support/eventually.h"
#include "tests/support/files.h"
#include "tests/support/machines.h"

namespace qrmd {

// A real etcd and kube-apiserver on loopback, both from PATH, with the chart's rules applied. No
// controller, scheduler or kubelet runs. It takes seconds and 300 MiB, so tests share one.
class ApiServer {
 public:
  static bool installed() {
    const ScratchFolder folder;
    return ChildProcess{{"etcd", "--version"}, folder.path() / "log"}.wait() == 0 &&
           ChildProcess{{"kube-apiserver", "--version"}, folder.path() / "log"}.wait() == 0;
  }

  ApiServer() {
    // One key pair is the administrator's, its own authority, and signs service accounts' tokens.
    ChildProcess openssl{
        {"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
         "/O=system:masters/CN=admin", "-keyout", file("admin.key"), "-out", file("admin.crt")},
        file("openssl.log")};
    if (openssl.wait() != 0) throw std::runtime_error("openssl failed: " + openssl.output());
    const auto peers = url_of(free_address());
    etcd_.emplace(
        std::vector<std::string>{
            "etcd", "--data-dir=" + file("etcd"), "--unsafe-no-fsync",
            "--listen-client-urls=" + url_of(etcd_address_),
            "--advertise-client-urls=" + url_of(etcd_address_), "--listen-peer-urls=" + peers,
            "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers},
        file("etcd.log"));
    start();
    apply_rbac();
  }

  // Starts it again, on the same port and data, unless it is running with these feature gates.
  void start(const std::string& gates = "DRAConsumableCapacity=true") {
    const bool same = std::exchange(gates_, gates) == gates;
    if (same && server_ && server_->running()) return;
    server_.emplace(
        std::vector<std::string>{
            "kube-apiserver", "--etcd-servers=" + url_of(etcd_address_), "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", "--secure-port=" + port_, "--cert-dir=" + file(""),
            "--client-ca-file=" + file("admin.crt"), "--authorization-mode=RBAC",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--service-account-issuer=test", "--service-account-key-file=" + file("admin.key"),
            "--service-account-signing-key-file=" + file("admin.key"),
            "--shutdown-watch-termination-grace-period=1s", "--feature-gates=" + gates},
        file("apiserver.log"));
    const auto ready = [&] { return admin_.call(Verb::get, "/readyz").ok(); };
    if (!eventually([&] { return !server_->running() || ready(); }) || !server_->running()) {
      throw std::runtime_error("no API server:\n" + etcd_->output() + server_->output());
    }
  }
  void stop(int signal) { server_->stop(signal); }

  // Makes etcd forget every revision before the present one.
  void compact() {
    const std::string revision = get("/api/v1/nodes")["metadata"]["resourceVersion"];
    ApiCaller etcd{{.tls = false, .host = "127.0.0.1", .port = std::to_string(etcd_address_.port)}};
    checked(etcd.call(Verb::create, "/v3/kv/compaction", Json{{"revision", revision}}.dump()));
  }

  Cluster admin() const {
    return {.host = "127.0.0.1",
            .port = port_,
            .authority = {file("apiserver.crt")},
            .certificate = {file("admin.crt")},
            .key = {file("admin.key")}};
  }
  // It runs for as long as the result lives.
  std::unique_ptr<ChildProcess> start_scheduler() const {
    put_kubeconfig("admin.conf", "client-certificate: admin.crt, client-key: admin.key");
    return std::make_unique<ChildProcess>(
        std::vector<std::string>{"kube-scheduler", "--kubeconfig=" + file("admin.conf"),
                                 "--leader-elect=false", "--secure-port=0",
                                 "--feature-gates=" + gates_},
        file("scheduler.log"));
  }
  // For a service account with the rights that the chart gives.
  std::string kubeconfig() const { return file("kubeconfig"); }

  // As the administrator. All but `call` throw at a failure.
  Reply call(Verb verb, const std::string& path) { return admin_.call(verb, path); }
  Json get(const std::string& path) { return checked(call(Verb::get, path)); }
  Json send(Verb verb, const std::string& path, const Json& body) {
    return checked(admin_.call(verb, path, body.dump()));
  }

 private:
  static Json checked(const Reply& reply) {
    if (!reply.ok()) throw std::runtime_error(reply.problem);
    return Json::parse(reply.body);
  }

  std::string file(const char* name) const { return folder_.path() / name; }

  void apply_rbac() {
    const std::string accounts = "/api/v1/namespaces/kube-system/serviceaccounts";
    const std::string rbac = "/apis/rbac.authorization.k8s.io/v1/";
    std::ignore = eventually([&] { return call(Verb::get, "/api/v1/namespaces/default").ok(); });
    send(Verb::create, accounts, {{"metadata", {{"name", "qrmd"}}}});
    YAML::Node role = YAML::Load(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: qrmd}}");
    for (const auto& group : YAML::LoadFile(SOURCE_DIR "/deploy/chart/rules.yaml")) {
      for (const auto& rule : group.second) role["rules"].push_back(rule);
    }
    checked(
        admin_.call(Verb::apply, rbac + "clusterroles/qrmd?fieldManager=test", YAML::Dump(role)));
    send(Verb::create, rbac + "clusterrolebindings", Json::parse(R"({
      "metadata": {"name": "qrmd"}, "roleRef": {"kind": "ClusterRole", "name": "qrmd"},
      "subjects": [{"kind": "ServiceAccount", "name": "qrmd", "namespace": "kube-system"}]})"));
    const std::string token =
        send(Verb::create, accounts + "/qrmd/token", Json::object())["status"]["token"];
    put_file(file("token"), token);
    put_kubeconfig("kubeconfig", "tokenFile: token");
  }

  void put_kubeconfig(const char* name, std::string_view credentials) const {
    put_file(file(name), fmt::format(R"(
current-context: test
contexts: [{{name: test, context: {{cluster: test, user: qrmd}}}}]
clusters: [{{name: test, cluster: {{server: "{}", certificate-authority: apiserver.crt}}}}]
users: [{{name: qrmd, user: {{{}}}}}]
)",
                                     admin().url(), credentials));
  }

  ScratchFolder folder_;
  HostPort etcd_address_ = free_address();
  std::string port_ = std::to_string(free_address().port);
  std::string gates_;
  ApiCaller admin_{admin()};
  std::optional<ChildProcess> etcd_;
  std::optional<ChildProcess> server_;
};

// Started on first use.
inline ApiServer& api() {
  static ApiServer server;
  return server;
}

}  // namespace qrmd
