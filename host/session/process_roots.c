#include "host/session/process_roots.h"

static bool find(void *roots, const struct process *process, struct process_files *ret)
{
	struct process_root root;

	if (!process_roots_find(roots, process->pid, process->comm, process->mount_namespace, &root))
		return false;
	*ret = (struct process_files){ root.files, root.inner_pid, root.owner };
	return true;
}

static int open_mapped(void *roots, int32_t pid, const char *path)
{
	return process_roots_open_mapped(roots, pid, path);
}

struct process_finder process_roots_finder(struct process_roots *roots)
{
	return (struct process_finder){ find, roots, open_mapped };
}

static void on_process(void *roots, int32_t pid)
{
	process_roots_add(roots, pid);
}

struct process_hook process_roots_hook(struct process_roots *roots)
{
	return (struct process_hook){ on_process, roots };
}
