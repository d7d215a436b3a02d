#include "reactors/cgroups/finder.h"

#include <algorithm>

#include "state/placement.h"

namespace qrmd {
namespace {

constexpr Milliseconds first_pause{20};
constexpr Milliseconds last_pause{3000};

// systemd writes a UID's dashes as underscores.
std::string without_underscores(std::string text) {
  std::ranges::replace(text, '_', '-');
  return text;
}

bool names_a_pod(const std::string& folder) {
  return folder.starts_with("pod") || folder.contains("-pod");
}

}  // namespace

std::optional<Instant> Finder::next_look() const {
  Instant first = Instant::max();
  for (const auto& [uid, looks] : looks_) first = std::min(first, looks.next);
  return first == Instant::max() ? std::nullopt : std::optional{first};
}

Finder::Round Finder::update(const Snapshot& snapshot,
                             const std::vector<std::filesystem::path>& news, bool all,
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
    all |= !names_a_pod(folder.filename()) && !names_a_pod(folder.parent_path().filename());
  }
  // Until the kubelet has made its tree there is nothing to watch.
  if (all || trees_.empty()) {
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
    if (looks.next <= now) {
      looks.next = looks.pause > last_pause ? Instant::max() : now + looks.pause;
      looks.pause *= 2;
    } else if (!all) {
      return;
    }
    survey(pod, round);
  });
  return round;
}

void Finder::survey(const Pod& pod, Round& round) {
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
  tree->survey(runtime_ids_ ? runtime_ids_(pod.intent) : StringMap{});
  round.surveyed.insert(uid);
}

void Finder::lose(const PodUid& uid, Round& round) {
  auto entry = trees_.extract(uid);
  if (!entry) return;
  watch_.remove(entry.mapped()->cgroup().folder("cpu"));
  round.lost.push_back(std::move(entry.mapped()));
}

}  // namespace qrmd
