#include "reactors/cgroups/cpusets.h"

#include "metrics/kernel_file.h"

namespace qrmd {
namespace {

// The kernel lets no process write to the root of its own cgroup namespace. So in a pod, qrmd
// leaves its own container to the runtime.
bool is_our_container(const Cgroup& cgroup) {
  std::error_code unseen;
  return cgroup.v2 && equivalent(cgroup.folder("cpuset"), "/sys/fs/cgroup", unseen);
}

enum class Pinned : std::uint8_t { already, now, no };

// Writes one pod's sets, and remembers the worst that came of it.
template <class Set>
class Pinning {
 public:
  static constexpr bool nodes = std::is_same_v<Set, NodeSet>;
  static constexpr std::string_view file = nodes ? "cpuset.mems" : "cpuset.cpus";

  explicit Pinning(CgroupFiles& files) : files_(files) {}

  Pinned result() const { return result_; }

  // v2 gives a cgroup what it has in common with its parent, and the parent's if it names nothing.
  void pin_v2(const Pins<Set>& pins) {
    // systemd gives a pod the controller only while it has a container.
    if (!has_file(pins.pod, file) && children_of(pins.pod, "cpuset").empty()) {
      result_ = Pinned::no;
      return;
    }
    if (pins.whole) put(pins.pod, *pins.whole);
    for (const auto& [cgroup, wanted] : pins.containers) {
      if (wanted == pins.whole && read(cgroup, file).value_or(Set{}).empty()) continue;
      put(cgroup, wanted);
      check_effect(cgroup, wanted);
    }
    if (pins.whole) check_effect(pins.pod, *pins.whole);
  }

  // v1 keeps each set inside its parent's. A narrow pod would stop the runtime from making its next
  // container, so a pod only ever widens, unless it holds the processes itself.
  void pin_v1(const Pins<Set>& pins) {
    for (const auto& [cgroup, wanted] : pins.containers) {
      const auto outer = read(pins.pod, file);
      if (outer && !outer->contains(wanted)) put(pins.pod, *outer | wanted);
      move_tree(cgroup, wanted);
    }
    if (pins.whole && pins.containers.empty() && !processes_of(pins.pod, "cpuset").empty()) {
      move_tree(pins.pod, *pins.whole);
    }
  }

  // The kernel refuses to empty the set of a cgroup that holds a process.
  void widen(const Cgroup& pod) {
    const Cgroup parent{pod.root, pod.name.parent_path(), pod.v2};
    const auto all = read(parent, std::string{file} + (pod.v2 ? ".effective" : ""));
    if (!all) return;
    const auto widen_one = [&](const Cgroup& cgroup) {
      if (!read(cgroup, file).value_or(Set{}).empty()) put(cgroup, *all);
    };
    widen_one(pod);
    for (const Cgroup& container : children_of(pod, "cpuset")) {
      pod.v2 ? widen_one(container) : move_tree(container, *all);
    }
  }

 private:
  static std::optional<Set> read(const Cgroup& cgroup, std::string_view name) {
    const auto text = read_kernel_file(path_of(cgroup, name));
    if (!text) return std::nullopt;
    const auto set = Set::parse(*text);
    return set ? std::optional{*set} : std::nullopt;
  }

  // Widens from the top down, and narrows from the bottom up.
  void move_tree(const Cgroup& cgroup, const Set& wanted) {
    const auto now = read(cgroup, file);
    if (now == wanted) return;
    if (const auto children = children_of(cgroup, "cpuset"); now && !children.empty()) {
      put(cgroup, *now | wanted);
      for (const Cgroup& child : children) {
        // A container may divide its own set further. What still fits is its own business.
        const Set kept = read(child, file).value_or(Set{});
        if (kept == now || !wanted.contains(kept)) move_tree(child, wanted);
      }
    }
    put(cgroup, wanted);
  }

  void put(const Cgroup& cgroup, const Set& wanted) {
    if (wanted.empty() || read(cgroup, file) == wanted || is_our_container(cgroup)) return;
    if (nodes && !cgroup.v2) files_.write(cgroup, "cpuset.memory_migrate", "1");
    result_ =
        std::max(result_, files_.write(cgroup, file, wanted.list()) ? Pinned::now : Pinned::no);
  }

  void check_effect(const Cgroup& cgroup, const Set& wanted) {
    const auto effective = read(cgroup, std::string{file} + ".effective");
    if (files_.dry_run() || !effective || effective == wanted || is_our_container(cgroup)) return;
    files_.failed(cgroup, file, fmt::format("its parent leaves it {}, not {}", *effective, wanted));
    result_ = Pinned::no;
  }

  CgroupFiles& files_;
  Pinned result_ = Pinned::already;
};

}  // namespace

template <class Set>
bool settle_pins(CgroupFiles& files, const Pins<Set>& pins, bool held) {
  Pinning<Set> pinning{files};
  pins.pod.v2 ? pinning.pin_v2(pins) : pinning.pin_v1(pins);
  if (held && pinning.result() == Pinned::now && !files.dry_run()) {
    files.drifted(Pinning<Set>::file);
  }
  return pinning.result() != Pinned::no;
}

void unpin(CgroupFiles& files, const Cgroup& pod) {
  Pinning<CpuSet>{files}.widen(pod);
  Pinning<NodeSet>{files}.widen(pod);
}

template bool settle_pins(CgroupFiles&, const Pins<CpuSet>&, bool);
template bool settle_pins(CgroupFiles&, const Pins<NodeSet>&, bool);

}  // namespace qrmd
