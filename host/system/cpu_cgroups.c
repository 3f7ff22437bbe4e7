#include "host/system/cpu_cgroups.h"

#include "host/system/procfs.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>

static bool has_file(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);

	return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* Where both versions are mounted, a controller that version 1 has is missing from version 2. Only the root
 * of version 1 has a release_agent, and only that of version 2 has no type. */
void cpu_hierarchy_init(struct cpu_hierarchy *hierarchy, const char *mounts)
{
	FILE *table = setmntent(mounts, "re");
	char strings[2 * PATH_MAX];
	struct mntent mount;

	*hierarchy = (struct cpu_hierarchy){ 0 };
	while (table && !hierarchy->is_v1 && getmntent_r(table, &mount, strings, sizeof(strings))) {
		bool is_v1 = g_str_equal(mount.mnt_type, "cgroup") && hasmntopt(&mount, "cpu");
		if (!is_v1 && (hierarchy->is_whole || !g_str_equal(mount.mnt_type, "cgroup2")))
			continue;
		g_free(hierarchy->mount);
		*hierarchy = (struct cpu_hierarchy){ g_strdup(mount.mnt_dir), is_v1,
						     is_v1 ? has_file(mount.mnt_dir, "release_agent")
							   : !has_file(mount.mnt_dir, "cgroup.type") };
	}
	if (table)
		endmntent(table);
}

void cpu_hierarchy_deinit(struct cpu_hierarchy *hierarchy)
{
	g_free(hierarchy->mount);
}

/* A line is "NUMBER:CONTROLLER,...:PATH", and that of version 2 comes last and names no controller. */
char *cpu_cgroup_find(const struct cpu_hierarchy *hierarchy, const char *memberships)
{
	g_auto(GStrv) lines = g_strsplit(memberships, "\n", -1);

	for (char **line = lines; hierarchy->mount && *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		if (g_strv_length(fields) < 3)
			continue;
		g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
		bool is_v1 = g_strv_contains((const char *const *)controllers, "cpu");
		if (!is_v1 && *controllers)
			continue;
		bool is_reachable = is_v1 == hierarchy->is_v1 && *fields[2] == '/' &&
				    !g_str_has_prefix(fields[2], "/..") &&
				    has_file(hierarchy->mount, fields[2]);
		return is_reachable ? g_strdup(fields[2]) : NULL;
	}
	return NULL;
}

static char *read_file(const struct cpu_hierarchy *hierarchy, const char *cgroup, const char *name)
{
	return procfs_read(NULL, "%s%s/%s", hierarchy->mount, cgroup, name);
}

/* No limit is "max" or -1, which give 0. */
static uint64_t parse_number(const char *text)
{
	int64_t number = text ? g_ascii_strtoll(text, NULL, 10) : 0;

	return (uint64_t)MAX(number, 0);
}

struct cpu_quota cpu_cgroup_quota(const struct cpu_hierarchy *hierarchy, const char *cgroup)
{
	g_autofree char *quota =
		read_file(hierarchy, cgroup, hierarchy->is_v1 ? "cpu.cfs_quota_us" : "cpu.max");

	if (!parse_number(quota))
		return (struct cpu_quota){ 0 };
	g_autofree char *period = hierarchy->is_v1 ? read_file(hierarchy, cgroup, "cpu.cfs_period_us")
						   : g_strdup(strchr(quota, ' '));
	return (struct cpu_quota){ parse_number(quota) * 1000, parse_number(period) * 1000 };
}

static bool find_counter(const char *text, const char *label, uint64_t *ret)
{
	const char *line = text ? strstr(text, label) : NULL;

	*ret = line ? parse_number(line + strlen(label)) : 0;
	return line;
}

bool cpu_cgroup_throttling(const struct cpu_hierarchy *hierarchy, const char *cgroup,
			   struct cpu_throttling *ret)
{
	g_autofree char *text = read_file(hierarchy, cgroup, "cpu.stat");

	if (!find_counter(text, "\nnr_throttled ", &ret->nr_throttled) ||
	    !find_counter(text, hierarchy->is_v1 ? "\nthrottled_time " : "\nthrottled_usec ",
			  &ret->throttled_ns))
		return false;
	ret->throttled_ns *= hierarchy->is_v1 ? 1 : 1000;
	return true;
}
