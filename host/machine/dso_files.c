#include "host/machine/dso_files.h"

#include "host/symbols/kernel_files.h"
#include "host/symbols/vdso.h"

#include <errno.h>
#include <sys/stat.h>

static const char deleted_ending[] = " (deleted)";

static bool has_inode(const struct file_source *root, const char *path, uint64_t inode)
{
	SCOPED(fd_release) int fd = -1;
	struct stat status;

	return !error_discard(root->methods->open(root, path, &fd)) && !fstat(fd, &status) &&
	       status.st_ino == inode;
}

/*
 * With no build id to go by, the inode decides on the host that recorded. On any other, all that can be
 * checked is that the file's code lies where the recorded map had it.
 */
static bool is_plausible(const struct dso *dso, const struct metadata *metadata,
			 const struct binary_places *places, const struct binary *binary)
{
	bool recorded_here = !g_strcmp0(metadata->hostname, g_get_host_name());

	if (recorded_here && dso->inode)
		return has_inode(places->root, dso->path, dso->inode);
	return !metadata->hostname || recorded_here ||
	       elf_file_fits_map(binary->file, dso->code_off, dso->code_size);
}

static struct error *open_vdso(const struct machines *machines, const struct binary_places *places,
			       const struct build_id *id, struct binary **ret)
{
	struct build_id kernel_id = kernel_build_id(machines->host->kernel);
	struct elf_file *file;

	if (kernel_files_is_running(places->root, machines->metadata->os_release, &kernel_id) &&
	    !error_discard(vdso_open_own(&file))) {
		*ret = binary_create(file, places);
		return NULL;
	}
	if (error_discard(binary_open(&(struct binary_places){ .cache = places->cache }, "[vdso]", id, ret)))
		return error_new(
			"[vdso] belongs to the recorded kernel. Run the report on a host with that kernel");
	return NULL;
}

struct error *dso_file_open(const struct dso *dso, const struct machines *machines,
			    const struct binary_places *places, bool vouched_for, struct binary **ret)
{
	const struct metadata *metadata = machines->metadata;
	struct build_id id = dso_build_id(dso, metadata);
	if (dso->is_vdso)
		return open_vdso(machines, places, &id, ret);

	bool deleted = g_str_has_suffix(dso->path, deleted_ending);
	/* A file that took a deleted one's place is usable if it is the same build. */
	g_autofree char *path =
		g_strndup(dso->path, strlen(dso->path) - (deleted && id.size ? strlen(deleted_ending) : 0));
	const char *remedy = machine_is_host(dso->machine)
				     ? "Put a copy of the recorded file under a directory, at the same "
				       "path, and give --symfs"
				     : "Put a copy of it in the guest's --guestmount directory";
	SCOPED(binary_release) struct binary *binary = NULL;
	SCOPED(error_release) struct error *err = binary_open(places, path, &id, &binary);

	if (err && deleted)
		return error_new(
			"%.*s was deleted or replaced while it ran. Restart the program and record again",
			(int)(strlen(dso->path) - strlen(deleted_ending)), dso->path);
	if (err && error_code(err) == ESTALE)
		return error_new("%s has another build id than the recorded %s. %s", path,
				 build_id_format(&id).hex, remedy);
	if (err && error_code(err) == ENOENT)
		return error_new("%s is missing. %s", path, remedy);
	if (err)
		return TAKE(err);
	if (!id.size && !vouched_for && !is_plausible(dso, metadata, places, binary))
		return error_new("%s is not the file that was recorded. %s", path, remedy);
	*ret = TAKE(binary);
	return NULL;
}
