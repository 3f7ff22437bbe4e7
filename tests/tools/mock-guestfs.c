/*
 * Stands in for libguestfs.so.0, with no VM. A disk holds a tar archive, which qemu-img reads as QEMU would.
 * Each directory at its top is a device, and those with an etc/fstab of "POINT DEVICE" lines are systems.
 * $LIBGUESTFS_MOCK_LAUNCH is a shell command that runs at the launch.
 */
#include <glib.h>
#include <guestfs.h>
#include <stdlib.h>
#include <sys/stat.h>

G_GNUC_PRINTF(2, 3) static int shell(char **ret_output, const char *format, ...)
{
	va_list arguments;
	int status = -1;

	va_start(arguments, format);
	g_autofree char *command = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_spawn_sync(NULL, (char *[]){ "/bin/sh", "-ec", command, NULL }, NULL, G_SPAWN_DEFAULT, NULL, NULL,
		     ret_output, NULL, &status, NULL);
	return status ? -1 : 0;
}

static char **words_of(const char *command, const char *argument)
{
	g_autofree char *output = NULL;

	shell(&output, "echo $(%s%s)", command, argument);
	return g_strsplit(g_strstrip(output), " ", -1);
}

static char *mounted(const char *path)
{
	return g_strconcat("mnt", path, NULL);
}

guestfs_h *guestfs_create(void)
{
	return g_malloc(1);
}

const char *guestfs_last_error(guestfs_h *g)
{
	return "the mock failed";
}

void guestfs_set_error_handler(guestfs_h *g, guestfs_error_handler_cb cb, void *opaque)
{
}

int guestfs_set_backend(guestfs_h *g, const char *backend)
{
	return 0;
}

int guestfs_config(guestfs_h *g, const char *hvparam, const char *hvvalue)
{
	return 0;
}

int guestfs_disk_create(guestfs_h *g, const char *filename, const char *format, int64_t size, ...)
{
	va_list options;

	va_start(options, size);
	(void)va_arg(options, int);
	const char *backing = va_arg(options, const char *);
	va_end(options);
	return shell(NULL, "qemu-img convert '%s' %s; mkdir -p dev; tar -C dev -xf %s", backing, filename,
		     filename);
}

int guestfs_add_drive_opts(guestfs_h *g, const char *filename, ...)
{
	return 0;
}

int guestfs_launch(guestfs_h *g)
{
	return shell(NULL, "eval \"${LIBGUESTFS_MOCK_LAUNCH:-}\"");
}

char **guestfs_inspect_os(guestfs_h *g)
{
	return words_of("find dev -path '*/etc/fstab' | cut -d/ -f2 | sort", "");
}

char **guestfs_inspect_get_mountpoints(guestfs_h *g, const char *root)
{
	g_autofree char *path = g_strdup_printf("dev/%s/etc/fstab", root);

	return words_of("cat ", path);
}

int guestfs_mount_ro(guestfs_h *g, const char *mountable, const char *mountpoint)
{
	return shell(NULL, "test -d dev/%s; mkdir -p mnt%s; cp -a dev/%s/. mnt%s", mountable, mountpoint,
		     mountable, mountpoint);
}

int guestfs_umount_all(guestfs_h *g)
{
	return shell(NULL, "rm -r mnt");
}

struct guestfs_statns *guestfs_statns(guestfs_h *g, const char *path)
{
	g_autofree char *local = mounted(path);
	struct stat status;

	return stat(local, &status) ? NULL
				    : g_memdup2(&(struct guestfs_statns){ .st_mtime_sec = status.st_mtime },
						sizeof(struct guestfs_statns));
}

int guestfs_is_file_opts(guestfs_h *g, const char *path, ...)
{
	g_autofree char *local = mounted(path);

	return g_file_test(local, G_FILE_TEST_IS_REGULAR);
}

int guestfs_is_dir(guestfs_h *g, const char *path)
{
	g_autofree char *local = mounted(path);

	return g_file_test(local, G_FILE_TEST_IS_DIR);
}

char **guestfs_ls(guestfs_h *g, const char *directory)
{
	return words_of("ls mnt", directory);
}

char *guestfs_pread(guestfs_h *g, const char *path, int count, int64_t offset, size_t *size_r)
{
	g_autofree char *local = mounted(path), *content = NULL;
	gsize size;

	if (!g_file_get_contents(local, &content, &size, NULL))
		return NULL;
	*size_r = MIN((size_t)count, size - (size_t)offset);
	return g_memdup2(content + offset, *size_r + 1);
}
