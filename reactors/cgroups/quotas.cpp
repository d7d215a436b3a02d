#include "reactors/cgroups/quotas.h"

#include <algorithm>

#include "reactors/cgroups/loan.h"

namespace qrmd {
namespace {

// The kernel's bounds, in microseconds.
constexpr std::int64_t shortest = 1000;
constexpr std::int64_t longest_period = 1'000'000;

// In CPUs, and infinite without a quota.
double rate(const Values& bandwidth) {
  if (bandwidth[0] == unlimited) return std::numeric_limits<double>::infinity();
  return static_cast<double>(bandwidth[0]) / static_cast<double>(bandwidth[1]);
}

double rate(MilliCpu cpu) { return static_cast<double>(cpu.value) / 1000; }

Values bandwidth_under(const QuotaRule& rule, const Values& own, std::optional<MilliCpu> ceiling) {
  Values wanted = own;
  auto& [quota, period, burst] = wanted;
  if (rule.lifted) quota = unlimited;
  // No quota at all is allowed under any ceiling.
  const auto cap = quota == unlimited && !rule.cap ? std::nullopt : tighter(rule.cap, ceiling);
  if (cap && rate(*cap) < rate(wanted)) {
    const std::int64_t millis = std::clamp(cap->value, std::int64_t{1}, largest_cpu_request.value);
    if (rule.period) period = rule.period->count();
    // A cap too small for the period lengthens the period, since a quota is at least 1 ms.
    period = std::clamp(std::max(period, (shortest * 1000 + millis - 1) / millis), shortest,
                        longest_period);
    quota = millis * period / 1000;
    burst = 0;
  } else if (rule.burst && quota != unlimited) {
    burst = static_cast<std::int64_t>(static_cast<double>(quota) * *rule.burst);
  }
  return wanted;
}

struct Borrowed {
  Loan loan;
  QuotaRule rule;
};

// A v1 runtime cannot start a container whose quota is above its pod's. So where containers have
// quotas, or the next one may, the cap is divided among them, and the pod's stays.
void pass_cap_down(Borrowed& pod, std::vector<Borrowed>& containers, bool best_effort) {
  double total = 0;
  for (const auto& [loan, rule] : containers) {
    if (loan.own()[0] != unlimited) total += rate(loan.own());
  }
  if (containers.empty() || (best_effort && total == 0 && pod.loan.own()[0] == unlimited)) return;
  for (auto& [loan, rule] : containers) {
    const double share = loan.own()[0] == unlimited ? 1 : rate(loan.own()) / total;
    const auto millis = static_cast<double>(pod.rule.cap->value) * share;
    rule.cap = tighter(rule.cap, MilliCpu{static_cast<std::int64_t>(millis)});
    rule.period = pod.rule.period;
  }
  pod.rule.cap.reset();
}

bool untouched(const RuledCgroup& ruled) {
  return ruled.rule == QuotaRule{} && !Loan::outstanding(ruled.cgroup, cpu_bandwidth);
}

}  // namespace

std::optional<MilliCpu> tighter(std::optional<MilliCpu> a, std::optional<MilliCpu> b) {
  if (a && b) return std::min(*a, *b);
  return a ? a : b;
}

bool in_best_effort_tier(const Cgroup& pod) {
  return pod.name.parent_path().filename().native().contains("besteffort");
}

void settle_quotas(CgroupFiles& files, const RuledCgroup& pod, std::vector<RuledCgroup> containers,
                   std::optional<MilliCpu> ceiling) {
  const bool v2 = pod.cgroup.v2;
  if (v2) ceiling.reset();
  if (!ceiling && untouched(pod) && std::ranges::all_of(containers, untouched)) return;
  if (v2) std::erase_if(containers, untouched);

  auto pod_loan = Loan::look(files, pod.cgroup, cpu_bandwidth);
  if (!pod_loan) {
    if (pod.rule.cap) files.failed(pod.cgroup, cpu_bandwidth.name, "there is no CFS quota to set");
    return;
  }
  Borrowed whole{std::move(*pod_loan), pod.rule};
  std::vector<Borrowed> parts;
  for (auto& [cgroup, rule] : containers) {
    if (auto loan = Loan::look(files, cgroup, cpu_bandwidth)) parts.push_back({*loan, rule});
  }
  if (!v2 && whole.rule.cap) pass_cap_down(whole, parts, in_best_effort_tier(pod.cgroup));

  const Values wanted = bandwidth_under(whole.rule, whole.loan.own(), ceiling);
  const bool rises = rate(wanted) >= rate(whole.loan.now());
  if (rises) whole.loan.set(wanted);
  if (!v2 && wanted[0] != unlimited) ceiling = MilliCpu{wanted[0] * 1000 / wanted[1]};
  for (auto& [loan, rule] : parts) loan.set(bandwidth_under(rule, loan.own(), ceiling));
  if (!rises) whole.loan.set(wanted);
}

void settle_group_quota(CgroupFiles& files, const Cgroup& group, std::optional<MilliCpu> cap,
                        std::optional<MilliCpu> ceiling, Direction direction) {
  auto loan = Loan::look(files, group, cpu_bandwidth);
  if (!loan) return;
  const Values wanted =
      bandwidth_under({.cap = cap}, loan->own(), group.v2 ? std::nullopt : ceiling);
  if (direction == Direction::any || rate(wanted) > rate(loan->now())) loan->set(wanted);
}

}  // namespace qrmd
