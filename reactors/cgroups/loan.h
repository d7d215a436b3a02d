#pragma once

#include "reactors/cgroups/controls.h"

namespace qrmd {

// How far down there may be loans: the pods' tree, a QoS tier, a pod, a container.
constexpr int tree_depth = 4;

// One look at a control. The cgroup's own values are noted in an extended attribute of its folder
// before any other is written, so they outlive qrmd and go with the cgroup. Values that someone
// else writes meanwhile, as a kubelet does to resize a pod, become its own.
// For one thread at a time for each cgroup and control.
class Loan {
 public:
  static std::optional<Loan> look(CgroupFiles& files, const Cgroup& cgroup, const Control& control);
  static bool outstanding(const Cgroup& cgroup, const Control& control);
  // Gives the cgroup its own values again, if it has others.
  static void repay(CgroupFiles& files, const Cgroup& cgroup, const Control& control);

  const Values& own() const { return own_; }
  const Values& now() const { return now_; }
  // Writes nothing if the values are there already. Its own values end the loan.
  void set(const Values& wanted);

 private:
  Loan(CgroupFiles& files, Cgroup cgroup, const Control& control, const Values& now)
      : files_(&files), cgroup_(std::move(cgroup)), control_(&control), own_(now), now_(now) {}
  bool note(const std::optional<Values>& written);

  CgroupFiles* files_;
  Cgroup cgroup_;
  const Control* control_;
  Values own_;
  Values now_;
  bool noted_ = false;
  std::optional<Values> written_;  // Absent in a note made before a write that may have been cut.
};

}  // namespace qrmd
