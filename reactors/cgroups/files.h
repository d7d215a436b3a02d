#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>

#include <atomic>
#include <string_view>
#include <system_error>

#include "metrics/cgroup_files.h"
#include "metrics/readiness.h"

namespace prometheus {
class Registry;
}

namespace qrmd {

// Every change to a cgroup goes through here, to be counted, or in a dry run left out. Thread-safe.
class CgroupFiles {
 public:
  CgroupFiles(bool dry_run, prometheus::Registry& registry, Readiness& readiness);

  bool dry_run() const { return dry_run_; }

  // Reports a failure, unless the cgroup has gone.
  bool write(const Cgroup& cgroup, std::string_view file, std::string_view text);
  // Leaves it to the caller to say whether an error is a failure.
  std::error_code try_write(const Cgroup& cgroup, std::string_view file, std::string_view text);

  void failed(const Cgroup& cgroup, std::string_view file, std::string_view why);
  // Counts a value that someone else had changed.
  void drifted(std::string_view setting);
  // Ends the report of failures, if there was none since the call before, and says if so.
  bool review();
  // Ends it anyhow, when nothing is left to write.
  void forgive();

 private:
  using Counters = prometheus::Family<prometheus::Counter>;

  bool dry_run_;
  Readiness& readiness_;
  Counters& writes_;
  Counters& failures_;
  Counters& drifts_;
  std::atomic<bool> failing_ = false;
};

}  // namespace qrmd
