#pragma once

// What the kernel programs and their loader share. A pod is known by the id of its cgroup in the
// hierarchy of the CPU controller. Times are in nanoseconds.

#include <linux/types.h>

// NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size): this is C.

enum {
  most_watched_pods = 1024,
  // Bucket 0 holds waits up to `shortest_bound`, and each later bound is twice the one before.
  // The last bucket has none.
  wait_buckets = 12,
  shortest_bound = 62500,
  remembered_turns = 8,  // Of reclaimed pods, on each CPU.
};

enum pod_role { role_none, role_protected, role_reclaimed };

struct tally_key {
  __u64 pod;
  __u64 node;
};

// Time that a pod has lost, and how much of it user space has yet to hear of.
struct loss {
  __u64 total;
  __u64 recent;
  __u64 onset;  // Of the recent part.
  __u64 alarmed;
};

// What one pod has suffered on one NUMA node. The loader makes each, and the programs add to it.
struct tally {
  __u64 waits[wait_buckets];
  __u64 waited;
  struct loss behind_reclaimed;
  struct loss in_reclaim;
};

// What other CPUs may know of one. The padding keeps two of them out of one cache line.
struct seat {
  __u64 holder;  // The reclaimed pod that runs there, if one does.
  __u64 since;
  __u32 neighbour;  // Set by the loader. Following these leads round the CPUs of one L3.
  __u32 padding[27];
};

enum alarm_kind {
  alarm_cpu_wait,
  alarm_reclaim,
  alarm_blocked,  // The victim waits for the CPU this moment, however briefly so far.
};

struct alarm {
  __u64 victim;
  __u64 onset;  // On the monotonic clock.
  __u64 stalled;
  __u32 cpu;  // The one that the victim was kept from.
  __u32 kind;
  struct {
    __u64 pod;
    __u64 held;
  } holders[remembered_turns];  // During the last wait. A pod may come more than once.
};

// NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size)
