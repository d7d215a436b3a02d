#pragma once

#include <functional>
#include <mutex>

#include "reactors/cgroups/chores.h"
#include "reactors/cgroups/memory_limits.h"
#include "reactors/cgroups/plan.h"
#include "state/knobs.h"

namespace qrmd {

// Checks the advisors' knobs, starts those that are done once, and keeps those that stand.
// Thread-safe.
class KnobDesk {
 public:
  static constexpr std::size_t most_knobs = 4096;  // Of either kind.
  using FindContainer = std::function<std::optional<Cgroup>(const ContainerId&)>;

  KnobDesk(const PodCgroups& cgroups, FindContainer find_container, CgroupFiles& files,
           Chores& chores)
      : cgroups_(cgroups),
        find_container_(std::move(find_container)),
        files_(files),
        chores_(chores) {}

  std::expected<void, RejectedKnob> take(const KnobSetting& setting);
  void withdraw(Resource resource);
  // Also forgets those whose cgroups have gone.
  void add_standing(Plan& plan, MemoryWishes& wishes);

 private:
  struct Standing {
    Cgroup cgroup;
    decltype(KnobSetting::value) value;
  };

  std::expected<Cgroup, RejectedKnob> find(const KnobSetting& setting) const;
  std::expected<void, RejectedKnob> balance(const KnobSetting& setting);
  std::expected<void, RejectedKnob> start(const KnobSetting& setting, const std::string& where,
                                          Chores::Chore chore);
  std::expected<void, RejectedKnob> keep(const KnobSetting& setting, const Cgroup& cgroup);

  const PodCgroups& cgroups_;
  FindContainer find_container_;
  CgroupFiles& files_;
  Chores& chores_;

  std::mutex mutex_;
  std::map<std::pair<Knob, std::filesystem::path>, Standing> standing_;
};

}  // namespace qrmd
