#include "host/nri/blind_spell.h"

#include "reactors/kubernetes/pod_watch.h"

namespace qrmd::nri {

void BlindSpell::begin(Time now) {
  if (now > last_) known_.clear();
  first_ = now;
  last_ = Time::max();
}

// The runtime has yet to apply the reply's updates, one by one.
void BlindSpell::end(Time now) { last_ = now + std::chrono::seconds{5}; }

void BlindSpell::heard_of(const std::string& id, Time now) {
  if (now <= last_) known_.insert(id);
}

std::optional<std::string> BlindSpell::next_missed(const PodWatch& pods) {
  for (const WatchedPodPtr& pod : pods.all()) {
    for (const auto& [name, since] : pod->running_since) {
      if (pod->terminating || since < first_ || since > last_) continue;
      const std::string& id = pod->container_ids.at(name);
      if (known_.insert(id).second) return id;
    }
  }
  return std::nullopt;
}

}  // namespace qrmd::nri
