#include "host/status/drawing.h"

#include <nlohmann/json.hpp>

#include "state/advice.h"

namespace qrmd::status {
namespace {

using Json = nlohmann::json;

// Beyond so many, a terminal is spared the pods that only run in a pool, and the lesser stalls.
constexpr std::size_t most_listed = 12;

const std::string& text(const Json& object, const char* key) {
  return object.at(key).get_ref<const std::string&>();
}

CpuSet cpus_in(const Json& object, const char* key = "cpus") {
  return CpuSet::parse(text(object, key)).value();
}

Bytes bytes_in(const Json& object, const char* key) { return {object.at(key).get<std::int64_t>()}; }

std::string name_of(const Json& pod) {
  const std::string& name_space = text(pod, "namespace");
  return name_space.empty() || name_space == "default" ? text(pod, "name")
                                                       : name_space + "/" + text(pod, "name");
}

// Gives each CPU a mark, and each owner of CPUs a letter.
class Marks {
 public:
  Marks(const Json& node, const Style& style) : style_(style) {
    CpuSet in_default_pool;
    CpuSet in_other_pools;
    CpuSet lent;
    for (const Json& pool : node.at("pools")) {
      const std::string& name = text(pool, "name");
      const bool is_default = name.substr(0, name.find("-NUMA")) == default_pool;
      CpuSet& kind = is_default ? in_default_pool : in_other_pools;
      (name == reclaim_pool ? lent : kind) |= cpus_in(pool);
    }
    CpuSet all;
    for (const Json& numa : node.at("nodes")) all |= cpus_in(numa);
    mark(all, ".", "shared");
    mark(in_other_pools - in_default_pool, ":", "named pool");
    // Without an advisor, all that is shared is also lent.
    const CpuSet pooled = in_default_pool | in_other_pools;
    if (!lent.contains(pooled)) mark(lent - pooled, "~", "lent");
    mark(cpus_in(node, "systemCpus"), style(Tone::faint, "+"), "system");
    mark(cpus_in(node, "reservedCpus"), style(Tone::faint, "#"), "reserved");
    mark_owners(node);
  }

  const std::string& of(CpuId cpu) const { return of_cpus_.at(cpu); }
  std::string of(const Json& owner) const {
    const auto found = of_owners_.find(&owner);
    return found == of_owners_.end() ? "" : found->second;
  }
  // In the order of their first CPUs.
  const std::vector<const Json*>& owners() const { return owners_; }
  const std::vector<std::string>& legend() const { return legend_; }

 private:
  void mark(const CpuSet& cpus, const std::string& sign, std::string_view meaning = {}) {
    for (const CpuId cpu : cpus) of_cpus_[cpu] = sign;
    if (!cpus.empty() && !meaning.empty()) legend_.push_back(fmt::format("{} {}", sign, meaning));
  }

  // Letters come round again on a full machine, but then far apart.
  void mark_owners(const Json& node) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    constexpr std::array tones{Tone::cyan, Tone::yellow, Tone::magenta, Tone::green, Tone::blue};
    std::multimap<CpuId, std::pair<const Json*, CpuSet>> found;
    for (const auto& [list, key] : {std::pair{"pods", "ownCpus"}, {"claims", "cpus"}}) {
      for (const Json& owner : node.at(list)) {
        const CpuSet cpus = cpus_in(owner, key);
        if (!cpus.empty()) found.emplace(cpus.front(), std::pair{&owner, cpus});
      }
    }
    CpuSet once;
    CpuSet twice;
    for (const auto& [first, held] : found) {
      const auto& [owner, cpus] = held;
      const std::size_t count = owners_.size();
      mark(cpus, of_owners_[owner] = style_(tones[count % tones.size()],
                                            letters.substr(count % letters.size(), 1)));
      owners_.push_back(owner);
      twice |= once & cpus;
      once |= cpus;
    }
    if (!owners_.empty()) legend_.emplace_back("a-Z one owner's");
    mark(twice, "%", "several owners'");
  }

  const Style& style_;
  std::map<CpuId, std::string> of_cpus_;
  std::map<const Json*, std::string> of_owners_;
  std::vector<const Json*> owners_;
  std::vector<std::string> legend_;
};

class Drawing {
 public:
  Drawing(const Json& node, const Style& style) : node_(node), style_(style), marks_(node, style) {}

  std::string machine() const {
    constexpr std::size_t in_a_line = 4;
    std::string drawn = "CPUs by core:";
    for (std::size_t count = 0; const std::string& entry : marks_.legend()) {
      drawn += count == 0 ? " " : count == in_a_line ? fmt::format("\n{:14}", "") : "   ";
      drawn += entry;
      ++count;
    }
    drawn += "\n";
    std::map<int, const Json*> nodes;
    for (const Json& numa : node_.at("nodes")) nodes[numa.at("id").get<int>()] = &numa;
    for (const Json& socket : node_.at("sockets")) {
      drawn += style_(Tone::bold, fmt::format("socket {}", socket.at("id").get<int>())) + "\n";
      for (const Json& part : socket.at("nodes")) {
        drawn += heading(*nodes.at(part.at("id").get<int>()));
        for (const Json& cache : part.at("caches")) drawn += cores(cache);
      }
    }
    std::string bare;
    for (const auto& [id, numa] : nodes) bare += text(*numa, "cpus").empty() ? heading(*numa) : "";
    return bare.empty() ? drawn : drawn + style_(Tone::bold, "without CPUs") + "\n" + bare;
  }

  std::string pools() const {
    std::vector<Row> rows{{" ", "POOL", "SIZE", "REQUESTED", "CPUS"}};
    for (const Json& pool : node_.at("pools")) {
      rows.push_back({"", text(pool, "name"), pool.at("size").dump(),
                      fmt::format("{:g}", pool.at("requestedCpus").get<double>()),
                      text(pool, "cpus")});
    }
    return "\n" + table(rows, {1, 24, 4, 9});
  }

  std::string claims() const {
    if (node_.at("claims").empty()) return "";
    std::vector<Row> rows{{" ", "CLAIM", "PODS", "CPUS"}};
    for (const Json& claim : node_.at("claims")) {
      rows.push_back({marks_.of(claim), name_of(claim), std::to_string(claim.at("pods").size()),
                      text(claim, "cpus")});
    }
    return "\n" + table(rows, {1, 40, 4});
  }

  std::string pods() const {
    if (node_.at("pods").empty()) return "\nNo pods.\n";
    std::vector<Row> rows{{" ", "POD", "CONTAINER", "CLASS", "MEMS", "CPUS"}};
    for (const Json* owner : marks_.owners()) {
      if (owner->contains("containers")) add_rows(*owner, rows);
    }
    std::vector<const Json*> pooled;
    for (const Json& pod : node_.at("pods")) {
      if (!marks_.of(pod).empty()) continue;
      std::ranges::all_of(pod.at("containers"), in_its_pool) ? pooled.push_back(&pod)
                                                             : add_rows(pod, rows);
    }
    std::string rest;
    if (style_.brief && pooled.size() > most_listed) {
      rest = fmt::format("   {} more run in the pools; --all lists them.\n", pooled.size());
      pooled.clear();
    }
    for (const Json* pod : pooled) add_rows(*pod, rows);
    return "\n" + table(rows, {1, 28, 12, 9, 7}) + rest;
  }

 private:
  static bool in_its_pool(const Json& container) {
    return container.contains("pool") && text(container, "standing") != "waiting";
  }

  static std::string heading(const Json& numa) {
    const auto left = [](const Json& memory) {
      return fmt::format("{} of {}", bytes_in(memory, "free"), bytes_in(memory, "allocatable"));
    };
    std::string facts = left(numa.at("memory")) + " not granted";
    for (const auto& [size, pages] : numa.at("hugePages").items()) {
      facts += fmt::format(", {} in {} pages", left(pages), size);
    }
    if (const Json& headroom = numa.at("headroom"); !text(numa, "cpus").empty()) {
      facts += fmt::format("; headroom {:g} CPUs, {}", headroom.at("cpus").get<double>(),
                           bytes_in(headroom, "memory"));
    }
    return wrap(fmt::format("  node {}: ", numa.at("id").get<int>()), facts);
  }

  // One row, or several where the cache has many cores.
  std::string cores(const Json& cache) const {
    constexpr std::size_t longest_row = 36;
    std::string label = cache.contains("l3") ? "L3 " + cache["l3"].dump() : "";
    std::string drawn;
    std::string row;
    std::size_t width = 0;
    CpuSet in_row;
    for (const Json& core : cache.at("cores")) {
      for (const Json& cpu : core) {
        row += marks_.of(cpu.get<CpuId>());
        in_row.insert(cpu.get<CpuId>());
      }
      row += ' ';
      width += core.size() + 1;
      if (width < longest_row && &core != &cache.at("cores").back()) continue;
      drawn += wrap(fmt::format("    {:<8}{} ", std::exchange(label, {}), std::exchange(row, {})),
                    std::exchange(in_row, {}).list());
      width = 0;
    }
    return drawn;
  }

  // A pool's list is long, and the same for many.
  std::string where(const Json& container) const {
    std::string cpus = container.value("cpus", "-");
    for (const Json& pool : node_.at("pools")) {
      if (!container.contains("pool") || container["pool"] != pool.at("name")) continue;
      if (cpus == text(pool, "cpus")) cpus = "pool " + text(pool, "name");
    }
    const std::string& standing = text(container, "standing");
    return standing == "placed" ? cpus : cpus + ", " + standing;
  }

  void add_rows(const Json& pod, std::vector<Row>& rows) const {
    Row first{marks_.of(pod), name_of(pod)};
    for (const Json& container : pod.at("containers")) {
      if (!container.contains("cpus") && !container.contains("mems")) continue;
      Row& row = rows.emplace_back(std::exchange(first, Row(2)));
      row.insert(row.end(), {text(container, "name"), text(container, "class"),
                             container.value("mems", "-"), where(container)});
    }
    if (first[1].empty()) return;
    first.insert(first.end(), {"-", text(pod, "class"), "-", text(pod, "ownCpus")});
    rows.push_back(std::move(first));
  }

  const Json& node_;
  const Style& style_;
  Marks marks_;
};

std::string summary(const Json& node, const Style& style) {
  std::string classes;
  for (const std::string_view name : names_of(QosClass{})) {
    const auto count = std::ranges::count_if(
        node.at("pods"), [&](const Json& pod) { return text(pod, "class") == name; });
    if (count > 0) classes += fmt::format("{} {} {}", classes.empty() ? ":" : ",", count, name);
  }
  std::string lines =
      wrap("", fmt::format("{}, {}, {}{}", counted(node.at("cpuCount").get<std::size_t>(), "CPU"),
                           counted(node.at("nodes").size(), "NUMA node"),
                           counted(node.at("pods").size(), "pod"), classes));
  for (const auto& [part, why] : node.at("degraded").items()) {
    lines += wrap(style(Tone::yellow, "Degraded: "), part + ": " + why.get<std::string>());
  }
  return lines;
}

std::string stall_in_words(const Json& stall) {
  return fmt::format("{} lost {:.1f} ms {} on node {} in {}, the last {} ago",
                     name_of(stall.at("victim")), 1000 * stall.at("lostSeconds").get<double>(),
                     stall.contains("otherPod") ? "behind " + text(stall, "otherPod") : "stalled",
                     stall.at("node").dump(),
                     counted(stall.at("count").get<std::size_t>(), "stall"),
                     age(stall.at("secondsAgo").get<std::int64_t>()));
}

std::string listed(const std::string& lead, const std::vector<std::string>& items, bool brief) {
  const std::size_t shown = brief ? std::min(items.size(), most_listed) : items.size();
  std::string lines;
  for (std::size_t item = 0; item < shown; ++item) lines += wrap(lead, items[item]);
  if (shown == items.size()) return lines;
  return lines + wrap(lead, fmt::format("{} more; --all lists them", items.size() - shown));
}

std::string protection(const Json& node, const Style& style) {
  std::vector<std::string> stalls;
  for (const Json& stall : node.at("pressure")) stalls.push_back(stall_in_words(stall));
  std::vector<std::string> throttles;
  for (const Json& pod : node.at("pods")) {
    if (!pod.contains("throttle")) continue;
    throttles.push_back(name_of(pod) + ": " + throttle_in_words(pod["throttle"]));
  }
  if (stalls.empty() && throttles.empty()) {
    return node.at("sensing").get<bool>() ? "No pressure in the last minute, and no throttles.\n"
                                          : "Pressure is not sensed, so no pod is throttled.\n";
  }
  return listed(style(Tone::red, "Pressure:  "), stalls, style.brief) +
         listed(style(Tone::yellow, "Throttled: "), throttles, style.brief);
}

}  // namespace

std::string draw_allocation(const Json& node, const Style& style) {
  const Drawing drawing{node, style};
  return drawing.machine() + drawing.pools() + drawing.claims() + drawing.pods();
}

std::string draw_status(const Json& node, const Style& style) {
  return summary(node, style) + protection(node, style) + "\n" + draw_allocation(node, style);
}

std::string throttle_in_words(const Json& throttle) {
  std::string words =
      fmt::format("{:.0f}% of its CPU time is withheld", 100 * throttle.at("level").get<double>());
  if (throttle.contains("capCpus")) {
    words += fmt::format(", capped at {:g} CPUs", throttle["capCpus"].get<double>());
  }
  if (throttle.contains("keptOff")) words += ", kept off CPUs " + text(throttle, "keptOff");
  return words + ", for " + age(throttle.at("seconds").get<std::int64_t>()) + " now";
}

}  // namespace qrmd::status
