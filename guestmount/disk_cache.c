#include "guestmount/disk_cache.h"

#include "guestmount/remove_tree.h"
#include "host/base/io.h"
#include "host/base/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define ABSENT ".absent"

enum {
	DAY_SECONDS = 24 * 60 * 60,
	LEAST_ENTRY_SIZE = 4096, /* What an empty entry counts for in the cache's size. */
};

struct entry {
	char *path;
	time_t used;
	uint64_t size;
};

static char *cache_path(const struct disk_cache_key *key)
{
	return g_build_filename(g_get_user_cache_dir(), "kvmprof", key->folder ? key->folder : "guests",
				NULL);
}

/* With no version, the name of the link to the entry that was made last. */
static char *entry_name(const struct disk_cache_key *key, const char *version)
{
	g_autofree char *text =
		g_strdup_printf("%s\n%s\n%d%s", key->disks, version, key->is_listing, key->path);

	return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static int compare_newest_first(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->used < b->used) - (a->used > b->used);
}

static void trim(int cache_fd)
{
	g_autofree char *directory = io_fd_path(cache_fd, ".");
	g_autoptr(GDir) names = g_dir_open(directory, 0, NULL);
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	uint64_t total = 0;
	struct stat status;

	for (const char *name; names && (name = g_dir_read_name(names));) {
		/* A link counts as used when its entry was. Nothing reads a folder, or a link to nothing. */
		bool is_used = !fstatat(cache_fd, name, &status, 0) && S_ISREG(status.st_mode);
		struct entry entry = { io_fd_path(cache_fd, name), is_used ? status.st_mtime : 0 };
		if (!fstatat(cache_fd, name, &status, AT_SYMLINK_NOFOLLOW))
			entry.size = (uint64_t)MAX(status.st_size, LEAST_ENTRY_SIZE);
		g_array_append_val(entries, entry);
	}
	g_array_sort(entries, compare_newest_first);
	for (size_t i = 0; i < entries->len; i++) {
		struct entry *entry = &g_array_index(entries, struct entry, i);
		total += entry->size;
		if (total > DISK_CACHE_SIZE ||
		    time(NULL) - entry->used > (time_t)DISK_CACHE_DAYS * DAY_SECONDS)
			remove_tree(entry->path);
		g_free(entry->path);
	}
}

/* Removes the entry for the disks' previous version. */
static void link_as_last(int cache_fd, const struct disk_cache_key *key, const char *name)
{
	g_autofree char *link = entry_name(key, ""), *link_path = io_fd_path(cache_fd, link),
			*previous = g_file_read_link(link_path, NULL);

	if (previous && !g_str_equal(previous, name) && !strchr(previous, '/'))
		unlinkat(cache_fd, previous, 0);
	unlinkat(cache_fd, link, 0);
	G_GNUC_UNUSED int ignored = symlinkat(name, cache_fd, link);
}

static struct error *make_entry(int cache_fd, const struct disk_cache_key *key, disk_cache_filler *fill,
				void *context, int *ret)
{
	g_autofree char *name = entry_name(key, key->version), *entry = io_fd_path(cache_fd, name),
			*absent = g_strconcat(entry, ABSENT, NULL),
			*draft = g_strconcat(entry, ".XXXXXX", NULL);
	SCOPED(fd_release) int fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_new("cannot write the cache of guests' disks: %s", g_strerror(errno));
	struct error *err = fill(context, key, fd);
	if ((err && error_code(err) != ENOENT) || rename(draft, err ? absent : entry))
		unlink(draft);
	if (!err)
		link_as_last(cache_fd, key, name);
	trim(cache_fd);
	TRY(err);
	lseek(fd, 0, SEEK_SET);
	*ret = fd_take(&fd);
	return NULL;
}

static bool use_entry(int cache_fd, const char *name, int *ret)
{
	*ret = openat(cache_fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	if (*ret >= 0)
		futimens(*ret, NULL);
	return *ret >= 0;
}

struct error *disk_cache_open(const struct disk_cache_key *key, disk_cache_filler *fill, void *context,
			      int *ret)
{
	g_autofree char *directory = cache_path(key), *name = entry_name(key, key->version),
			*absent = g_strconcat(name, ABSENT, NULL);
	SCOPED(fd_release) int cache_fd = -1;

	TRY(output_path_make(directory, &cache_fd));
	if (!faccessat(cache_fd, absent, F_OK, 0))
		return error_from_errno(ENOENT, "%s", key->path);
	return use_entry(cache_fd, name, ret) ? NULL : make_entry(cache_fd, key, fill, context, ret);
}

struct error *disk_cache_open_last(const struct disk_cache_key *key, int *ret)
{
	g_autofree char *directory = cache_path(key), *link = entry_name(key, "");
	SCOPED(fd_release) int cache_fd = -1;
	char name[NAME_MAX + 1] = { 0 };

	if (error_discard(output_path_enter(directory, &cache_fd)) ||
	    readlinkat(cache_fd, link, name, NAME_MAX) < 0 || strchr(name, '/') ||
	    !use_entry(cache_fd, name, ret))
		return error_from_errno(ENOENT, "%s", key->path);
	return NULL;
}
