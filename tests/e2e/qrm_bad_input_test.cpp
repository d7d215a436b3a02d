#include <cmath>

#include "host/qrm/plugin.pb.h"
#include "host/rpc/server.h"
#include "tests/support/daemon.h"

namespace qrmd::qrm {
namespace {

using rpc::Code;
using Wire = wire::ContainerRequest;

struct Fault {
  std::string cause;  // A part of the status message.
  std::function<void(Wire&)> spoil;
  Code code = Code::invalid_argument;
};

auto amount(double value) {
  return [value](Wire& request) { request.mutable_resource_requests(0)->set_value(value); };
}

auto annotation(const std::string& key, const std::string& value) {
  return [=](Wire& request) {
    auto& entry = *request.add_annotations();
    entry.set_key(key);
    entry.set_value(value);
  };
}

auto hint(std::uint64_t node) {
  return [node](Wire& request) { request.mutable_hint()->add_nodes(node); };
}

std::vector<Fault> faults() {
  return {
      {"pod_uid is empty", &Wire::clear_pod_uid},
      {"pod_name is empty", &Wire::clear_pod_name},
      {"pod_namespace is empty", &Wire::clear_pod_namespace},
      {"container_name is empty", &Wire::clear_container_name},
      {"pod_uid has 254 bytes", [](Wire& request) { request.set_pod_uid(std::string(254, 'u')); }},
      {"UTF-8", [](Wire& request) { request.set_pod_name("\xff"); }},
      {"container_type 9",
       [](Wire& request) {
         request.MergeFromString("\x28\x09"); /* Field 5 is 9. */
       }},
      {"container_index", [](Wire& request) { request.set_container_index(1ULL << 32); },
       Code::resource_exhausted},
      {"native_qos_class", [](Wire& request) { request.set_native_qos_class("Golden"); }},
      {"resource_requests is empty", &Wire::clear_resource_requests},
      {"twice",
       [](Wire& request) { *request.add_resource_requests() = request.resource_requests(0); }},
      {"does not serve",
       [](Wire& request) {
         request.mutable_resource_requests(0)->set_key(request.resource_name() == "cpu" ? "memory"
                                                                                        : "cpu");
         request.mutable_resource_requests(0)->set_value(1);
       }},
      {"not a number", amount(NAN)},
      {"negative", amount(-1)},
      {"large", amount(1e300)},
      {"large", amount(INFINITY)},
      {"NUMA node 4,", hint(4)},
      {"NUMA node 65536,", hint(65536)},
      {"NUMA node 18446744073709551615,", hint(UINT64_MAX)},
      {"qos_level", annotation("katalyst.kubewharf.io/qos_level", "golden_cores")},
      {"memory_enhancement", annotation(TestPod::memory_enhancement, "{numa_binding")},
      {"memory_enhancement", annotation(TestPod::memory_enhancement, std::string(100'000, '['))},
      {"larger than max", annotation("note", std::string(rpc::largest_request, 'x')),
       Code::resource_exhausted},
  };
}

class QrmBadInput : public DaemonTest {
 protected:
  void expect_refusal(Resource resource, const std::string& method, const rpc::Message& request,
                      const Fault& fault) {
    const auto reply = kubelet->call<wire::Empty>(resource, method, request);
    ASSERT_FALSE(reply) << method << " took a request with the fault: " << fault.cause;
    EXPECT_EQ(reply.error().code, fault.code) << reply.error().message;
    EXPECT_THAT(reply.error().message, testing::HasSubstr(fault.cause));
  }
};

TEST_F(QrmBadInput, GetsAStatusThatNamesTheCauseAndLeavesTheLedgerAsItWas) {
  admit(TestPod{"web", "shared", 1});
  admit(TestPod{"db", "dedicated", 2}.bound());
  const auto before = node();
  for (const Fault& fault : faults()) {
    for (const Resource resource : resources) {
      for (const auto* name : {"db", "new"}) {
        const auto pod = TestPod{name, "dedicated", 2}.bound();
        Wire request = request_for(pod, pod.containers[0], resource);
        fault.spoil(request);
        expect_refusal(resource, "GetTopologyHints", request, fault);
        expect_refusal(resource, "Allocate", request, fault);
      }
    }
  }
  expect_refusal(Resource::cpu, "AllocateForPod", wire::Empty{}, {"pod_uid is empty"});
  expect_refusal(Resource::cpu, "RemovePod", wire::Empty{}, {"pod_uid is empty"});
  EXPECT_EQ(node(), before);
  start();
  EXPECT_EQ(node(), before);
}

TEST_F(QrmBadInput, AChangeOfClassIsRefusedAndThePodKeepsWhatItHas) {
  const auto given = admit(TestPod{"db", "dedicated", 2}.bound());
  const TestPod changed{"db", "shared", 2};
  auto request = request_for(changed, changed.containers[0], Resource::cpu);
  annotation(resize_annotation, "true")(request);
  expect_refusal(Resource::cpu, "Allocate", request, {"", {}, Code::failed_precondition});
  EXPECT_EQ(now("db"), given);
}

}  // namespace
}  // namespace qrmd::qrm
