/* What the cgroup file system, of version 1 or 2, says about CPU quotas. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The hierarchy that has the cpu controller. */
struct cpu_hierarchy {
	char *mount; /* NULL if none is mounted. */
	bool is_v1;
	bool is_whole; /* The mount shows the root cgroup. A container hides those above its own. */
};

struct cpu_quota {
	uint64_t quota_ns, period_ns; /* The quota is 0 for no limit. */
};

/* From cpu.stat. The time is the sum over all CPUs, and grows as each is unthrottled. */
struct cpu_throttling {
	uint64_t nr_throttled, throttled_ns;
};

/* @mounts is a file like /proc/self/mounts. */
void cpu_hierarchy_init(struct cpu_hierarchy *hierarchy, const char *mounts);
void cpu_hierarchy_deinit(struct cpu_hierarchy *hierarchy);

/* The cgroup that the text of a /proc/TID/cgroup names, or NULL if it is out of reach. The caller frees it.
 */
char *cpu_cgroup_find(const struct cpu_hierarchy *hierarchy, const char *memberships);

/* The cgroup's own quota, without regard to its ancestors'. */
struct cpu_quota cpu_cgroup_quota(const struct cpu_hierarchy *hierarchy, const char *cgroup);
bool cpu_cgroup_throttling(const struct cpu_hierarchy *hierarchy, const char *cgroup,
			   struct cpu_throttling *ret);
