#include "host/cpu_map.h"

#include "state/parsing.h"
#include "state/placement.h"

namespace qrmd {
namespace {

constexpr std::size_t columns = 80;
constexpr std::string_view pod_marks = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

// Ends a line with the list, broken at commas to stay within the columns.
std::string with_list(std::string line, std::string_view list) {
  const std::size_t indent = line.size();
  std::string text;
  while (indent + list.size() > columns) {
    const auto comma = list.rfind(',', columns - indent - 1);
    if (comma == std::string_view::npos) break;
    text += fmt::format("{}{}\n", line, list.substr(0, comma + 1));
    list.remove_prefix(comma + 1);
    line.assign(indent, ' ');
  }
  return fmt::format("{}{}{}\n", text, line, list);
}

std::string printable(const std::string& name) {
  return parse_plain_name(name, 253) == name ? name : quote(name);
}

class CpuMap {
 public:
  explicit CpuMap(const Snapshot& snapshot)
      : snapshot_(snapshot), topology_(snapshot.topology()), pods_(pods_by_age(snapshot)) {
    const auto mark = [&](const CpuSet& cpus, char sign, std::string_view meaning) {
      for (const CpuId cpu : cpus) cpu_marks_[cpu] = sign;
      if (!cpus.empty() && !meaning.empty()) legend_ += fmt::format("   {} {}", sign, meaning);
    };
    mark(topology_.cpus(), '.', "shared");
    mark(snapshot.settings().system_cpus, '+', "system");
    mark(snapshot.settings().reserved_cpus, '#', "reserved");
    for (const Pod* pod : pods_) {
      if (pod->cpus().empty()) continue;
      const std::size_t count = pod_marks_.size();
      mark(pod->cpus(), pod_marks_[pod] = count < pod_marks.size() ? pod_marks[count] : '*', "");
    }
    if (!pod_marks_.empty()) legend_ += "   a-Z one pod's";
    mark(snapshot.tally().owners.at_least(2), '%', "several pods'");
  }

  std::string machine() const {
    std::string text = fmt::format("CPUs by core:{}\n", legend_.substr(2));
    for (std::size_t socket = 0; socket < topology_.sockets().size(); ++socket) {
      text += fmt::format("socket {}\n", socket);
      const CpuSet& cpus = topology_.sockets()[socket];
      for (const NumaId id : topology_.nodes_of(cpus)) {
        text += "  " + heading(id) + caches(cpus & topology_.node(id).cpus);
      }
    }
    for (const NumaId id : topology_.node_ids() - topology_.cpu_nodes()) {
      text += "no CPUs: " + heading(id);
    }
    return text;
  }

  std::string containers() const {
    if (pods_.empty()) return "No pods.\n";
    std::vector<Row> rows = {{" ", "POD", "CONTAINER", "CLASS", "MEMS", "CPUS"}};
    for (const Pod* pod : pods_) add_rows(*pod, rows);
    std::array<std::size_t, widest.size()> widths{};
    for (const auto& row : rows) {
      for (std::size_t cell = 0; cell < widths.size(); ++cell) {
        widths[cell] = std::max(widths[cell], std::min(row[cell].size(), widest[cell]));
      }
    }
    std::string text;
    for (const auto& row : rows) {
      std::string line;
      std::size_t edge = 0;
      for (std::size_t cell = 0; cell < widths.size(); ++cell) {
        line += row[cell];
        edge += widths[cell] + 2;
        if (line.size() >= edge) text += std::exchange(line, {}) + "\n";
        line.resize(edge, ' ');
      }
      text += with_list(line, row.back());
    }
    return text;
  }

 private:
  // A longer cell moves the rest of its row to the next line.
  static constexpr auto widest = std::to_array<std::size_t>({1, 26, 12, 9, 7});
  using Row = std::array<std::string, widest.size() + 1>;

  std::string heading(NumaId id) const {
    return fmt::format("node {}, {} of {} memory not granted\n", id,
                       ordinary(free_memory(snapshot_, id)),
                       ordinary(snapshot_.machine().allocatable(id)));
  }

  // A row for each L3 among the CPUs, or several where it has many cores.
  std::string caches(CpuSet cpus) const {
    constexpr std::size_t longest_row = 36;
    std::string text;
    while (!cpus.empty()) {
      const CpuSet& cache = topology_.cache(cpus.front());
      const bool is_l3 = std::ranges::count(topology_.l3s(), cache) > 0;
      std::string label = is_l3 ? fmt::format("L3 {}", cache.front()) : "";
      for (CpuSet left = cpus & cache; !left.empty();) {
        std::string cores;
        CpuSet drawn;
        while (!left.empty() && cores.size() < longest_row) {
          const CpuSet core = topology_.cores_of({left.front()}) & left;
          for (const CpuId cpu : core) cores += cpu_marks_.at(cpu);
          cores += ' ';
          drawn |= core;
          left -= core;
        }
        text +=
            with_list(fmt::format("    {:<8}{} ", std::exchange(label, {}), cores), drawn.list());
      }
      cpus -= cache;
    }
    return text;
  }

  void add_rows(const Pod& pod, std::vector<Row>& rows) const {
    std::string name = printable(pod.intent.name);
    if (pod.intent.name_space != "default") name = printable(pod.intent.name_space) + "/" + name;
    std::string mark = pod_marks_.contains(&pod) ? std::string(1, pod_marks_.at(&pod)) : "";
    for (const auto& container : pod.containers) {
      const auto cpus = cpus_of(snapshot_, pod, container.name);
      const auto mems = mems_of(snapshot_, pod, container.name);
      if (!cpus && !mems) continue;
      const CpuGrant* grant = pod.cpu_grant(container.name);
      rows.push_back({std::exchange(mark, {}), std::exchange(name, {}), printable(container.name),
                      std::string{to_string(grant != nullptr ? grant->qos : pod.rules().qos)},
                      mems ? mems->list() : "-", cpus ? cpus->list() : "-"});
    }
  }

  const Snapshot& snapshot_;
  const Topology& topology_;
  std::vector<const Pod*> pods_;
  std::map<CpuId, char> cpu_marks_;
  std::map<const Pod*, char> pod_marks_;
  std::string legend_;
};

}  // namespace

std::string draw_cpu_map(const Snapshot& snapshot) {
  const CpuMap map{snapshot};
  return map.machine() + "\n" + map.containers();
}

std::vector<const Pod*> pods_by_age(const Snapshot& snapshot) {
  std::vector<const Pod*> pods;
  snapshot.pods().for_each([&](const Pod& pod) { pods.push_back(&pod); });
  std::ranges::sort(pods, {}, &Pod::serial);
  return pods;
}

}  // namespace qrmd
