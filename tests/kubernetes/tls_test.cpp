#include <gmock/gmock.h>

#include "host/kubeconfig.h"
#include "tests/support/api_server.h"

namespace qrmd {
namespace {

using testing::HasSubstr;

Reply list_nodes(const Cluster& cluster) {
  return ApiCaller{cluster}.call(Verb::get, "/api/v1/nodes");
}

TEST(Tls, CertificatesMayBeInline) {
  Cluster cluster = api().admin();
  for (Credential* part : {&cluster.authority, &cluster.certificate, &cluster.key}) {
    *part = {.text = must(part->read())};
  }
  EXPECT_EQ(list_nodes(cluster).problem, "");
}

TEST(Tls, AServerThatTheAuthorityDidNotSignIsRefused) {
  Cluster cluster = api().admin();
  cluster.authority = cluster.certificate;
  EXPECT_THAT(list_nodes(cluster).problem, HasSubstr("certificate"));
  cluster.authority = {};
  EXPECT_THAT(list_nodes(cluster).problem, HasSubstr("certificate"));
  cluster.verify = false;
  EXPECT_EQ(list_nodes(cluster).problem, "");
}

TEST(Tls, TheServerMustHaveTheNameAskedFor) {
  Cluster cluster = api().admin();
  cluster.server_name = "kubernetes.default.svc";
  EXPECT_EQ(list_nodes(cluster).problem, "");
  cluster.server_name = "another.invalid";
  EXPECT_THAT(list_nodes(cluster).problem, HasSubstr("another.invalid"));
}

TEST(Rbac, TheServiceAccountCannotReadSecretsOrDeletePods) {
  ApiCaller qrmd{must(read_kubeconfig(api().kubeconfig()))};
  EXPECT_EQ(qrmd.call(Verb::get, "/api/v1/secrets").status, 403);
  EXPECT_EQ(qrmd.call(Verb::remove, "/api/v1/namespaces/default/pods/any").status, 403);
}

}  // namespace
}  // namespace qrmd
