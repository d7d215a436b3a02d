#pragma once

// The fields of the kernel's structures that the programs read. libbpf finds their true offsets in
// the running kernel's BTF, so their order here means nothing.

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
  __u64 id;
};

struct cgroup {
  struct kernfs_node* kn;
  int level;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
  __u64 serial_nr;
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
};

struct cfs_bandwidth {
  __u64 throttled_time;
};

struct task_group {
  struct cgroup_subsys_state css;
  struct task_group* parent;
  struct cfs_bandwidth cfs_bandwidth;
};

struct list_head {
  struct list_head* next;
};

struct rq {
  __u64 clock;
  struct list_head cfs_tasks;
};

struct cfs_rq {
  struct rq* rq;
  int throttle_count;
};

struct sched_entity {
  struct cfs_rq* cfs_rq;
  struct list_head group_node;
};

struct sched_info {
  unsigned long long last_queued;
};

struct cpumask;

struct task_struct {
  struct sched_entity se;
  struct sched_info sched_info;
  struct task_group* sched_task_group;
  struct css_set* cgroups;
  const struct cpumask* cpus_ptr;
};

typedef struct {
  long long counter;
} atomic64_t;

struct page_counter {
  atomic64_t usage;
  unsigned long high;
  unsigned long max;
};

struct mem_cgroup {
  struct cgroup_subsys_state css;
  struct page_counter memory;
};

#pragma clang attribute pop

enum cgroup_subsys_id { memory_cgrp_id };
