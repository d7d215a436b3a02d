#pragma once

#include <map>
#include <string>
#include <vector>

#include "reactors/eviction/settings.h"
#include "reactors/eviction/view.h"

namespace qrmd::eviction {

// What a rule finds wrong, and where: with a pod, a node or a cgroup.
struct Complaint {
  Rule rule{};
  std::string subject;

  auto operator<=>(const Complaint&) const = default;
};
using Onsets = std::map<Complaint, Instant>;

constexpr Standing standing_of_victim(Rule rule) {
  return urgent(rule) ? Standing::hurried : Standing::leaving;
}

struct Verdict {
  Complaint complaint;
  PodUid uid;
  std::string name_space;
  std::string name;
  std::string why;  // With the numbers, for the pod's owner to read. It names no other pod.
};

// What the eviction of one pod would bring.
struct Relief {
  const Candidate* pod = nullptr;
  std::int64_t amount = 0;
  double blame = 0;  // Among pods of one priority, the most blamed goes first.
};

// One pass of the rules over one view. It reads no clock and changes nothing outside itself.
class Hearing {
 public:
  // `earlier` is the onsets that the hearing before it left.
  Hearing(View seen, const Options& chosen, const Onsets& earlier)
      : options(chosen), view_(std::move(seen)), earlier_(earlier) {}

  const View& view() const { return view_; }

  // Notes that the complaint holds now. Returns whether it has for that long without a break.
  bool lasted(const Complaint& complaint, Milliseconds patience);

  // Chooses the fewest victims whose relief covers the need, after what departing pods will bring.
  // The order is total: lowest priority, most blame, then UID. If all are too few, all go.
  void cover(const Complaint& complaint, std::int64_t need, std::vector<Relief> reliefs,
             const std::string& why);
  // For a complaint against one pod.
  void convict(const Complaint& complaint, const Candidate& pod, const std::string& why) {
    cover(complaint, 1, {{&pod, 1}}, why);
  }

  const Options& options;
  Onsets onsets;
  std::vector<Verdict> verdicts;
  ByNode<Bytes> reclaims;  // What to take back from reclaimed pods without evicting them.

 private:
  View view_;
  const Onsets& earlier_;
};

}  // namespace qrmd::eviction
