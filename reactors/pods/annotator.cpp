#include "reactors/pods/annotator.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace qrmd {

std::optional<std::string> bind_result(const Pod& pod, const std::optional<std::string>& current) {
  if (pod.cpu.empty() && pod.memory.empty()) return current;
  const Rules& rules = pod.rules();
  // Memory may lie on a neighbour where the pod's own node has none.
  NodeSet nodes;
  for (const CpuGrant& grant : pod.cpu) nodes |= grant.nodes;
  if (nodes.empty()) nodes = pod.nodes();

  // Katalyst's tools group reclaimed pods by the value, so a false one must not stand.
  if (rules.qos == QosClass::reclaimed && nodes.empty() && (rules.bound() || current)) return "-1";
  if (!rules.bound() || nodes.empty()) return std::nullopt;
  std::vector<unsigned> ids;
  for (const NumaId id : nodes) ids.push_back(format_as(id));
  return fmt::format("{}", fmt::join(ids, ","));
}

Annotator::Annotator(Client& client, const Dispatcher& dispatcher, const PodWatch& pods)
    : client_(client),
      dispatcher_(dispatcher),
      pods_(pods),
      agenda_(client.loop(), [this](const PodUid& uid) { review(uid); }) {}

void Annotator::review(const PodUid& uid) {
  const auto snapshot = dispatcher_.snapshot();
  const Pod* pod = snapshot->pods().find(uid);
  if (pod == nullptr) {
    writes_.erase(uid);
    return;
  }
  // Every pod is reviewed when the watch recovers.
  const auto watched = pods_.find(pod->intent);
  if (!watched || watched->finished || !pods_.trouble().empty()) return;

  const auto earlier = writes_.find(uid);
  const Writes writes = earlier == writes_.end() ? Writes{} : earlier->second;
  const auto& current =
      writes.written_over.lock() == watched ? writes.written : watched->bind_result;
  const auto wanted = bind_result(*pod, current);
  if (wanted == current) return;
  if (sending_) {
    waiting_.insert(uid);
  } else if (writes.backoff.ready() > Steady::now()) {
    agenda_.put(uid, writes.backoff.ready());
  } else {
    write(uid, watched, wanted);
  }
}

void Annotator::write(const PodUid& uid, const WatchedPodPtr& pod,
                      const std::optional<std::string>& value) {
  Json patch;
  // A UID cannot change, so the server rejects this for a later pod of the same name.
  patch["metadata"]["uid"] = pod->uid.text;
  patch["metadata"]["annotations"][std::string{bind_result_key}] = value ? Json(*value) : Json();
  const auto path = api_path("/api/v1/namespaces/{}/pods/{}", pod->name_space, pod->name);
  sending_ = true;
  client_.send({"annotations", Verb::patch, path, to_body(patch)},
               [this, uid, pod, value](const Reply& reply) {
                 sending_ = false;
                 if (reply.status != 404) failures_.note("annotate pod " + quote(pod->name), reply);
                 Writes& writes = writes_[uid];
                 writes.backoff.attempted(Steady::now());
                 writes.written_over = reply.ok() ? pod : nullptr;
                 writes.written = value;
                 agenda_.put(uid);
                 while (!sending_ && !waiting_.empty()) {
                   review(waiting_.extract(waiting_.begin()).value());
                 }
               });
}

}  // namespace qrmd
