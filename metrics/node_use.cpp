#include "metrics/node_use.h"

#include "metrics/kernel_file.h"

namespace qrmd {
namespace {

std::unexpected<std::string> unreadable(const std::filesystem::path& file, std::string_view why) {
  return std::unexpected(fmt::format("cannot read {}: {}", file.string(), why));
}

}  // namespace

std::expected<std::map<CpuId, CpuTicks>, std::string> cpu_ticks(const std::filesystem::path& root) {
  const auto file = root / "proc/stat";
  const auto text = read_kernel_file(file);
  if (!text) return unreadable(file, text.error().message());
  std::map<CpuId, CpuTicks> ticks;
  for (const auto line : split(*text, '\n')) {
    if (!line.starts_with("cpu")) break;
    // cpuN user nice system idle iowait irq softirq steal, then guest time that user includes.
    const auto words = split(line, ' ');
    const auto id = to_number(words[0].substr(3));
    if (!id || words.size() < 9) continue;
    const auto column = [&](std::size_t index) { return to_number(words[index]).value_or(0); };
    ticks[static_cast<CpuId>(*id)] = {
        .busy = column(1) + column(2) + column(3) + column(6) + column(7) + column(8),
        .idle = column(4) + column(5)};
  }
  if (ticks.empty()) return unreadable(file, "it lists no CPU");
  return ticks;
}

std::expected<ByNode<NodeMemory>, std::string> node_memory(const std::filesystem::path& root,
                                                           const NodeSet& nodes) {
  ByNode<NodeMemory> memory;
  for (const NumaId id : nodes) {
    auto file = root / fmt::format("sys/devices/system/node/node{}/meminfo", id);
    // A kernel built without NUMA has only the one in procfs.
    if (nodes.size() == 1 && !read_kernel_file(file)) file = root / "proc/meminfo";
    const auto text = read_kernel_file(file);
    if (!text) return unreadable(file, text.error().message());
    if (!number_after(*text, "MemFree:")) return unreadable(file, "it has no MemFree");
    const auto row = [&](std::string_view key) {
      return Bytes{number_after(*text, key).value_or(0) * 1024};
    };
    // tmpfs is on the anonymous lists, not on these.
    const Bytes clean =
        row("Active(file):") + row("Inactive(file):") - row("Dirty:") - row("Writeback:");
    memory[id] = {.total = row("MemTotal:"),
                  .free = row("MemFree:"),
                  .reclaimable = std::max(clean, Bytes{}) + row("SReclaimable:")};
  }
  return memory;
}

}  // namespace qrmd
