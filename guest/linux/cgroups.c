#include "guest/linux/cgroups.h"

enum {
	MOST_HIERARCHIES = 32,
	DEEPEST_CGROUP = 64,
	LONGEST_NAME = 255,
};

/* A name can end just before memory that is not there. */
static bool prepend_name(struct linux_reader *reader, uint64_t gva, GString *path)
{
	char name[LONGEST_NAME + 3] = "/";
	size_t in_page = MIN(GUEST_PAGE - gva % GUEST_PAGE, LONGEST_NAME + 1);

	if (!linux_reader_read(reader, gva, name + 1, in_page) ||
	    (strlen(name + 1) == in_page && in_page <= LONGEST_NAME &&
	     !linux_reader_read(reader, gva + in_page, name + 1 + in_page, LONGEST_NAME + 1 - in_page)))
		return false;
	g_string_prepend(path, name);
	return name[1] && strlen(name + 1) <= LONGEST_NAME && !strchr(name + 1, '/');
}

/* Each directory points to its cgroup, and that to the directory. */
static char *read_path(struct linux_reader *reader, uint64_t cgroup)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t node = linux_reader_word(reader, cgroup + reader->info->task.cgroup_kn);
	g_autoptr(GString) path = g_string_new(NULL);

	for (int depth = 0; node && depth < DEEPEST_CGROUP && path->len < PATH_MAX; depth++) {
		uint64_t parent = linux_reader_word(reader, node + at->kn_parent),
			 owner = linux_reader_word(reader, node + at->kn_priv);
		if ((!depth && owner != cgroup) ||
		    linux_reader_word(reader, owner + reader->info->task.cgroup_kn) != node)
			return NULL;
		if (!parent)
			return g_strdup(depth ? path->str : "/");
		if (!prepend_name(reader, linux_reader_word(reader, node + at->kn_name), path))
			return NULL;
		node = parent;
	}
	return NULL;
}

static char *read_paths(struct linux_reader *reader, uint64_t set_gva)
{
	const struct process_offsets *at = &reader->info->process;
	uint64_t head = set_gva + at->cgrp_links, link = linux_reader_word(reader, head);
	g_autofree char *path =
		read_path(reader, linux_reader_word(reader, set_gva + reader->info->task.dfl_cgrp));

	if (g_strcmp0(path, "/"))
		return TAKE(path);
	for (int i = 0; link != head; i++, link = linux_reader_word(reader, link)) {
		g_autofree char *other =
			i < MOST_HIERARCHIES
				? read_path(reader,
					    linux_reader_word(reader, link - at->cgrp_link + at->link_cgrp))
				: NULL;
		if (!other)
			return NULL;
		if (strlen(other) > strlen(path)) {
			g_free(path);
			path = TAKE(other);
		}
	}
	return TAKE(path);
}

/* No two cgroups have had the same id. */
char *cgroups_read_path(struct linux_reader *reader, const struct capture_task *task)
{
	const struct task_offsets *at = &reader->info->task;

	guest_ram_keep_pages(reader->ram, true);
	g_autofree char *path = task->cgroups ? read_paths(reader, task->cgroups) : NULL;
	guest_ram_keep_pages(reader->ram, false);
	if (!path)
		return NULL;
	uint64_t cgroup = linux_reader_word(reader, task->cgroups + at->dfl_cgrp);
	uint64_t id =
		linux_reader_word(reader, linux_reader_word(reader, cgroup + at->cgroup_kn) + at->kn_id);
	return id == task->cgroup_id ? TAKE(path) : NULL;
}
