#include "reactors/eviction/hearing.h"

#include <algorithm>
#include <tuple>

namespace qrmd::eviction {

bool Hearing::lasted(const Complaint& complaint, Milliseconds patience) {
  const auto known = earlier_.find(complaint);
  const Instant onset = known == earlier_.end() ? view_.at : known->second;
  onsets[complaint] = onset;
  return view_.at - onset >= patience;
}

void Hearing::cover(const Complaint& complaint, std::int64_t need, std::vector<Relief> reliefs,
                    const std::string& why) {
  const bool hurry = urgent(complaint.rule);
  const auto credited = [&](const Candidate& pod) {
    return hurry ? pod.standing == Standing::hurried : pod.going();
  };
  for (const Relief& relief : reliefs) {
    if (credited(*relief.pod)) need -= relief.amount;
  }
  std::erase_if(reliefs, [&](const Relief& relief) {
    return relief.amount <= 0 || credited(*relief.pod) || relief.pod->standing == Standing::spared;
  });
  // To hurry a pod that is leaving anyway costs least.
  std::ranges::sort(reliefs, {}, [](const Relief& relief) {
    return std::tuple{!relief.pod->going(), relief.pod->priority, -relief.blame,
                      std::string_view{relief.pod->uid.text}};
  });

  std::size_t taken = 0;
  while (need > 0 && taken < reliefs.size()) need -= reliefs[taken++].amount;
  reliefs.resize(taken);
  // A large victim may have made smaller ones before it needless.
  while (taken-- > 0) {
    if (need + reliefs[taken].amount > 0) continue;
    need += reliefs[taken].amount;
    reliefs.erase(reliefs.begin() + static_cast<std::ptrdiff_t>(taken));
  }

  for (const Relief& relief : reliefs) {
    Candidate& pod = view_.pods[static_cast<std::size_t>(relief.pod - view_.pods.data())];
    pod.standing = standing_of_victim(complaint.rule);
    verdicts.push_back({complaint, pod.uid, pod.name_space, pod.name, why});
  }
}

}  // namespace qrmd::eviction
