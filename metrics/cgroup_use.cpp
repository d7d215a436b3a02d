#include "metrics/cgroup_use.h"

#include <sys/stat.h>
#include <unistd.h>

#include "metrics/kernel_file.h"
#include "state/spread.h"

namespace qrmd {
namespace {

// Sums rows of memory.numa_stat, which read "anon N0=8 N1=4", or in v1 "anon=12 N0=8 N1=4".
ByNode<Bytes> sum_rows(std::string_view text, std::initializer_list<std::string_view> rows,
                       Bytes unit) {
  ByNode<Bytes> sum;
  for (const auto line : split(text, '\n')) {
    if (std::ranges::find(rows, line.substr(0, line.find_first_of(" ="))) == rows.end()) continue;
    for (const auto word : split(line, ' ')) {
      const auto sides = split(word, '=');
      if (!word.starts_with('N') || sides.size() != 2) continue;
      const auto node = to_number(sides[0].substr(1));
      const auto count = to_number(sides[1]);
      if (node && count) sum[static_cast<NumaId>(*node)] += unit * *count;
    }
  }
  return sum;
}

}  // namespace

std::optional<CpuTime> cpu_time(const Cgroup& cgroup) {
  const auto file = cgroup.folder("cpuacct") / (cgroup.v2 ? "cpu.stat" : "cpuacct.usage");
  struct stat folder{};
  if (stat(file.parent_path().c_str(), &folder) != 0) return std::nullopt;
  const auto text = read_kernel_file(file);
  if (!text) return std::nullopt;
  const auto count = cgroup.v2 ? number_after(*text, "usage_usec") : to_number(*text);
  if (!count) return std::nullopt;
  return CpuTime{std::chrono::microseconds{cgroup.v2 ? *count : *count / 1000}, folder.st_ino};
}

std::optional<ByNode<Bytes>> used_memory(const Cgroup& cgroup) {
  const auto folder = cgroup.folder("memory");
  const auto by_node = read_kernel_file(folder / "memory.numa_stat");
  if (!by_node) return std::nullopt;
  if (cgroup.v2) {
    // The lists that the first three count hold tmpfs too.
    return sum_rows(*by_node,
                    {"active_anon", "inactive_anon", "unevictable", "file_dirty", "file_writeback",
                     "slab_unreclaimable", "kernel_stack", "pagetables"},
                    Bytes{1});
  }

  const auto totals = read_kernel_file(folder / "memory.stat");
  if (!totals) return std::nullopt;
  const Bytes page{sysconf(_SC_PAGESIZE)};
  auto used = sum_rows(*by_node, {"hierarchical_anon", "hierarchical_unevictable"}, page);
  const Bytes dirty{number_after(*totals, "total_dirty").value_or(0) +
                    number_after(*totals, "total_writeback").value_or(0)};
  add(used, spread(dirty, sum_rows(*by_node, {"hierarchical_file"}, page)));
  return used;
}

}  // namespace qrmd
