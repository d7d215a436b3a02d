// Measures how long each pod's tasks wait for a CPU or for memory, and raises an alarm when a
// protected pod loses too much. The scheduler already notes when a task was queued, so one hook on
// the context switch is enough, and its common path reads no clock and writes only this CPU's data.
// That hook sees a wait only once it is over, so a timer looks for waits behind reclaimed pods.

// clang-format off
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
// clang-format on

#include "metrics/pressure/chores_thread.h"
#include "metrics/pressure/kernel_types.h"
#include "metrics/pressure/probes_abi.h"

// The kernel lets only programs under a GPL-compatible licence read its structures.
char licence[] SEC("license") = "Dual BSD/GPL";

// An alarm takes a loss of `threshold` within `window`.
const volatile __u64 wait_threshold;
const volatile __u64 reclaim_threshold;
const volatile __u64 window;
// The least time between two alarms for one pod and node.
const volatile __u64 alarm_gap;
const volatile __u64 look_gap;
// The least time between two reports of a blocked CPU, on the whole machine.
const volatile __u64 blocked_gap;

__u64 generation;  // Rises whenever `roles` has changed.
__u64 lost_alarms;
__u64 last_blocked;

enum {
  deepest_nesting = 8,  // Of a task's cgroup below its pod's.
  known_groups = 64,
  neighbours_searched = 16,
  queued_tasks_searched = 6,
  monotonic_clock = 1,
  wait_batch = 64,
  largest_charge = 512,  // In pages: a huge one.
};

// What a CPU remembers of a task group, to spare itself the search for its pod.
struct group {
  __u64 serial;
  __u64 generation;
  __u64 pod;
  __u32 role;
  __u32 short_waits;  // Not yet in the tally.
  __u64 short_waited;
  __u64 throttled_time;
  __u64 unthrottled;  // When `throttled_time` was seen to have risen.
};

// A stretch of time for which a reclaimed pod held a CPU.
struct turn {
  __u64 pod;
  __u64 start;
  __u64 end;
};

struct cpu {
  struct turn present;  // Without a pod while any other task runs.
  __u64 protected_ran;
  __u64 turn_count;
  struct turn turns[remembered_turns];
  struct group groups[known_groups];
};

// Looks for protected tasks that wait, while a reclaimed pod has a CPU that one of them lately had.
struct lookout {
  struct bpf_timer timer;
  const struct rq* queue;  // Known once a protected task has run there.
  __u64 looks_left;        // The timer is set unless this is 0.
  __u64 queued;            // Of the task that the last look found waiting, which tells waits apart.
  __u64 first_seen;
  __u64 due;
  __u64 late;       // By how much the last look was.
  __u32 neighbour;  // The other CPU that it looked at last.
  __u32 padding[15];
};

#define MAP(name, kind, entries, Key, Value) \
  struct {                                   \
    __uint(type, BPF_MAP_TYPE_##kind);       \
    __uint(max_entries, entries);            \
    __type(key, Key);                        \
    __type(value, Value);                    \
  } name SEC(".maps")

MAP(roles, HASH, most_watched_pods, __u64, __u32);
MAP(tallies, HASH, most_watched_pods, struct tally_key, struct tally);  // Times the NUMA nodes.
MAP(cpus, PERCPU_ARRAY, 1, __u32, struct cpu);
MAP(seats, ARRAY, 1, __u32, struct seat);           // The loader makes one for each CPU.
MAP(lookouts, ARRAY, 1, __u32, struct lookout);     // Likewise.
MAP(reclaim_starts, LRU_HASH, 2048, __u64, __u64);  // By thread.

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 64 * 1024);
} alarms SEC(".maps");

struct owner {
  __u64 pod;
  __u32 role;
  int level;  // Of the pod's cgroup.
};

static __always_inline struct owner owner_of(const struct task_group* group) {
  for (int depth = 0; depth <= deepest_nesting && group; ++depth) {
    const struct cgroup* cgroup = BPF_CORE_READ(group, css.cgroup);
    const __u64 id = BPF_CORE_READ(cgroup, kn, id);
    const __u32* role = bpf_map_lookup_elem(&roles, &id);
    if (role) return (struct owner){id, *role, BPF_CORE_READ(cgroup, level)};
    group = BPF_CORE_READ(group, parent);
  }
  return (struct owner){};
}

static __always_inline struct tally* tally_of(__u64 pod) {
  const struct tally_key key = {pod, (__u64)bpf_get_numa_node_id()};
  return bpf_map_lookup_elem(&tallies, &key);
}

static __always_inline void send(struct alarm* alarm) {
  if (bpf_ringbuf_output(&alarms, alarm, sizeof *alarm, 0)) __sync_fetch_and_add(&lost_alarms, 1);
}

// Counts `alarm->stalled`, which ended just now, and sends the alarm if it is due. CPUs may race
// here, which at worst repeats an alarm or delays it until the next stall.
static __always_inline void lose(struct loss* loss, struct alarm* alarm, __u64 threshold) {
  const __u64 now = bpf_ktime_get_ns();
  __sync_fetch_and_add(&loss->total, alarm->stalled);
  if (loss->recent == 0 || now > loss->onset + window) {
    loss->onset = now - alarm->stalled;
    loss->recent = 0;
  }
  loss->recent += alarm->stalled;
  if (loss->recent < threshold || now < loss->alarmed + alarm_gap) return;

  alarm->onset = loss->onset;
  alarm->stalled = loss->recent;
  loss->recent = 0;
  loss->alarmed = now;
  send(alarm);
}

// When the task's CFS quotas were last seen to let it go. Before that it was not ready to run.
static __always_inline __u64 unthrottled(struct group* known, const struct task_group* group,
                                         __u64 now) {
  if (!bpf_core_field_exists(group->cfs_bandwidth)) return 0;
  __u64 throttled_time = 0;
  for (int depth = 0; depth <= deepest_nesting && group; ++depth) {
    throttled_time += group->cfs_bandwidth.throttled_time;
    group = group->parent;
  }
  if (throttled_time != known->throttled_time) {
    known->throttled_time = throttled_time;
    known->unthrottled = now;
  }
  return known->unthrottled;
}

static __always_inline __u64 later(__u64 a, __u64 b) { return a > b ? a : b; }

// Blames the reclaimed pods that held this CPU since the victim was ready.
static __always_inline void blame_turns(struct alarm* alarm, const struct cpu* cpu, __u64 ready) {
  for (int index = 0; index < remembered_turns; ++index) {
    const struct turn* turn = &cpu->turns[index];
    const __u64 start = later(turn->start, ready);
    alarm->holders[index].pod = turn->pod;
    alarm->holders[index].held = later(turn->end, start) - start;
    alarm->stalled += alarm->holders[index].held;
  }
}

static __always_inline int may_run_on(const struct task_struct* task, __u32 cpu) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, (const __u64*)BPF_CORE_READ(task, cpus_ptr) + cpu / 64);
  return (word >> (cpu % 64)) & 1;
}

// The scheduler lets protected tasks pile up on one CPU while a reclaimed pod makes the next look
// busy. Blames a pod that, all through the wait, held a CPU of this L3 that the task could have
// had.
static __always_inline void blame_neighbour(struct alarm* alarm, const struct task_struct* task,
                                            __u64 ready, __u64 now) {
  const __u32 here = alarm->cpu;
  __u32 cpu = here;
  for (int step = 0; step <= neighbours_searched; ++step) {
    const __u32 key = cpu;
    const struct seat* seat = bpf_map_lookup_elem(&seats, &key);
    if (!seat) return;
    const __u64 holder = seat->holder;
    if (holder && seat->since <= ready && may_run_on(task, cpu)) {
      alarm->cpu = cpu;
      alarm->holders[0].pod = holder;
      alarm->holders[0].held = alarm->stalled = now - ready;
      return;
    }
    cpu = seat->neighbour;
    if (cpu == here) return;
  }
}

static __always_inline void count_wait(struct tally* tally, __u64 waited) {
  __u32 bucket = 0;
  while (bucket < wait_buckets - 1 && waited > (__u64)shortest_bound << bucket) ++bucket;
  __sync_fetch_and_add(&tally->waits[bucket], 1);
  __sync_fetch_and_add(&tally->waited, waited);
}

struct waiter {
  __u64 pod;
  __u64 queued;
};

// One in the queue that may run on `cpu`. Those that last woke or ran are at the front of the list.
static __always_inline struct waiter protected_waiter(const struct rq* queue, __u32 cpu) {
  const struct list_head* head = (const void*)queue + bpf_core_field_offset(queue->cfs_tasks);
  const struct list_head* link = head;
  for (int step = 0; step < queued_tasks_searched; ++step) {
    link = BPF_CORE_READ(link, next);
    if (link == head) break;
    const struct task_struct* task =
        (const void*)link - bpf_core_field_offset(struct task_struct, se.group_node);
    const __u64 queued = BPF_CORE_READ(task, sched_info.last_queued);
    if (queued == 0) continue;
    const struct owner owner = owner_of(BPF_CORE_READ(task, sched_task_group));
    if (owner.role != role_protected || !may_run_on(task, cpu)) continue;
    const struct cfs_rq* own = BPF_CORE_READ(task, se.cfs_rq);
    if (bpf_core_field_exists(own->throttle_count) && BPF_CORE_READ(own, throttle_count)) continue;
    return (struct waiter){owner.pod, queued};
  }
  return (struct waiter){};
}

// Takes the other CPUs of the L3 in turn, and stays with one for as long as a task waits there.
static __always_inline struct waiter waiter_nearby(struct lookout* lookout, __u32 here) {
  __u32 cpu = lookout->neighbour;
  for (int step = 0; step < 2; ++step) {
    const __u32 key = cpu;
    const struct seat* seat = bpf_map_lookup_elem(&seats, &key);
    if (seat && (cpu == here || (step == 0 && !lookout->queued))) cpu = seat->neighbour;
  }
  lookout->neighbour = cpu;
  const struct seat* seat = bpf_map_lookup_elem(&seats, &cpu);
  const struct lookout* theirs = bpf_map_lookup_elem(&lookouts, &cpu);
  if (!seat || seat->holder || !theirs || !theirs->queue) return (struct waiter){};
  return protected_waiter(theirs->queue, here);
}

// A machine that is slow to serve the timer gets fewer looks, or it might do nothing else.
static __always_inline void set_timer(struct lookout* lookout) {
  const __u64 gap = later(look_gap, lookout->late < window / 4 ? 4 * lookout->late : window);
  lookout->due = bpf_ktime_get_ns() + gap;
  if (bpf_timer_start(&lookout->timer, gap, 0)) lookout->looks_left = 0;
}

// The wait is not counted here, since the switch that ends it will do so.
static int look(void* map __attribute__((unused)), const __u32* cpu, struct lookout* lookout) {
  const __u32 here = *cpu;
  const __u64 now = bpf_ktime_get_ns();
  lookout->late = later(now, lookout->due) - lookout->due;
  const struct seat* seat = bpf_map_lookup_elem(&seats, &here);
  const __u64 holder = seat ? seat->holder : 0;
  if (!holder || lookout->looks_left <= 1) {
    lookout->looks_left = 0;
    return 0;
  }
  --lookout->looks_left;
  set_timer(lookout);

  struct waiter waiter = protected_waiter(lookout->queue, here);
  const int blocked = waiter.pod != 0;
  if (!blocked) waiter = waiter_nearby(lookout, here);
  if (waiter.queued != lookout->queued) lookout->first_seen = now;
  lookout->queued = waiter.queued;
  struct tally* tally = tally_of(waiter.pod);
  if (!tally) return 0;

  struct alarm alarm = {.victim = waiter.pod,
                        .onset = lookout->first_seen,
                        .stalled = now - lookout->first_seen,
                        .cpu = here,
                        .holders = {{holder, now - lookout->first_seen}}};
  if (alarm.stalled >= wait_threshold && now >= tally->behind_reclaimed.alarmed + alarm_gap) {
    tally->behind_reclaimed.alarmed = now;
    send(&alarm);
  } else if (blocked && now >= last_blocked + blocked_gap) {
    last_blocked = now;
    alarm.kind = alarm_blocked;
    send(&alarm);
  }
  return 0;
}

// The loader runs this for each CPU. It allocates, which is not safe within the scheduler.
SEC("syscall")
int post_lookout(const __u32* cpu) {
  const __u32 key = *cpu;
  struct lookout* lookout = bpf_map_lookup_elem(&lookouts, &key);
  if (!lookout || bpf_timer_init(&lookout->timer, &lookouts, monotonic_clock)) return 1;
  lookout->neighbour = key;
  return bpf_timer_set_callback(&lookout->timer, look) != 0;
}

static __always_inline struct lookout* lookout_here(void) {
  const __u32 here = bpf_get_smp_processor_id();
  return bpf_map_lookup_elem(&lookouts, &here);
}

static __always_inline void wake_lookout(void) {
  struct lookout* lookout = lookout_here();
  if (!lookout) return;
  const int resting = lookout->looks_left == 0;
  lookout->looks_left = window / look_gap;
  if (resting) set_timer(lookout);
}

static __always_inline void hand_over(struct cpu* cpu, __u64 holder, __u64 now) {
  if (holder == cpu->present.pod) return;
  if (cpu->present.pod) {
    cpu->present.end = now;
    cpu->turns[cpu->turn_count++ % remembered_turns] = cpu->present;
  }
  cpu->present.pod = holder;
  cpu->present.start = now;

  const __u32 here = bpf_get_smp_processor_id();
  struct seat* seat = bpf_map_lookup_elem(&seats, &here);
  if (!seat) return;
  seat->since = now;
  seat->holder = holder;
  if (holder && now < cpu->protected_ran + window) wake_lookout();
}

SEC("tp_btf/sched_switch")
int on_switch(const __u64* arguments) {
  const struct task_struct* next = (const struct task_struct*)arguments[2];
  const __u32 zero = 0;
  struct cpu* cpu = bpf_map_lookup_elem(&cpus, &zero);
  if (!cpu) return 0;

  const struct task_group* group = next->sched_task_group;
  const __u64 serial = group->css.serial_nr;
  struct group* known = &cpu->groups[serial % known_groups];
  const __u64 current = *(volatile __u64*)&generation;
  if (known->serial != serial || known->generation != current) {
    const struct owner owner = owner_of(group);
    *known = (struct group){serial, current, owner.pod, owner.role};
  }

  const struct rq* queue = next->se.cfs_rq->rq;
  const __u64 now = queue->clock;
  hand_over(cpu, known->role == role_reclaimed ? known->pod : 0, now);
  if (known->role != role_protected) return 0;
  if (cpu->protected_ran == 0) {
    struct lookout* lookout = lookout_here();
    if (lookout) lookout->queue = queue;
  }
  cpu->protected_ran = now;
  const __u64 queued = next->sched_info.last_queued;
  if (queued == 0 || queued > now) return 0;

  // Most waits are short, and reach the shared tally in batches.
  const int is_short = now - queued <= shortest_bound;
  if (is_short) {
    known->short_waited += now - queued;
    if (++known->short_waits < wait_batch) return 0;
  }
  struct tally* tally = tally_of(known->pod);
  if (tally) {
    __sync_fetch_and_add(&tally->waits[0], known->short_waits);
    __sync_fetch_and_add(&tally->waited, known->short_waited);
  }
  known->short_waits = 0;
  known->short_waited = 0;
  if (!tally || is_short) return 0;

  const __u64 ready = later(queued, unthrottled(known, group, now));
  count_wait(tally, now - ready);
  struct alarm alarm = {.victim = known->pod, .cpu = bpf_get_smp_processor_id()};
  blame_turns(&alarm, cpu, ready);
  if (alarm.stalled == 0 && now - ready >= wait_threshold) {
    blame_neighbour(&alarm, next, ready, now);
  }
  if (alarm.stalled > 0) lose(&tally->behind_reclaimed, &alarm, wait_threshold);
  return 0;
}

static __always_inline const struct task_struct* current_task(void) {
  return (const struct task_struct*)bpf_get_current_task();
}

static __always_inline struct owner current_owner(void) {
  const struct task_struct* task = current_task();
  return owner_of(BPF_CORE_READ(task, sched_task_group));
}

// Whether the nearest memory limit that the present task has met lies above its pod. One that has
// met none is reclaiming on purpose, by a write to a cgroup's memory.reclaim.
static __always_inline int at_shared_limit(int pod_level) {
  const struct task_struct* task = current_task();
  const struct css_set* set = BPF_CORE_READ(task, cgroups);
  const __u64 controller = bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id);
  const char* states = (const char*)set + bpf_core_field_offset(set->subsys);
  const struct mem_cgroup* group = 0;
  bpf_probe_read_kernel(&group, sizeof group, states + controller * sizeof group);

  for (int depth = 0; depth <= 2 * deepest_nesting && group; ++depth) {
    const __u64 wanted = (__u64)BPF_CORE_READ(group, memory.usage.counter) + largest_charge;
    if (wanted >= BPF_CORE_READ(group, memory.max) || wanted >= BPF_CORE_READ(group, memory.high)) {
      return BPF_CORE_READ(group, css.cgroup, level) < pod_level;
    }
    group = (const struct mem_cgroup*)BPF_CORE_READ(group, css.parent);
  }
  return 0;
}

// qrmd's own pod may be just below a limit when it takes memory back from another.
static __always_inline int is_our_chore(void) {
  char name[sizeof CHORES_THREAD];
  bpf_get_current_comm(name, sizeof name);
  for (unsigned at = 0; at < sizeof name; ++at) {
    if (name[at] != CHORES_THREAD[at]) return 0;
  }
  return 1;
}

static __always_inline int begin_reclaim(int for_a_limit) {
  const struct owner owner = current_owner();
  if (owner.role != role_protected || is_our_chore()) return 0;
  if (for_a_limit && !at_shared_limit(owner.level)) return 0;
  const __u64 thread = bpf_get_current_pid_tgid();
  const __u64 now = bpf_ktime_get_ns();
  bpf_map_update_elem(&reclaim_starts, &thread, &now, BPF_ANY);
  return 0;
}

static __always_inline int end_reclaim(void) {
  const __u64 thread = bpf_get_current_pid_tgid();
  const __u64* start = bpf_map_lookup_elem(&reclaim_starts, &thread);
  if (!start) return 0;
  struct alarm alarm = {.victim = current_owner().pod,
                        .stalled = bpf_ktime_get_ns() - *start,
                        .cpu = bpf_get_smp_processor_id(),
                        .kind = alarm_reclaim};
  bpf_map_delete_elem(&reclaim_starts, &thread);
  struct tally* tally = tally_of(alarm.victim);
  if (tally) lose(&tally->in_reclaim, &alarm, reclaim_threshold);
  return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int on_node_full(void) { return begin_reclaim(0); }

SEC("tp_btf/mm_vmscan_direct_reclaim_end")
int on_node_freed(void) { return end_reclaim(); }

// The kubelet limits all pods together, so they often meet that limit before a node is full.
SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int on_limit_met(void) { return begin_reclaim(1); }

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int on_limit_freed(void) { return end_reclaim(); }
