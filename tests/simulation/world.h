#pragma once

#include <map>
#include <set>

#include "host/scratch_folder.h"
#include "reactors/suppression/controller.h"
#include "tests/simulation/clients.h"
#include "tests/simulation/disk.h"
#include "tests/simulation/life.h"

namespace qrmd {

// A node, its clients and all that can go wrong, decided by one seed. Any broken rule fails the
// running test.
class World : private Observer {
 public:
  explicit World(unsigned seed);
  ~World() override;

  void play(int steps);

  // How often each kind of thing happened.
  const std::map<std::string, int>& happenings() const { return happenings_; }
  // Every answer, in order.
  const std::string& trace() const { return trace_; }

 private:
  void changed(const SnapshotPtr& before, const SnapshotPtr& after) override;
  void restarted(std::string_view actor) override;

  void step();
  void submit(const Request& request);
  void answered(int ticket, const Result<SnapshotPtr>& result);
  void press();
  bool disk_fails(FaultyDisk::Operation operation);
  void crash();
  void restart();
  void note_lost_room(const Snapshot& shrunk);
  void check_pins_kept(const Snapshot& before, const Snapshot& after) const;
  bool may_move(const Pod& pod) const;

  Dice dice_;
  Clients clients_{dice_};
  std::shared_ptr<const Machine> machine_;
  Room room_ = Room::kept;
  Policies policies_;
  Time now_{std::chrono::hours{1000}};
  Moment moment_;
  SuppressionController controller_;

  bool faults_ = false;  // Off while a life starts or ends.
  int failing_operations_ = 0;
  FaultyDisk disk_;
  std::unique_ptr<ScratchFolder> folder_ = std::make_unique<ScratchFolder>();
  std::unique_ptr<ScratchFolder> remains_;  // The files as a crash left them.

  int tickets_ = 0;
  std::map<int, Request> unanswered_;
  std::vector<Request> unsure_;  // Refused since the last commit, but perhaps on disk.
  SnapshotPtr published_;
  std::map<std::string, int> happenings_;
  std::string trace_;
  std::unique_ptr<Life> life_;
};

}  // namespace qrmd
