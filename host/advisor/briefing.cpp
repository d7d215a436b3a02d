#include "host/advisor/briefing.h"

#include "host/advisor/protocol.h"
#include "host/advisor/reports.h"
#include "state/refusal.h"

namespace qrmd {

rpc::Outcome<> Briefing::update(rpc::Client& advisor, const PodMap& pods,
                                const Patience& patience) {
  rpc::Outcome<> outcome;
  // These calls carry no `supports_get_advice` header, with which Katalyst's advisor ignores them.
  const auto tell = [&](std::string_view method, const rpc::Message& message) {
    if (!outcome && unreachable(outcome.error())) return false;
    const auto answer = advisor.call<advisorsvc::Empty>(advisor_method(resource_, method), message,
                                                        patience.left());
    if (!answer) outcome = failure(answer);
    return answer.has_value();
  };

  PodMap{told_}.for_each([&](const Pod& old) {
    const Pod* pod = pods.find(old.intent.uid);
    if (pod != nullptr && pod->serial == old.serial) return;
    advisorsvc::PodReference reference;
    reference.set_uid(old.intent.uid.text);
    if (tell("RemovePod", reference)) told_.erase(old.intent.uid);
  });
  pods.for_each([&](const Pod& pod) {
    if (same_to_advisors(told_.find(pod.intent.uid), &pod)) return;
    for (const auto& container : describe_containers(pod, resource_)) {
      if (!tell("AddContainer", container)) return;
    }
    told_.put(pod);
  });
  if (outcome) told_ = pods;  // Shares the ledger's memory again.
  return outcome;
}

bool unreachable(const rpc::Status& status) {
  return status.code == rpc::Code::unavailable || status.code == rpc::Code::deadline_exceeded ||
         status.code == rpc::Code::cancelled;
}

}  // namespace qrmd
