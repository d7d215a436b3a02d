#include "reactors/eviction/shortage.h"

#include <cmath>

namespace qrmd::eviction {
namespace {

constexpr Bytes fastest_growth_per_ms = mib(4);
// Reclaim has this long to work before an eviction, unless half the floor is gone already.
constexpr Milliseconds reclaim_time{100};
constexpr Milliseconds stall_patience{5'000};
// A pod that holds less frees nothing worth its eviction.
constexpr Bytes least_relief = mib(1);

void free_up(Hearing& hearing, const Complaint& complaint, const Zone& zone, Bytes need,
             const std::string& why) {
  std::vector<Relief> reliefs;
  for (const Candidate& pod : hearing.view().pods) {
    const Bytes held =
        zone.kind == Zone::Kind::bound_nodes ? pod.memory_on(zone.nodes) : pod.all_memory();
    if (held < least_relief) continue;
    reliefs.push_back({&pod, held.value, static_cast<double>(held.value)});
  }
  hearing.cover(complaint, need.value, std::move(reliefs), why);
}

}  // namespace

Bytes memory_floor(const Zone& zone, const Options& options) {
  // One figure serves zones of every size, so it must not swallow a small one.
  if (options.memory_floor > Bytes{}) return std::min(options.memory_floor, {zone.total.value / 2});
  const double total_mib =
      static_cast<double>(zone.total.value) / static_cast<double>(mib(1).value);
  return std::min(mib(std::llround(4 * std::sqrt(total_mib))), {zone.total.value / 8});
}

Milliseconds safe_for(const Zone& zone, const Options& options) {
  const Bytes slack = zone.available - memory_floor(zone, options);
  return std::max(closest_watch, Milliseconds{slack.value / fastest_growth_per_ms.value});
}

void relieve(Hearing& hearing, Rule rule, const Zone& zone, const std::string& place) {
  const Bytes floor = memory_floor(zone, hearing.options);
  const Bytes comfort = floor * 2;
  if (zone.available < comfort || zone.stalling) {
    const Bytes share{std::max(comfort - zone.available, floor).value / std::ssize(zone.nodes)};
    for (const NumaId id : zone.nodes) hearing.reclaims[id] = std::max(hearing.reclaims[id], share);
  }
  if (zone.available >= comfort) return;

  const auto state = fmt::format("{} has {} of {} available", place, zone.available, zone.total);
  if (zone.available < floor) {
    const Complaint low{rule, place};
    if (hearing.lasted(low, zone.available * 2 < floor ? Milliseconds{} : reclaim_time)) {
      free_up(hearing, low, zone, floor - zone.available,
              fmt::format("{}, below the floor of {}", state, floor));
    }
  }
  // Cache that is in use counts as available, and stalls show that it is not.
  const Complaint stalls{rule, "stalls: " + place};
  if (zone.stalling && hearing.lasted(stalls, stall_patience)) {
    free_up(hearing, stalls, zone, comfort - zone.available,
            fmt::format("{}, below {}, and protected pods keep stalling to reclaim memory", state,
                        comfort));
  }
}

}  // namespace qrmd::eviction
