#include "reactors/cgroups/finder.h"

#include <algorithm>

#include "state/placement.h"

namespace qrmd {
namespace {

constexpr Milliseconds first_pause{20};
constexpr Milliseconds last_pause{3000};
// A write to a parent or a nested cgroup is in no log, nor is what the kernel does when a CPU goes.
constexpr std::uint64_t sweeps_per_turn = 12;

// systemd writes a UID's dashes as underscores.
std::string without_underscores(std::string text) {
  std::ranges::replace(text, '_', '-');
  return text;
}

bool names_a_pod(const std::string& folder) {
  return folder.starts_with("pod") || folder.contains("-pod");
}

// Where the files are that a repair reads back.
std::vector<std::filesystem::path> repaired_folders(const PodTree& tree) {
  auto cgroups = tree.children();
  cgroups.push_back(tree.cgroup());
  std::vector<std::filesystem::path> folders;
  for (const Cgroup& cgroup : cgroups) {
    folders.push_back(cgroup.folder("cpu"));
    if (!cgroup.v2) folders.push_back(cgroup.folder("cpuset"));
  }
  return folders;
}

}  // namespace

std::optional<Instant> Finder::next_look() const {
  Instant first = Instant::max();
  for (const auto& [uid, looks] : looks_) first = std::min(first, looks.next);
  return first == Instant::max() ? std::nullopt : std::optional{first};
}

Finder::Round Finder::update(const Snapshot& snapshot,
                             const std::vector<std::filesystem::path>& news, Sweep sweep,
                             Instant now) {
  Round round;
  std::erase_if(looks_, [&](const auto& entry) {
    if (snapshot.pods().find(entry.first) != nullptr) return false;
    lose(entry.first, round);
    return true;
  });

  // A folder that is no pod's is a new parent, in which pods may have come unseen.
  std::string folders;
  for (const auto& folder : news) {
    folders += without_underscores(folder);
    if (!names_a_pod(folder.filename()) && !names_a_pod(folder.parent_path().filename())) {
      sweep = Sweep::all;
    }
  }
  if (sweep != Sweep::none) {
    ++sweeps_;
    writes_.catch_up();
  }
  // Until the kubelet has made its tree there is nothing to watch.
  if (sweep != Sweep::none || trees_.empty()) {
    for (const Cgroup& parent : cgroups_.parents()) watch_.add(parent.folder("cpu"));
  }

  snapshot.pods().for_each([&](const Pod& pod) {
    const PodUid& uid = pod.intent.uid;
    const auto [entry, fresh] = looks_.try_emplace(uid);
    Looks& looks = entry->second;
    if (fresh || looks.serial != pod.serial ||
        (!news.empty() && folders.contains("pod" + without_underscores(uid.text)))) {
      looks = {pod.serial, now, first_pause};
    }
    const bool due = looks.next <= now;
    if (due) {
      looks.next = looks.pause > last_pause ? Instant::max() : now + looks.pause;
      looks.pause *= 2;
    } else if (sweep == Sweep::none) {
      return;
    }
    auto ids = runtime_ids_ ? runtime_ids_(pod.intent) : StringMap{};
    if (!due && ids == looks.runtime_ids && passes_over(pod, sweep)) return;
    looks.runtime_ids = std::move(ids);
    survey(pod, looks.runtime_ids, round);
  });
  return round;
}

bool Finder::passes_over(const Pod& pod, Sweep sweep) const {
  return sweep == Sweep::suspect && writes_.untouched(pod.intent.uid) &&
         (sweeps_ + pod.serial) % sweeps_per_turn != 0;
}

void Finder::survey(const Pod& pod, const StringMap& runtime_ids, Round& round) {
  const PodUid& uid = pod.intent.uid;
  const auto known = trees_.find(uid);
  // Only a bound reclaimed pod can turn up under another parent while its first cgroup stays.
  const bool stays = known != trees_.end() && !reclaimed_node(pod) &&
                     has_file(known->second->cgroup(), "cpu.stat");
  const auto cgroup = stays ? known->second->cgroup() : cgroups_.find(uid);
  if (known != trees_.end() && (!cgroup || cgroup->name != known->second->cgroup().name)) {
    lose(uid, round);
  }
  if (!cgroup) return;
  auto& tree = trees_[uid];
  if (!tree) tree = std::make_shared<PodTree>(uid, *cgroup, files_);
  watch_.add(cgroup->folder("cpu"));
  tree->survey(runtime_ids);
  writes_.watch(uid, repaired_folders(*tree));
  round.surveyed.insert(uid);
}

void Finder::lose(const PodUid& uid, Round& round) {
  auto entry = trees_.extract(uid);
  if (!entry) return;
  watch_.remove(entry.mapped()->cgroup().folder("cpu"));
  writes_.forget(uid);
  round.lost.push_back(std::move(entry.mapped()));
}

}  // namespace qrmd
