#include "guest/vm/findings_cache.h"

#include "guest/worker/protocol.h"
#include "guestmount/disk_cache.h"
#include "host/base/cursor.h"
#include "host/base/io.h"
#include "host/system/procfs.h"

#include <sys/stat.h>

#define FOLDER "kernels"
#define ENTRY "findings"

enum {
	MOST_WRITES = 16, /* For one worker, which needs one for each boot. */
};

void findings_cache_init(struct findings_cache *cache, int32_t pid)
{
	g_autofree char *boot = procfs_read(NULL, "/proc/sys/kernel/random/boot_id");
	uint64_t start_ticks = procfs_start_ticks(pid);
	struct stat program;

	*cache = (struct findings_cache){ 0 };
	if (boot && start_ticks && !stat("/proc/self/exe", &program))
		cache->owner = g_strdup_printf("%s %d %ju %ju %jd.%ld", boot, pid, (uintmax_t)start_ticks,
					       (uintmax_t)program.st_ino, (intmax_t)program.st_ctim.tv_sec,
					       program.st_ctim.tv_nsec);
}

void findings_cache_deinit(struct findings_cache *cache)
{
	g_free(cache->owner);
}

struct error *findings_cache_read(const struct findings_cache *cache, GByteArray *out)
{
	SCOPED(fd_release) int fd = -1;
	struct stat status;
	g_autoptr(GBytes) kept = NULL;

	if (!cache->owner)
		return error_new("nothing is kept");
	TRY(disk_cache_open_last(&(struct disk_cache_key){ cache->owner, .path = ENTRY, .folder = FOLDER },
				 &fd));
	if (fstat(fd, &status) || status.st_uid != geteuid())
		return error_new("the cache is not this user's own");
	TRY(io_read_all(fd, MAX_FINDINGS_SIZE, &kept));
	g_byte_array_append(out, g_bytes_get_data(kept, NULL), (guint)g_bytes_get_size(kept));
	return NULL;
}

static struct error *fill(void *bytes, const struct disk_cache_key *key, int fd)
{
	const struct cursor *content = bytes;

	return io_spool_write(fd, content->data, content->size);
}

struct error *findings_cache_write(struct findings_cache *cache, const void *bytes, size_t size)
{
	g_autofree char *version = g_uuid_string_random();
	struct cursor content = cursor_make(bytes, size, false);
	SCOPED(fd_release) int fd = -1;

	if (!cache->owner || size > MAX_FINDINGS_SIZE || ++cache->writes > MOST_WRITES)
		return error_new("nothing is kept");
	return disk_cache_open(&(struct disk_cache_key){ cache->owner, version, ENTRY, .folder = FOLDER },
			       fill, &content, &fd);
}
