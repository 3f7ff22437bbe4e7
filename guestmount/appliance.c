#include "guestmount/appliance.h"

#include "guestmount/disks.h"
#include "host/base/io.h"
#include "host/base/library.h"

#include <errno.h>
#include <guestfs.h>
#include <string.h>

enum {
	MAX_FILE_SIZE = 2000 << 20
};

struct appliance {
	void *library;
	guestfs_h *handle;
};

#define GUESTFS(function, ...) \
	LIBRARY_CALL(appliance->library, guestfs_##function)(appliance->handle, ##__VA_ARGS__)

static struct error *last_error(const struct appliance *appliance, const char *what)
{
	const char *message = GUESTFS(last_error);
	return error_new("%s: %.*s", what, message ? (int)strcspn(message, "\n") : 0, message);
}

/* @mounts alternates mount points and devices. Parents have shorter names.
 * Any may be on a disk that we lack. */
static void mount_others(struct appliance *appliance, char **mounts)
{
	size_t longest = 0;

	for (char **mount = mounts; *mount; mount += 2)
		longest = MAX(longest, strlen(*mount));
	for (size_t length = strlen("/") + 1; length <= MIN(longest, PATH_MAX); length++) {
		for (char **mount = mounts; *mount; mount += 2) {
			if (strlen(*mount) == length)
				GUESTFS(mount_ro, mount[1], mount[0]);
		}
	}
}

static struct error *mount_system(struct appliance *appliance)
{
	g_auto(GStrv) roots = GUESTFS(inspect_os);

	if (!roots)
		return last_error(appliance, "cannot inspect its disks");
	if (!roots[0])
		return error_new("its disks hold no system that libguestfs can read; they may be encrypted");
	if (GUESTFS(mount_ro, roots[0], "/"))
		return last_error(appliance, "cannot mount its root");
	g_auto(GStrv) mounts = GUESTFS(inspect_get_mountpoints, roots[0]);
	if (mounts)
		mount_others(appliance, mounts);
	return NULL;
}

struct error *appliance_load_library(void **ret)
{
	return library_load("libguestfs.so.0", "libguestfs0", ret);
}

struct error *appliance_create(const GPtrArray *disks, struct appliance **ret)
{
	SCOPED(appliance_release) struct appliance *appliance = g_new0(struct appliance, 1);

	TRY(appliance_load_library(&appliance->library));
	appliance->handle = LIBRARY_CALL(appliance->library, guestfs_create)();
	if (!appliance->handle)
		return error_from_errno(errno, "cannot start libguestfs");
	GUESTFS(set_error_handler, NULL, NULL);
	GUESTFS(set_backend, "direct"); /* libvirt's would relabel the guest's disks. */
	for (size_t i = 0; i < disks->len; i++) {
		const struct disk *disk = disks->pdata[i];
		if (GUESTFS(add_drive_opts, disk->path, GUESTFS_ADD_DRIVE_OPTS_READONLY, 1,
			    GUESTFS_ADD_DRIVE_OPTS_FORMAT, disk->format, -1))
			return last_error(appliance, "cannot open its disk");
	}
	if (GUESTFS(launch))
		return last_error(appliance, "libguestfs did not start (libguestfs-test-tool shows why)");
	TRY(mount_system(appliance));
	*ret = TAKE(appliance);
	return NULL;
}

void appliance_destroy(struct appliance *appliance)
{
	if (appliance->handle)
		GUESTFS(close);
	g_free(appliance);
}

struct error *appliance_download(struct appliance *appliance, const char *path, int fd)
{
	g_autofree char *target = g_strdup_printf("/dev/fd/%d", fd);
	int is_file = GUESTFS(is_file_opts, path, GUESTFS_IS_FILE_OPTS_FOLLOWSYMLINKS, 1, -1);

	if (is_file <= 0)
		return is_file ? last_error(appliance, path) : error_from_errno(ENOENT, "%s", path);
	int64_t size = GUESTFS(filesize, path);
	if (size > MAX_FILE_SIZE || (size > 0 && (uint64_t)size > io_room(fd)))
		return error_new("%s is larger than the limit of %d MiB, or than the room for the cache",
				 path, MAX_FILE_SIZE >> 20);
	return size < 0 || GUESTFS(download_offset, path, target, 0, size) ? last_error(appliance, path)
									   : NULL;
}

struct error *appliance_list(struct appliance *appliance, const char *path, GString *names)
{
	int is_directory = GUESTFS(is_dir, path);
	g_auto(GStrv) entries = is_directory > 0 ? GUESTFS(ls, path) : NULL;

	if (!entries)
		return is_directory ? last_error(appliance, path) : error_from_errno(ENOENT, "%s", path);
	for (char **entry = entries; *entry; entry++)
		g_string_append_len(names, *entry, (gssize)strlen(*entry) + 1);
	return NULL;
}
