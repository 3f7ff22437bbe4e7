#include "host/system/process_roots.h"

#include "host/base/directory_source.h"
#include "host/base/text.h"
#include "host/system/hypervisors.h"
#include "host/system/mapped_files.h"
#include "host/system/procfs.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
	MOST_ROOTS = 256
};

struct held_root {
	struct file_source *source;
	int namespace_fd;
};

struct process_roots {
	GMutex lock;
	char *own_view;
	GHashTable *by_view; /* struct held_root */
	GHashTable *added; /* struct process_root, by pid. */
	struct mapped_files *mapped;
};

static char *read_link(const char *process, const char *name)
{
	g_autofree char *path = g_build_filename(process, name, NULL);

	return g_file_read_link(path, NULL);
}

/* A key for what the process sees: its mount namespace and its root, or NULL. Reading these links touches no
 * file system that could hang. */
static char *view_of(const char *process)
{
	g_autofree char *namespace = read_link(process, "ns/mnt"), *root = read_link(process, "root");

	return namespace && root ? g_strconcat(namespace, root, NULL) : NULL;
}

static void held_root_destroy(void *pointer)
{
	struct held_root *root = pointer;

	file_source_destroy(root->source);
	fd_release(&root->namespace_fd);
	g_free(root);
}

struct process_roots *process_roots_create(void)
{
	struct process_roots *roots = g_new(struct process_roots, 1);

	g_mutex_init(&roots->lock);
	roots->own_view = view_of("/proc/self");
	roots->by_view = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, held_root_destroy);
	roots->added = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	roots->mapped = mapped_files_create();
	return roots;
}

void process_roots_destroy(struct process_roots *roots)
{
	if (!roots)
		return;
	mapped_files_destroy(roots->mapped);
	g_hash_table_unref(roots->added);
	g_hash_table_unref(roots->by_view);
	g_free(roots->own_view);
	g_mutex_clear(&roots->lock);
	g_free(roots);
}

static const struct file_source *hold(struct process_roots *roots, const char *process, const char *view)
{
	g_autofree char *root_path = g_build_filename(process, "root", NULL),
			*namespace_path = g_build_filename(process, "ns/mnt", NULL);
	const struct held_root *known = g_hash_table_lookup(roots->by_view, view);
	struct held_root root;

	if (known)
		return known->source;
	if (g_hash_table_size(roots->by_view) == MOST_ROOTS ||
	    error_discard(directory_source_create(root_path, &root.source)))
		return NULL;
	root.namespace_fd = open(namespace_path, O_RDONLY | O_CLOEXEC);
	g_hash_table_insert(roots->by_view, g_strdup(view), g_memdup2(&root, sizeof(root)));
	return root.source;
}

/* @namespace is the inode that the process's mount namespace must have, or 0. */
static bool inspect(struct process_roots *roots, int32_t pid, uint64_t namespace, struct process_root *ret)
{
	g_autofree char *process = g_strdup_printf("/proc/%d", pid), *view = view_of(process);
	g_autofree char *expected = g_strdup_printf("mnt:[%" G_GUINT64_FORMAT "]", namespace);
	int32_t inner_pid = procfs_status_number(pid, "NSpid"), owner = procfs_status_number(pid, "Uid");
	bool is_contained = g_strcmp0(view, roots->own_view);

	if (!view || inner_pid < 0 || (namespace && !g_str_has_prefix(view, expected)))
		return false;
	*ret = (struct process_root){ is_contained ? hold(roots, process, view) : NULL, inner_pid,
				      (uid_t)owner };
	return ret->files || !is_contained;
}

bool process_roots_find(struct process_roots *roots, int32_t pid, const char *comm, uint64_t mount_namespace,
			struct process_root *ret)
{
	LOCK_SCOPE(&roots->lock);
	const struct process_root *added = g_hash_table_lookup(roots->added, GINT_TO_POINTER(pid));

	if (added) {
		*ret = *added;
		return true;
	}
	g_autofree char *running = procfs_comm(pid), *shown = running ? text_printable(running) : NULL;
	return shown && (!comm || g_str_equal(shown, comm)) && inspect(roots, pid, mount_namespace, ret);
}

/* A hypervisor's mounts are not held: they may be its VM's storage. */
void process_roots_add(struct process_roots *roots, int32_t pid)
{
	g_autofree char *process = g_strdup_printf("/proc/%d", pid), *view = view_of(process);
	bool is_contained =
		view && (g_strcmp0(view, roots->own_view) || procfs_status_number(pid, "NSpid") != pid);
	struct process_root files;
	LOCK_SCOPE(&roots->lock);

	mapped_files_hold_deleted(roots->mapped, pid);
	if (is_contained && !hypervisor_has_vm(pid, HYPERVISOR_EARLY_FDS) && inspect(roots, pid, 0, &files))
		g_hash_table_insert(roots->added, GINT_TO_POINTER(pid), g_memdup2(&files, sizeof(files)));
	else if (view)
		g_hash_table_remove(roots->added, GINT_TO_POINTER(pid));
}

int process_roots_open_mapped(struct process_roots *roots, int32_t pid, const char *path)
{
	LOCK_SCOPE(&roots->lock);

	return mapped_files_open(roots->mapped, pid, path);
}
