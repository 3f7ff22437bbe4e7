/* The lab has only cgroup v2, so v1 and a container's view are built here. */
#include "host/system/cpu_cgroups.h"

#include "host/base/scoped.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static int enter_directory(void **state)
{
	*state = g_dir_make_tmp(NULL, NULL);
	return chdir(*state);
}

static int remove_directory(void **state)
{
	g_autofree char *path = *state;

	return chdir("/") || nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *path, const char *text)
{
	g_autofree char *directory = g_path_get_dirname(path);

	assert_int_equal(g_mkdir_with_parents(directory, 0700), 0);
	assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

TEST(version_1_has_the_quota_where_both_versions_are_mounted)
{
	SCOPED(cpu_hierarchy_deinit) struct cpu_hierarchy hierarchy;
	struct cpu_throttling counters;

	put("mounts", "cgroup2 unified cgroup2 rw 0 0\ncgroup cpuset cgroup rw,cpuset 0 0\n"
		      "cgroup cpu cgroup rw,cpu,cpuacct 0 0\n");
	put("cpu/release_agent", "");
	put("cpu/cpu.cfs_quota_us", "-1\n");
	put("cpu/web/cpu.cfs_quota_us", "25000\n");
	put("cpu/web/cpu.cfs_period_us", "100000\n");
	put("cpu/web/cpu.stat", "nr_periods 9\nnr_throttled 3\nthrottled_time 1234\n");
	cpu_hierarchy_init(&hierarchy, "mounts");
	g_autofree char *cgroup =
		cpu_cgroup_find(&hierarchy, "5:cpuset:/other\n4:cpu,cpuacct:/web\n0::/other\n");

	assert_true(hierarchy.is_whole);
	assert_string_equal(cgroup, "/web");
	assert_int_equal(cpu_cgroup_quota(&hierarchy, "/").quota_ns, 0);
	assert_int_equal(cpu_cgroup_quota(&hierarchy, cgroup).quota_ns, 25000000);
	assert_int_equal(cpu_cgroup_quota(&hierarchy, cgroup).period_ns, 100000000);
	assert_true(cpu_cgroup_throttling(&hierarchy, cgroup, &counters));
	assert_int_equal(counters.nr_throttled, 3);
	assert_int_equal(counters.throttled_ns, 1234);
}

TEST(a_container_sees_neither_the_cgroups_above_it_nor_those_beside_it)
{
	SCOPED(cpu_hierarchy_deinit) struct cpu_hierarchy hierarchy;

	put("mounts", "cgroup2 own cgroup2 rw 0 0\n");
	put("own/cgroup.type", "domain\n");
	put("own/cpu.max", "max 100000\n");
	put("beside/cpu.max", "25000 100000\n");
	cpu_hierarchy_init(&hierarchy, "mounts");

	assert_false(hierarchy.is_whole);
	assert_int_equal(cpu_cgroup_quota(&hierarchy, "/").quota_ns, 0);
	assert_null(cpu_cgroup_find(&hierarchy, "0::/../beside\n"));
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, enter_directory, remove_directory)

RUN_TESTS(IN_DIRECTORY(version_1_has_the_quota_where_both_versions_are_mounted),
	  IN_DIRECTORY(a_container_sees_neither_the_cgroups_above_it_nor_those_beside_it))
