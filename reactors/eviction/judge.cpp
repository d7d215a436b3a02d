#include "reactors/eviction/judge.h"

#include "reactors/eviction/rules/rules.h"

namespace qrmd::eviction {

Judge::Ruling Judge::hear(View view) {
  const Instant now = view.at;
  if (now <= last_answer_) return {};
  recall(view);
  Hearing hearing{std::move(view), options_, onsets_};
  for (std::size_t index = 0; index < all_rules.size(); ++index) {
    if (std::ranges::count(options_.rules, static_cast<Rule>(index)) > 0) all_rules[index](hearing);
  }

  // A verdict may yet be blocked. The next victim must not then start its wait all over.
  const auto awaited = [](const auto& entry) { return entry.second.awaited; };
  if (!hearing.verdicts.empty() || std::ranges::any_of(records_, awaited)) {
    for (const Candidate& pod : hearing.view().pods) {
      hearing.onsets.insert(onsets_.extract({Rule::suppression_tolerance, pod.uid.text}));
    }
  }
  onsets_ = std::move(hearing.onsets);

  Ruling ruling{.reclaims = std::move(hearing.reclaims)};
  for (Verdict& verdict : hearing.verdicts) {
    if (!may_evict(verdict.complaint.rule, now)) continue;
    records_[verdict.uid] = {standing_of_victim(verdict.complaint.rule), now + longest_answer,
                             true};
    ruling.verdicts.push_back(std::move(verdict));
  }
  return ruling;
}

void Judge::answered(const Verdict& verdict, Outcome outcome, Instant now) {
  last_answer_ = now;
  const Rule rule = verdict.complaint.rule;
  switch (outcome) {
    case Outcome::evicted:
    case Outcome::gone:
      records_[verdict.uid] = {
          standing_of_victim(rule),
          urgent(rule) ? now + options_.memory_grace + longest_exit : Instant::max()};
      onsets_.erase(verdict.complaint);
      break;
    case Outcome::unavailable:
    case Outcome::dry_run:
      // Taken as gone, so that the report names the victims that a real run would have.
      records_[verdict.uid] = {Standing::hurried, Instant::max()};
      onsets_.erase(verdict.complaint);
      break;
    case Outcome::blocked:
    case Outcome::failed:
      records_[verdict.uid] = {Standing::spared, now + reprieve};
      break;
    case Outcome::unreachable:
      records_.erase(verdict.uid);
      if (unreachable_.ready() <= now) unreachable_.attempted(now);
      break;
  }
}

void Judge::recall(View& view) {
  std::map<PodUid, Record> kept;
  for (Candidate& pod : view.pods) {
    const auto found = records_.find(pod.uid);
    if (found == records_.end()) continue;
    Record record = found->second;
    if (view.at >= record.until) {
      if (record.awaited || record.standing != Standing::hurried) continue;
      record = {Standing::spared, Instant::max()};
    }
    pod.standing = record.standing;
    kept[pod.uid] = record;
  }
  records_ = std::move(kept);
}

bool Judge::may_evict(Rule rule, Instant now) {
  RateLimit& rate = urgent(rule) ? urgent_rate_ : ordinary_rate_;
  if (std::max(rate.ready(), unreachable_.ready()) > now) return false;
  rate.acted(now);
  return true;
}

}  // namespace qrmd::eviction
