#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plugins/policy.h"

// Admission of one container at a time, as a runtime shows them.

namespace qrmd {

Result<> place_container(const Policies& policies, Snapshot& proposal, const Place& request,
                         Time now);

// One container's request, noted in a copy of its pod. It is good for one answer, and only that
// changes the proposal.
class Arrival {
 public:
  // `ended` names the containers of its pod that will not run again.
  static Result<Arrival> note(const Policies& policies, Snapshot& proposal, const Intent& intent,
                              std::span<const std::string> ended, Time now);

  // Whether its rules give it just what a container without any gets.
  bool is_plain() const;

  // For one that is being created or resized. If it does not fit, it waits in the shared pool
  // unless its rules demand their place.
  Result<> admit();
  // For one that runs: grants it the place that it was found in, if it is new and that is valid.
  void keep_pin(const Running& found);
  // For one that runs, and so cannot be refused. A ledger's first census pins nothing.
  void take_in(bool first_census);

 private:
  Arrival(const Policies& policies, Snapshot& proposal, const Intent& intent, Pod pod, Time now)
      : policies_(policies),
        proposal_(proposal),
        intent_(intent),
        pod_(std::move(pod)),
        now_(now) {}

  Result<> note_request(std::span<const std::string> ended);
  void note_total();

  const std::string& name() const { return intent_.container.name; }
  bool holds_grant() const { return pod_.cpu_grant(owner_) != nullptr; }
  bool floats() const;
  bool predates() const;
  bool held_back() const;
  bool is_met() const;
  bool could_make_do() const;
  Pod placed() const;

  Result<> place();
  Result<> check_cover(const Pod& pod) const;
  bool join();
  void wait(Standing standing, const std::string& hindrance);
  void pool(Pod pod);
  void accept(Snapshot trial);
  void put(Pod pod);

  const Policies& policies_;
  Snapshot& proposal_;
  const Intent& intent_;
  Pod pod_;
  Time now_;
  std::string owner_;
  std::vector<std::string> ended_;  // These leave the pod once it has taken over from them.
  std::optional<Standing> was_;     // Absent for a container that is new to the ledger.
  bool has_unplaced_fellow_ = false;
};

}  // namespace qrmd
