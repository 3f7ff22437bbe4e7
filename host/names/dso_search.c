#include "host/names/dso_search.h"

#include "host/names/android.h"
#include "host/symbols/kernel/kernel_files.h"
#include "host/symbols/vdso.h"

#include <errno.h>
#include <sys/stat.h>

#define JIT_PATH "/tmp/perf-%d.map"

enum {
	MOST_PROCESSES_ASKED = 32
};

static const char deleted_ending[] = " (deleted)";

struct search {
	const struct dso *dso;
	const struct machines *machines;
	const struct symbol_sources *sources;
	const char *path;
	struct build_id id;
	bool vouched_for; /* The user has said where the file is. */
};

static bool was_recorded_here(const struct metadata *metadata)
{
	return !g_strcmp0(metadata->hostname, g_get_host_name());
}

static bool has_inode(const struct file_source *root, const char *path, uint64_t inode)
{
	SCOPED(fd_release) int fd = -1;
	struct stat status;

	return root && !error_discard(root->methods->open(root, path, &fd)) && !fstat(fd, &status) &&
	       status.st_ino == inode;
}

/*
 * With no build id to go by, the inode decides on the host that recorded. On any other, all that can be
 * checked is that the file's code lies where the recorded map had it.
 */
static bool is_plausible(const struct search *search, const struct search_path *search_path,
			 const struct binary *binary)
{
	const struct metadata *metadata = search->machines->metadata;
	const struct dso *dso = search->dso;

	if (was_recorded_here(metadata) && dso->inode)
		return has_inode(search_path->root, dso->path, dso->inode);
	return !metadata->hostname || was_recorded_here(metadata) ||
	       elf_file_fits_map(binary->file, dso->code_off, dso->code_size);
}

/* A file that is not the recorded one fails with ESTALE. */
static struct error *open_in(const struct search *search, const struct search_path *search_path,
			     struct binary **ret)
{
	SCOPED(binary_release) struct binary *binary = NULL;

	TRY(preloads_open_binary(search->sources->preloads, search_path, search->path, &search->id, &binary));
	if (!search->id.size && !search->vouched_for && !is_plausible(search, search_path, binary))
		return error_from_errno(ESTALE, "%s", search->path);
	*ret = TAKE(binary);
	return NULL;
}

static bool find_process(const struct machines *machines, const struct symbol_sources *sources,
			 const struct process *process, struct process_files *ret)
{
	return process && sources->processes.find && !sources->host_root_is_given &&
	       was_recorded_here(machines->metadata) &&
	       sources->processes.find(sources->processes.context, process, ret);
}

static bool open_as_seen_by(const struct search *search, const struct process *process, struct binary **ret)
{
	struct process_files files;
	struct search_path search_path = search->sources->host;

	if (!find_process(search->machines, search->sources, process, &files) || !files.root)
		return false;
	search_path.root = files.root;
	return !error_discard(open_in(search, &search_path, ret));
}

/* The process that mapped the file may be gone, while its parent or another in its namespace runs on. */
static bool open_in_container(const struct search *search, struct binary **ret)
{
	const GPtrArray *processes = search->machines->host->threads.all_processes;
	const struct process *mapper = search->dso->mapper;
	size_t asked = 0;

	if (!mapper || !machine_is_host(search->dso->machine) || (!search->id.size && !search->dso->inode))
		return false;
	for (const struct process *process = mapper; process && asked++ < MOST_PROCESSES_ASKED;
	     process = process->origin) {
		if (open_as_seen_by(search, process, ret))
			return true;
	}
	for (size_t i = 0, more = 0;
	     mapper->mount_namespace && i < processes->len && more < MOST_PROCESSES_ASKED; i++) {
		const struct process *other = processes->pdata[i];
		if (other->mount_namespace != mapper->mount_namespace || !other->live_threads)
			continue;
		more++;
		if (open_as_seen_by(search, other, ret))
			return true;
	}
	return false;
}

static bool open_as_mapped_by(const struct search *search, const struct process *process, struct binary **ret)
{
	const struct process_finder *finder = &search->sources->processes;
	SCOPED(fd_release) int fd = finder->open_mapped(finder->context, process->pid, search->path);
	SCOPED(elf_file_release) struct elf_file *file = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || error_discard(elf_file_create(fd, &file)) ||
	    !(search->id.size ? build_id_matches(&file->build_id, &search->id)
			      : status.st_ino == search->dso->inode))
		return false;
	*ret = binary_create(TAKE(file), &search->sources->host, search->path);
	return true;
}

/* A host and its guests often run one distribution. */
static bool open_host_s_copy(const struct search *search, struct binary **ret)
{
	struct search_path own_files = { search->sources->host.root,
					 .warnings = search->sources->host.warnings };

	return !machine_is_host(search->dso->machine) && search->id.size &&
	       !error_discard(binary_open(&own_files, search->path, &search->id, ret));
}

/* A file that a package update has replaced lives on in each process that maps it. */
static bool open_replaced(const struct search *search, struct binary **ret)
{
	const struct dso *dso = search->dso;
	size_t asked = 0;

	if (!dso->mapper || !machine_is_host(dso->machine) || !search->sources->processes.open_mapped ||
	    search->sources->host_root_is_given || !was_recorded_here(search->machines->metadata))
		return false;
	if (open_as_mapped_by(search, dso->mapper, ret))
		return true;
	for (const GSList *item = dso->earlier_mappers; item && asked < MOST_PROCESSES_ASKED;
	     item = item->next) {
		const struct process *process = item->data;
		asked += process->live_threads > 0;
		if (open_as_mapped_by(search, process, ret))
			return true;
	}
	return false;
}

/* Whatever a process's namespace, its vdso is that of its machine's kernel. */
static struct error *open_vdso(const struct search *search, const struct search_path *search_path,
			       struct binary **ret)
{
	const struct machine *machine = search->dso->machine;
	struct build_id kernel_id = kernel_build_id(machine->kernel);
	bool is_32_bit = search->dso->kind == DSO_VDSO32;
	struct elf_file *file;

	if (machine_is_host(machine) &&
	    kernel_files_is_running(search_path->root, search->machines->metadata->os_release, &kernel_id) &&
	    !error_discard(vdso_open_running(is_32_bit, &file))) {
		*ret = binary_create(file, search_path, NULL);
		return NULL;
	}
	struct build_id id = is_32_bit
				     ? metadata_build_id(search->machines->metadata, machine->pid, "[vdso32]")
				     : search->id;
	if (error_discard(
		    binary_open(&(struct search_path){ NULL, search_path->cache, search_path->may_download },
				"[vdso]", &id, ret)))
		return error_new(
			"[vdso] belongs to the recorded kernel. Run the report on a host with that kernel");
	return NULL;
}

static struct error *explain(const struct search *search, struct error *failure)
{
	SCOPED(error_release) struct error *err = failure;
	const char *path = search->dso->path;
	const char *remedy = machine_is_host(search->dso->machine)
				     ? "Put a copy of the recorded file under a directory, at the same path, "
				       "and give --symfs"
				     : "Put a copy of it in the guest's --guestmount directory";

	if (g_str_has_suffix(path, deleted_ending))
		return error_new(
			"%.*s was deleted or replaced while it ran, and cannot be read from a process that "
			"still has it. Record as root, or add that build with buildid-cache --add",
			(int)(strlen(path) - strlen(deleted_ending)), path);
	if (error_code(err) == ESTALE && search->id.size)
		return error_new("%s has another build id than the recorded %s. %s", search->path,
				 build_id_format(&search->id).hex, remedy);
	if (error_code(err) == ESTALE)
		return error_new("%s is not the file that was recorded. %s", search->path, remedy);
	return error_code(err) == ENOENT ? error_new("%s is missing. %s", search->path, remedy) : TAKE(err);
}

struct error *dso_search_binary(const struct dso *dso, const struct machines *machines,
				const struct symbol_sources *sources, const struct search_path *search_path,
				struct binary **ret)
{
	g_autofree char *path = android_local_path(&sources->android, dso->path);
	struct search search = { dso, machines, sources, .id = dso_build_id(dso, machines->metadata),
				 .vouched_for = path || dso->is_given || !machine_is_host(dso->machine) ||
						sources->host_root_is_given };

	if (dso_is_vdso(dso))
		return open_vdso(&search, search_path, ret);
	if (!search.id.size && search_path->root && search_path->root->is_slow)
		return error_new(
			"%s has no build id, so the copy on the guest's disk cannot be checked. Put the "
			"file that ran in the guest's --guestmount directory",
			dso->path);
	/* A file that took a deleted one's place is usable if it is the same build. */
	bool replaceable = search.id.size && g_str_has_suffix(dso->path, deleted_ending);
	if (!path)
		path = g_strndup(dso->path, strlen(dso->path) - (replaceable ? strlen(deleted_ending) : 0));
	search.path = path;
	SCOPED(error_release) struct error *err = open_in(&search, search_path, ret);
	return !err || open_in_container(&search, ret) || open_replaced(&search, ret) ||
			       open_host_s_copy(&search, ret)
		       ? NULL
		       : explain(&search, TAKE(err));
}

char *dso_jit_path(const struct dso *dso)
{
	return g_strdup_printf(JIT_PATH, (int32_t)dso->generation);
}

/* Anyone may write to /tmp, so where the process's @owner is known the file must be theirs or root's. */
static struct error *read_jit_map(const struct file_source *root, const char *path, const uid_t *owner,
				  struct jit_map *ret)
{
	SCOPED(fd_release) int fd = -1;
	SCOPED(error_release) struct error *err = root->methods->open(root, path, &fd);
	struct stat status;

	if (err && error_code(err) == ENOENT)
		return error_new("there is no %s%s for a JIT's code. Have the runtime write one, as node "
				 "--perf-basic-prof does",
				 root->label, path);
	if (err)
		return TAKE(err);
	if (owner && !fstat(fd, &status) && status.st_uid && status.st_uid != *owner)
		return error_new("%s%s belongs to another user than its process, so it is not trusted",
				 root->label, path);
	return error_wrap((g_str_has_suffix(path, ".dump") ? jit_map_read_dump : jit_map_read)(fd, ret),
			  "%s%s", root->label, path);
}

/* A runtime maps its jitdump file, so that recordings tell where that is. Returns its path, or NULL. */
static const char *find_jit_dump(const struct dso *jit, const struct dsos *dsos)
{
	for (uint32_t id = 0; jit->mapper && id < dsos->all->len; id++) {
		const struct dso *dso = dsos_at(dsos, id);
		if (dso->kind == DSO_FILE && dso->mapper == jit->mapper &&
		    jit_dump_has_name(strrchr(dso->path, '/') + 1))
			return dso->path;
	}
	return NULL;
}

static struct error *read_jit_files(const struct file_source *root, const char *map_path,
				    const char *dump_path, const uid_t *owner, struct jit_map *ret)
{
	SCOPED(error_release) struct error *err = read_jit_map(root, map_path, owner, ret);

	return err && dump_path ? read_jit_map(root, dump_path, owner, ret) : TAKE(err);
}

struct error *dso_search_jit_map(const struct dso *dso, const struct machines *machines,
				 const struct symbol_sources *sources, struct jit_map *ret)
{
	g_autofree char *path = dso_jit_path(dso);
	struct process_files files;

	/* A guest's disk may still hold the map of an earlier boot's process. */
	if (!machine_is_host(dso->machine)) {
		SCOPED(file_source_release) struct file_source *root = NULL;
		TRY(sources_enter_guest(sources, dso->machine->pid, dso->machine->vm_name, &root));
		return root ? read_jit_map(root, path, NULL, ret)
			    : error_new("a JIT's code that no perf map or jitdump file in the guest's memory "
					"listed at "
					"the time. Run Node with --perf-basic-prof, or for Java run jcmd PID "
					"Compiler.perfmap before you record");
	}
	const char *dump_path = find_jit_dump(dso, &machines->dsos);
	if (find_process(machines, sources, dso->mapper, &files)) {
		g_autofree char *inner_path = g_strdup_printf(JIT_PATH, files.inner_pid);
		return read_jit_files(files.root ? files.root : sources->host.root, inner_path, dump_path,
				      &files.owner, ret);
	}
	if (machines->metadata->hostname && !was_recorded_here(machines->metadata) &&
	    !sources->host_root_is_given)
		return error_new(
			"a JIT's code on another host. Put its %s under a directory, and give --symfs", path);
	return read_jit_files(sources->host.root, path, dump_path, NULL, ret);
}
