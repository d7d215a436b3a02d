#include "reactors/eviction/api_outlet.h"

#include <nlohmann/json.hpp>

#include "reactors/kubernetes/client.h"

namespace qrmd::eviction {
namespace {

// The server retries a conflict for 10 s before it reports one.
constexpr Milliseconds timeout{15'000};

Outcome outcome_of(const Reply& reply) {
  if (reply.ok()) return Outcome::evicted;
  // A conflict over the UID means that a later pod has the name.
  if (reply.status == 404 || (reply.status == 409 && reply.body.contains("UID"))) {
    return Outcome::gone;
  }
  // An overloaded server answers 429 too.
  if (reply.status == 429 && reply.body.contains("disruption budget")) return Outcome::blocked;
  // 500 is the answer for a pod that two budgets cover.
  return reply.transient() && reply.status != 500 ? Outcome::unreachable : Outcome::failed;
}

}  // namespace

void ApiOutlet::evict(const Verdict& verdict, std::optional<std::chrono::seconds> grace,
                      Done done) {
  Json eviction = {{"apiVersion", "policy/v1"}, {"kind", "Eviction"}};
  eviction["metadata"] = {{"namespace", verdict.name_space}, {"name", verdict.name}};
  eviction["deleteOptions"]["preconditions"]["uid"] = verdict.uid.text;
  if (grace) eviction["deleteOptions"]["gracePeriodSeconds"] = grace->count();
  Call call{"evictions", Verb::create,
            api_path("/api/v1/namespaces/{}/pods/{}/eviction", verdict.name_space, verdict.name),
            to_body(eviction), timeout};
  client_.loop().post([&client = client_, call = std::move(call), done = std::move(done)] {
    client.send(call, [done](const Reply& reply) { done({outcome_of(reply), reply.problem}); });
  });
}

}  // namespace qrmd::eviction
