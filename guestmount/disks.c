#include "guestmount/disks.h"

#include "guestmount/appliance.h"
#include "host/base/io.h"
#include "host/base/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define ABSENT ".absent"

enum {
	MAX_LISTING_SIZE = 64 << 20
};

struct disks {
	struct file_source source;
	GPtrArray *disks;
	const struct warnings *progress;
	char *cache;
	struct appliance *appliance;
	struct error *failure; /* Of the one attempt to start it. */
};

typedef struct error *fetcher(struct appliance *appliance, const char *path, int fd);

struct disk *disk_create(const char *path, const char *format)
{
	struct disk *disk = g_new(struct disk, 1);

	*disk = (struct disk){ g_canonicalize_filename(path, NULL), g_strdup(format) };
	return disk;
}

void disk_destroy(struct disk *disk)
{
	g_free(disk->path);
	g_free(disk->format);
	g_free(disk);
}

struct error *disk_parse(const char *spelling, struct disk **ret)
{
	static const char *const named_formats[] = { "qcow2", "vmdk", "vdi", "vhdx", NULL };
	const char *stated = g_strrstr(spelling, ",format="), *dot = strrchr(spelling, '.');
	g_autofree char *path = g_strndup(spelling, stated ? (size_t)(stated - spelling) : strlen(spelling));
	const char *format = stated					      ? stated + strlen(",format=")
			     : dot && g_strv_contains(named_formats, dot + 1) ? dot + 1
									      : NULL;
	SCOPED(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char magic[4];

	if (fd < 0)
		return error_from_errno(errno, "cannot open %s", path);
	if (!format && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	    !memcmp(magic, "QFI\xfb", sizeof(magic)))
		return error_new("%s looks like qcow2, but a guest can make a raw disk look so: add "
				 ",format=qcow2 or ,format=raw",
				 path);
	*ret = disk_create(path, format ? format : "raw");
	return NULL;
}

static struct error *start_appliance(struct disks *disks)
{
	if (!disks->appliance && !disks->failure) {
		warnings_add(disks->progress, "starting libguestfs to read %s; this can take half a minute",
			     ((struct disk *)disks->disks->pdata[0])->path);
		disks->failure = appliance_create(disks->disks, &disks->appliance);
	}
	return disks->failure ? error_new("%s", error_message(disks->failure)) : NULL;
}

static struct error *fill_entry(struct disks *disks, const char *name, const char *path, fetcher *fetch)
{
	SCOPED(fd_release) int cache_fd = -1;

	TRY(output_path_make(disks->cache, &cache_fd));
	TRY(start_appliance(disks));
	g_autofree char *entry = io_fd_path(cache_fd, name), *absent = g_strconcat(entry, ABSENT, NULL),
			*draft = g_strconcat(entry, ".XXXXXX", NULL);
	SCOPED(fd_release) int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_from_errno(errno, "cannot write the cache in %s", disks->cache);
	struct error *err = fetch(disks->appliance, path, fd);
	if ((err && error_code(err) != ENOENT) || rename(draft, err ? absent : entry))
		unlink(draft);
	return err;
}

/* An entry is named by a hash, so no path from a guest is ever used on the host. What is absent is cached
 * too. */
static struct error *open_entry(const struct file_source *source, const char *kind, const char *path,
				fetcher *fetch, int *ret)
{
	struct disks *disks = (struct disks *)source;
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
	g_autofree char *name = g_strconcat(hash, ".", kind, NULL),
			*entry = g_build_filename(disks->cache, name, NULL),
			*absent = g_strconcat(entry, ABSENT, NULL);

	if (g_str_has_prefix(path, "/proc/") || g_str_has_prefix(path, "/sys/") || !access(absent, F_OK))
		return error_from_errno(ENOENT, "cannot open %s%s", source->label, path);
	if (access(entry, F_OK))
		TRY(fill_entry(disks, name, path, fetch));
	*ret = open(entry, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	return *ret < 0 ? error_from_errno(errno, "cannot open %s", entry) : NULL;
}

static struct error *disks_open(const struct file_source *source, const char *path, int *ret)
{
	return open_entry(source, "file", path, appliance_download, ret);
}

static struct error *fetch_listing(struct appliance *appliance, const char *path, int fd)
{
	g_autoptr(GString) names = g_string_new(NULL);

	TRY(appliance_list(appliance, path, names));
	return io_write_all(fd, names->str, names->len);
}

static struct error *disks_list(const struct file_source *source, const char *path, GPtrArray **ret)
{
	SCOPED(fd_release) int fd = -1;
	g_autoptr(GBytes) listing = NULL;
	size_t size;

	TRY(open_entry(source, "list", path, fetch_listing, &fd));
	TRY(io_read_all(fd, MAX_LISTING_SIZE, &listing));
	const char *names = g_bytes_get_data(listing, &size);
	*ret = g_ptr_array_new_with_free_func(g_free);
	for (size_t at = 0; at < size; at += strlen(names + at) + 1)
		g_ptr_array_add(*ret, g_strdup(names + at));
	return NULL;
}

static void disks_destroy(struct file_source *source)
{
	struct disks *disks = (struct disks *)source;

	appliance_release(&disks->appliance);
	error_destroy(disks->failure);
	g_ptr_array_unref(disks->disks);
	g_free(disks->cache);
	g_free(source->label);
	g_free(disks);
}

static char *cache_directory(const GPtrArray *disks, const char *boot)
{
	g_autoptr(GString) identity = g_string_new(boot);

	for (size_t i = 0; i < disks->len; i++) {
		const struct disk *disk = disks->pdata[i];
		struct statx status = { 0 };
		statx(AT_FDCWD, disk->path, 0, STATX_INO | STATX_BTIME, &status);
		g_string_append_printf(identity, "\n%s %s %llu %lld", disk->path, disk->format,
				       status.stx_ino, status.stx_btime.tv_sec);
	}
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity->str, -1);
	return g_build_filename(g_get_user_cache_dir(), "kvmprof", "guests", hash, NULL);
}

struct file_source *disks_source_create(GPtrArray *list, const char *boot, const struct warnings *progress)
{
	static const struct file_source_methods methods = { .open = disks_open,
							    .list = disks_list,
							    .destroy = disks_destroy };
	struct disks *disks = g_new(struct disks, 1);

	*disks = (struct disks){
		.source = { &methods, g_strconcat(((struct disk *)list->pdata[0])->path, ":", NULL) },
		.disks = g_ptr_array_ref(list),
		.progress = progress,
		.cache = cache_directory(list, boot),
	};
	return &disks->source;
}
