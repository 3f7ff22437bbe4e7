#include "host/session/process_roots.h"

#include "guestmount/directory.h"
#include "host/base/text.h"
#include "host/system/hypervisors.h"
#include "host/system/mapped_files.h"
#include "host/system/procfs.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
	MOST_ROOTS = 256,
	PROBED_FDS = 128,
};

struct held_root {
	struct file_source *source;
	int namespace_fd;
};

struct process_roots {
	GMutex lock;
	char *own_view;
	GHashTable *by_view; /* struct held_root */
	GHashTable *met; /* struct process_files, by pid. */
	struct mapped_files *mapped;
};

static char *read_link(const char *process, const char *name)
{
	g_autofree char *path = g_build_filename(process, name, NULL);

	return g_file_read_link(path, NULL);
}

/* Its namespace and its root in that, or NULL. Reading the links touches no file system that could hang. */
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
	roots->met = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	roots->mapped = mapped_files_create();
	return roots;
}

void process_roots_destroy(struct process_roots *roots)
{
	if (!roots)
		return;
	mapped_files_destroy(roots->mapped);
	g_hash_table_unref(roots->met);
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

/* @namespace is the inode that it must have, or 0. */
static bool look_at(struct process_roots *roots, int32_t pid, uint64_t namespace, struct process_files *ret)
{
	g_autofree char *process = g_strdup_printf("/proc/%d", pid), *view = view_of(process);
	g_autofree char *expected = g_strdup_printf("mnt:[%" G_GUINT64_FORMAT "]", namespace);
	int32_t inner_pid = procfs_status_number(pid, "NSpid"), owner = procfs_status_number(pid, "Uid");
	bool is_apart = g_strcmp0(view, roots->own_view);

	if (!view || inner_pid < 0 || (namespace && !g_str_has_prefix(view, expected)))
		return false;
	*ret = (struct process_files){ is_apart ? hold(roots, process, view) : NULL, inner_pid,
				       (uid_t)owner };
	return ret->root || !is_apart;
}

/* A pid is used again, so a running process must at least have the name that was recorded. */
static bool find(void *context, const struct process *process, struct process_files *ret)
{
	struct process_roots *roots = context;
	LOCK_SCOPE(&roots->lock);
	const struct process_files *met = g_hash_table_lookup(roots->met, GINT_TO_POINTER(process->pid));

	if (met) {
		*ret = *met;
		return true;
	}
	g_autofree char *comm = procfs_comm(process->pid), *shown = comm ? text_printable(comm) : NULL;
	return shown && (!process->comm || g_str_equal(shown, process->comm)) &&
	       look_at(roots, process->pid, process->mount_namespace, ret);
}

/* A VM's mounts are let go with it: they may be its storage. */
static void on_process(void *context, int32_t pid)
{
	struct process_roots *roots = context;
	g_autofree char *process = g_strdup_printf("/proc/%d", pid), *view = view_of(process);
	bool is_apart =
		view && (g_strcmp0(view, roots->own_view) || procfs_status_number(pid, "NSpid") != pid);
	struct process_files files;
	LOCK_SCOPE(&roots->lock);

	mapped_files_hold_deleted(roots->mapped, pid);
	if (is_apart && !hypervisor_has_vm(pid, PROBED_FDS) && look_at(roots, pid, 0, &files))
		g_hash_table_insert(roots->met, GINT_TO_POINTER(pid), g_memdup2(&files, sizeof(files)));
	else if (view)
		g_hash_table_remove(roots->met, GINT_TO_POINTER(pid));
}

static int open_mapped(void *context, int32_t pid, const char *path)
{
	struct process_roots *roots = context;
	LOCK_SCOPE(&roots->lock);

	return mapped_files_open(roots->mapped, pid, path);
}

struct process_finder process_roots_finder(struct process_roots *roots)
{
	return (struct process_finder){ find, roots, open_mapped };
}

struct process_hook process_roots_hook(struct process_roots *roots)
{
	return (struct process_hook){ on_process, roots };
}
