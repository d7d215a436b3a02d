#include "reactors/eviction/limits.h"

#include "metrics/cgroup_files.h"
#include "metrics/cgroup_use.h"
#include "metrics/kernel_file.h"
#include "state/spread.h"

namespace qrmd::eviction {
namespace {

namespace fs = std::filesystem;

struct Fill {
  Bytes limit;
  Bytes used;
};

std::optional<Fill> read_fill(const Cgroup& cgroup, const char* limit_file) {
  // No limit reads "max" in v2, and in v1 is a vast number.
  const auto limit = to_number(text_of(cgroup, limit_file));
  if (!limit || Bytes{*limit} > largest_memory_request) return std::nullopt;
  const auto used = used_memory(cgroup);
  return used ? std::optional{Fill{{*limit}, sum_of(*used)}} : std::nullopt;
}

}  // namespace

std::optional<Zone> read_pods_limit(const Cgroup& tree) {
  const auto fill = read_fill(tree, tree.v2 ? "memory.max" : "memory.limit_in_bytes");
  if (!fill) return std::nullopt;
  return Zone{.kind = Zone::Kind::pods_limit,
              .total = fill->limit,
              .available = std::max(fill->limit - fill->used, Bytes{})};
}

std::vector<Overdraft> read_overdrafts(const std::map<PodUid, Cgroup>& pods) {
  std::map<fs::path, std::vector<PodUid>> members;
  for (const auto& [uid, cgroup] : pods) {
    if (!cgroup.v2) return {};
    members[cgroup.name].push_back(uid);
    members[cgroup.name.parent_path()].push_back(uid);
    for (const Cgroup& child : children_of(cgroup, "memory")) members[child.name] = {uid};
  }
  std::vector<Overdraft> overdrafts;
  for (auto& [name, uids] : members) {
    const auto fill = read_fill({pods.begin()->second.root, name, true}, "memory.high");
    if (!fill || fill->used <= fill->limit) continue;
    overdrafts.push_back({name, fill->used - fill->limit, std::move(uids)});
  }
  return overdrafts;
}

}  // namespace qrmd::eviction
