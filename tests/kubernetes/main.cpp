#include <gmock/gmock.h>

#include "tests/support/api_server.h"

int main(int argc, char** argv) try {
  testing::InitGoogleMock(&argc, argv);
  if (qrmd::ApiServer::installed()) return RUN_ALL_TESTS();
  std::cerr << "SKIPPED: etcd and kube-apiserver must be on PATH. ./dev test sees to that.\n";
  return 77;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
