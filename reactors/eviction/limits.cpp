#include "reactors/eviction/limits.h"

#include "metrics/cgroup_use.h"
#include "metrics/kernel_file.h"

namespace qrmd::eviction {
namespace {

namespace fs = std::filesystem;

struct Fill {
  Bytes limit;
  Bytes used;
};

std::optional<Fill> read_fill(const Cgroup& cgroup, const char* limit_file) {
  // No limit reads "max" in v2, and in v1 is a vast number.
  const auto limit =
      to_number(read_kernel_file(cgroup.folder("memory") / limit_file).value_or(std::string{}));
  if (!limit || Bytes{*limit} > largest_memory_request) return std::nullopt;
  const auto used = used_memory(cgroup);
  if (!used) return std::nullopt;
  Fill fill{.limit = {*limit}};
  for (const auto& [id, amount] : *used) fill.used += amount;
  return fill;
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
    std::error_code gone;
    for (fs::directory_iterator child{cgroup.folder({}), gone};
         !gone && child != fs::directory_iterator{}; child.increment(gone)) {
      if (child->is_directory(gone)) members[cgroup.name / child->path().filename()] = {uid};
    }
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
