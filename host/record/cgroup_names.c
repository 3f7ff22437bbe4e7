#include "host/record/cgroup_names.h"

#include "host/perfdata/record_encode.h"

#include <fts.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

struct cgroup_names {
	const struct event *event;
	GHashTable *paths, *used; /* By id. */
	GArray *due; /* uint64_t */
};

/* perf events belong to the unified hierarchy, unless an old-style one has claimed them. */
static char *find_hierarchy(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL, room[4096];
	struct mntent entry;

	while (mounts && getmntent_r(mounts, &entry, room, sizeof(room))) {
		bool claims = g_str_equal(entry.mnt_type, "cgroup") && hasmntopt(&entry, "perf_event");
		if (claims || (!found && g_str_equal(entry.mnt_type, "cgroup2"))) {
			g_free(found);
			found = g_strdup(entry.mnt_dir);
		}
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

/* A cgroup's id is the inode of its directory. */
static void read_hierarchy(struct cgroup_names *names)
{
	g_autofree char *hierarchy = find_hierarchy();
	FTS *walk = hierarchy ? fts_open((char *[]){ hierarchy, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV,
					 NULL)
			      : NULL;

	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D)
			cgroup_names_add(names, &(struct cgroup_record){
							entry->fts_statp->st_ino,
							entry->fts_level ? entry->fts_path + strlen(hierarchy)
									 : "/" });
	}
	fts_close(walk);
}

struct cgroup_names *cgroup_names_create(const struct event *event)
{
	struct cgroup_names *names = g_new(struct cgroup_names, 1);

	*names = (struct cgroup_names){ event, g_hash_table_new_full(NULL, NULL, NULL, g_free),
					g_hash_table_new(NULL, NULL),
					g_array_new(FALSE, FALSE, sizeof(uint64_t)) };
	read_hierarchy(names);
	return names;
}

void cgroup_names_destroy(struct cgroup_names *names)
{
	g_hash_table_unref(names->paths);
	g_hash_table_unref(names->used);
	g_array_unref(names->due);
	g_free(names);
}

void cgroup_names_add(struct cgroup_names *names, const struct cgroup_record *cgroup)
{
	g_hash_table_insert(names->paths, GSIZE_TO_POINTER(cgroup->id), g_strdup(cgroup->path));
}

void cgroup_names_use(struct cgroup_names *names, uint64_t id)
{
	if (g_hash_table_add(names->used, GSIZE_TO_POINTER(id)))
		g_array_append_val(names->due, id);
}

/* The kernel tells of a new cgroup only if a recorded thread makes it, and only once sampling has begun. */
void cgroup_names_end_drain(struct cgroup_names *names, GByteArray *out)
{
	bool is_fresh = false;

	for (size_t i = 0; i < names->due->len; i++) {
		struct record record = { .type = PERF_RECORD_CGROUP, .event = names->event };
		uint64_t id = g_array_index(names->due, uint64_t, i);
		if (!is_fresh && !g_hash_table_contains(names->paths, GSIZE_TO_POINTER(id))) {
			read_hierarchy(names);
			is_fresh = true;
		}
		record.cgroup =
			(struct cgroup_record){ id, g_hash_table_lookup(names->paths, GSIZE_TO_POINTER(id)) };
		if (record.cgroup.path)
			record_encode(&record, out);
	}
	g_array_set_size(names->due, 0);
}
