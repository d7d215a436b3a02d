#include "host/kubeconfig.h"

#include <gmock/gmock.h>

#include "tests/support/files.h"
#include "tests/support/machines.h"

namespace qrmd {
namespace {

using testing::HasSubstr;

class Kubeconfig : public testing::Test {
 protected:
  static std::string with(const std::string& cluster, const std::string& user = "") {
    return fmt::format(
        "current-context: b\n"
        "contexts: [{{name: a, context: {{cluster: x}}}}, {{name: b, context: {{cluster: c, user: "
        "u}}}}]\n"
        "clusters: [{{name: c, cluster: {{{}}}}}]\n"
        "users: [{{name: u, user: {{{}}}}}]\n",
        cluster, user);
  }
  std::expected<Cluster, std::string> read(const std::string& text) {
    put_file(folder.path() / "kubeconfig", text);
    return read_kubeconfig(folder.path() / "kubeconfig");
  }

  ScratchFolder folder;
};

TEST_F(Kubeconfig, ReadsServersAsPeopleWriteThem) {
  for (const auto& [server, url] : {std::pair{"https://api.test:6443", "https://api.test:6443"},
                                    {"HTTPS://api.test/", "https://api.test:443"},
                                    {"api.test:6443", "https://api.test:6443"},
                                    {"https://[::1]", "https://[::1]:443"},
                                    {"https://[::1]:1/k8s/c-1/", "https://[::1]:1/k8s/c-1"},
                                    {"http://localhost:8001", "http://localhost:8001"}}) {
    EXPECT_EQ(must(read(with(fmt::format("server: '{}'", server)))).url(), url);
  }
}

TEST_F(Kubeconfig, FindsFilesBesideItselfAndDecodesInlineData) {
  put_file(folder.path() / "pki/token", "secret\n");
  const auto cluster = must(read(with("server: a, certificate-authority-data: LS0tLS1CRUdJTiBY",
                                      "token: old, tokenFile: pki/token")));
  EXPECT_EQ(cluster.authority.read(), "-----BEGIN X");
  EXPECT_EQ(cluster.token.read(), "secret\n");
  EXPECT_TRUE(cluster.verify);
}

TEST_F(Kubeconfig, ReadsAWindowsFileWithAnEmptyDocument) {
  std::string text = "\xEF\xBB\xBF---\r\n";
  for (const char letter : with("server: a, insecure-skip-tls-verify: 'True'") + "---\n") {
    text += letter == '\n' ? "\r\n" : std::string(1, letter);
  }
  EXPECT_FALSE(must(read(text)).verify);
}

TEST_F(Kubeconfig, NamesWhatIsWrong) {
  for (const auto& [text, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {with("server: a") + "---\n" + with("server: b"),
            "kubeconfig:6: it holds a second document"},
           {",", "not valid YAML"},
           {"users:\n\t- a: b", "not valid YAML: indent with spaces"},
           {"kind: Config", "no current-context"},
           {"a: [", "kubeconfig:1: this is not valid YAML"},
           {"current-context: z", "no context named \"z\""},
           {with(""), "not a URL"},
           {with("server: 'ftp://a'"), "not a URL"},
           {with("server: 'https://a:port'"), "not a URL"},
           {with("server: a", "exec: {command: aws}"), "\"exec\", which qrmd does not support"},
           {with("server: a", "auth-provider: {name: oidc}"), "\"auth-provider\""},
           {with("server: a", "client-key: key.pem"), "both a client-certificate and a client-key"},
           {with("server: a", "tokenFile: missing"), "No such file"},
           {with("server: a, certificate-authority-data: abcd"), "not PEM"},
           {with("server: 'http://api.test'", "token: t"), "unencrypted"}}) {
    const auto cluster = read(text);
    ASSERT_FALSE(cluster) << text;
    EXPECT_THAT(cluster.error(), HasSubstr(complaint));
  }
}

TEST_F(Kubeconfig, NoComplaintRepeatsASecret) {
  for (const std::string& text : {std::string{"s3cr3t"}, with("server: a", "token: s3cr3t]"),
                                  with("server: 'https://me:s3cr3t@a'")}) {
    const auto cluster = read(text);
    ASSERT_FALSE(cluster) << text;
    EXPECT_THAT(cluster.error(), testing::Not(HasSubstr("s3cr3t")));
  }
}

TEST_F(Kubeconfig, InAPodTheServiceAccountStandsIn) {
  put_file(folder.path() / "ca.crt", "authority");
  EXPECT_THAT(read_in_cluster("fd00::1", "443", folder.path()).error(), HasSubstr("token"));
  put_file(folder.path() / "token", "secret");
  const auto cluster = must(read_in_cluster("fd00::1", "443", folder.path()));
  EXPECT_EQ(cluster.url(), "https://[fd00::1]:443");
  EXPECT_EQ(cluster.token.read(), "secret");
}

}  // namespace
}  // namespace qrmd
