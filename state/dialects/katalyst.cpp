#include "state/advice.h"
#include "state/dialects/reading.h"
#include "state/rules.h"

namespace qrmd {
namespace {

constexpr std::string_view qos_level = "katalyst.kubewharf.io/qos_level";
constexpr std::string_view cpu_enhancement = "katalyst.kubewharf.io/cpu_enhancement";
// Where two of them set the same key, the later one wins.
constexpr auto enhancement_names =
    std::to_array<std::string_view>({cpu_enhancement, "katalyst.kubewharf.io/memory_enhancement",
                                     "katalyst.kubewharf.io/network_enhancement"});
// Enhancements stay in the ledger for as long as the pod does.
constexpr std::size_t most_enhancement_bytes = 4096;

Parsed<QosClass> parse_level(std::string_view text) {
  constexpr auto levels = std::to_array<std::string_view>(
      {"dedicated_cores", "shared_cores", "reclaimed_cores", "system_cores"});
  const auto level = parse_choice(text, levels);
  if (!level) return failure(level);
  return static_cast<QosClass>(*level);
}

Parsed<std::string> parse_pool(std::string_view text) { return parse_plain_name(text, 63); }

Parsed<std::string> parse_shared_pool(std::string_view text) {
  constexpr auto own_pools = std::to_array<std::string_view>(
      {reserve_pool, reclaim_pool, "dedicated", "fallback", "interrupt"});
  if (std::ranges::count(own_pools, text) > 0 || text.contains("-NUMA")) {
    return std::unexpected(fmt::format("the pool name {} is kept for the node's use", quote(text)));
  }
  return text == default_pool ? std::string{} : parse_pool(text);
}

Parsed<double> parse_rate(std::string_view text) { return parse_number(text, 0, 1e9); }

// The pod's enhancement objects, read as one.
class Enhancements {
 public:
  explicit Enhancements(Reading& reading) : flattened_(reading.intent.traits.enhancements) {
    for (const auto name : enhancement_names) {
      const auto found = reading.pod.annotations.find(name);
      if (found == reading.pod.annotations.end()) continue;
      if (found->second.size() > most_enhancement_bytes) {
        reading.reject(name, fmt::format("it has {} bytes; the limit is {}", found->second.size(),
                                         most_enhancement_bytes));
        continue;
      }
      const auto& object = objects_.emplace_back(reading, found->first, found->second);
      for (const auto& [key, value] : object.all()) flattened_.insert_or_assign(key, value);
    }
  }

  bool absent() const { return objects_.empty(); }

  template <class Parse>
  auto get(std::string_view key, Parse parse) const {
    decltype(objects_.front().get(key, parse)) last;
    for (const auto& object : objects_) {
      if (auto value = object.get(key, parse)) last = std::move(value);
    }
    return last;
  }

  // Two keys have Katalyst's prefix, which is easy to forget.
  template <class Parse>
  auto get_prefixed(std::string_view key, Parse parse) const {
    const auto value = get(key, parse);
    return value ? value : get(key.substr(key.find('/') + 1), parse);
  }

  // An advisor matches only the exact text, so the flag is respelled for it.
  bool flag(std::string_view key, bool otherwise = false) {
    const auto value = get(key, parse_bool);
    if (value) flattened_.insert_or_assign(std::string{key}, *value ? "true" : "false");
    return value.value_or(otherwise);
  }

  // Those who act on such a value match only the exact key, so the key is respelled for them.
  template <class Parse>
  void pass_on(const std::string& key, Parse parse) {
    const auto as_written = [](std::string_view text) { return Parsed<std::string>{text}; };
    if (get(key, parse)) flattened_.try_emplace(key, *get(key, as_written));
  }

  // An advisor must not plan by a wish that was not granted.
  void withhold(const std::string& key) { flattened_.erase(key); }

 private:
  std::vector<Fields> objects_;
  StringMap& flattened_;
};

// These place nothing. They are for the reactors and for an advisor.
void read_passed_on(Enhancements& enhancements) {
  static constexpr auto burst_policies =
      std::to_array<std::string_view>({"default", "closed", "static", "dynamic"});
  enhancements.pass_on("cpu_burst_policy",
                       [](std::string_view text) { return parse_choice(text, burst_policies); });
  enhancements.pass_on("cpu_burst_percent", parse_rate);
  enhancements.pass_on("rss_overuse_threshold", parse_rate);
  enhancements.pass_on("oom_priority", parse_int32);
}

// Every pod's values are checked, though they bear only on a dedicated one.
void read_dedicated(Reading& reading, Enhancements& enhancements) {
  Rules& rules = reading.rules();
  const NodeSet& present = reading.machine.topology.node_ids();
  const bool dedicated = rules.qos == QosClass::dedicated;
  const auto nodes =
      enhancements.get_prefixed("katalyst.kubewharf.io/numa_ids", [&](std::string_view list) {
        return dedicated ? parse_ids_among(list, present) : NodeSet::parse(list);
      });
  const auto most = static_cast<std::int64_t>(dedicated ? present.size() : NodeSet::limit);
  const auto count =
      enhancements.get_prefixed("katalyst.kubewharf.io/numa_number", integer_in(0, most));
  const bool by_socket = enhancements.flag("align_by_socket");
  const bool evenly = enhancements.flag("distribute_evenly_across_numa");
  const bool paired = enhancements.flag("full_pcpus_pairing");
  if (!dedicated) return;

  if (rules.binding == Binding::exclusive && (evenly || paired)) {
    reading.reject(cpu_enhancement,
                   fmt::format("{} cannot go with numa_exclusive, which takes whole NUMA nodes",
                               evenly ? "distribute_evenly_across_numa" : "full_pcpus_pairing"));
  }
  if (nodes) {
    rules.nodes = *nodes;
  } else {
    rules.node_count = static_cast<std::size_t>(count.value_or(0));
  }
  if (by_socket) rules.fewest_sockets = Strength::required;
  if (evenly) rules.even_nodes = Strength::required;
  if (paired) rules.core_use = CoreUse::whole_but_one;
}

Binding binding_for(QosClass qos, bool bound, bool exclusive, const Settings& settings) {
  if (qos == QosClass::reclaimed && !settings.bind_reclaimed) return Binding::none;
  if (qos != QosClass::dedicated) return bound ? Binding::node : Binding::none;
  if (!bound) return Binding::local;
  return exclusive ? Binding::exclusive : Binding::node;
}

}  // namespace

bool read_katalyst(Reading& reading) {
  const auto level = reading.annotation(qos_level, parse_level);
  Enhancements enhancements{reading};
  if (!level && enhancements.absent()) return false;

  Rules& rules = reading.rules();
  rules.qos = level.value_or(QosClass::shared);
  const bool bound = enhancements.flag("numa_binding");
  const bool exclusive = enhancements.flag("numa_exclusive");
  rules.binding = binding_for(rules.qos, bound, exclusive, reading.settings());
  rules.shares_node = enhancements.flag("numa_share", true);
  read_dedicated(reading, enhancements);
  read_passed_on(enhancements);

  const auto pool = enhancements.get(
      "cpuset_pool", rules.qos == QosClass::shared ? parse_shared_pool : parse_pool);
  if (pool && (rules.qos == QosClass::shared || rules.qos == QosClass::system)) rules.pool = *pool;
  const auto tolerance = enhancements.get("suppression_tolerance_rate", parse_rate);
  if (rules.qos == QosClass::reclaimed) reading.intent.traits.suppression_tolerance = tolerance;

  if (rules.qos == QosClass::system && !reading.in_system_namespace()) {
    rules = plain_rules(rules);
    enhancements.withhold("cpuset_pool");
    enhancements.withhold("numa_share");
  }
  if (bound && !rules.bound()) enhancements.withhold("numa_binding");
  if (exclusive && rules.binding != Binding::exclusive) enhancements.withhold("numa_exclusive");
  return true;
}

}  // namespace qrmd
