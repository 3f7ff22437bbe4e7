#include "guestmount/background_source.h"

#include "host/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

enum {
	MOST_FILES = 256,
	LINGER_US = 3000000, /* For the next file, since an appliance is slow to start. */
};

struct fetch {
	char *path;
	bool is_done;
	int fd;
	struct error *error;
};

struct background_source {
	struct file_source source;
	struct file_source *(*reopen)(void *context, int32_t pid);
	void *context;
	int32_t pid;
	GThread *thread;
	GAsyncQueue *wanted; /* Of struct fetch. The source itself ends it. */
	GMutex lock;
	GHashTable *fetches; /* By path. */
};

static void fetch_destroy(void *pointer)
{
	struct fetch *fetch = pointer;

	fd_release(&fetch->fd);
	error_destroy(fetch->error);
	g_free(fetch->path);
	g_free(fetch);
}

static void run_fetch(struct background_source *background, const struct file_source *disks,
		      struct fetch *fetch)
{
	int fd = -1;
	struct error *err = disks->methods->open(disks, fetch->path, &fd);
	LOCK_SCOPE(&background->lock);

	*fetch = (struct fetch){ fetch->path, true, err ? -1 : fd, err };
}

static void *fetch_all(void *pointer)
{
	struct background_source *background = pointer;

	for (void *next = NULL; next != background;) {
		next = g_async_queue_pop(background->wanted);
		SCOPED(file_source_release)
		struct file_source *disks = background->reopen(background->context, background->pid);
		for (; next && next != background;
		     next = g_async_queue_timeout_pop(background->wanted, LINGER_US))
			run_fetch(background, disks, next);
	}
	return NULL;
}

static struct error *open_file(const struct file_source *source, const char *path, int *ret)
{
	struct background_source *background = (struct background_source *)source;
	LOCK_SCOPE(&background->lock);
	struct fetch *fetch = g_hash_table_lookup(background->fetches, path);

	if (!fetch && g_hash_table_size(background->fetches) == MOST_FILES)
		return error_new("a live view reads at most %d files from a guest's disks", MOST_FILES);
	if (!fetch) {
		fetch = g_memdup2(&(struct fetch){ g_strdup(path), .fd = -1 }, sizeof(*fetch));
		g_hash_table_insert(background->fetches, fetch->path, fetch);
		g_async_queue_push(background->wanted, fetch);
	}
	if (!fetch->is_done)
		return error_from_errno(EAGAIN, "%s%s is being fetched", source->label, path);
	if (fetch->error)
		return error_code(fetch->error) == ENOENT
			       ? error_from_errno(ENOENT, "cannot open %s%s", source->label, path)
			       : error_new("%s", error_message(fetch->error));
	*ret = fcntl(fetch->fd, F_DUPFD_CLOEXEC, 0);
	return *ret < 0 ? error_from_errno(errno, "cannot open %s%s", source->label, path) : NULL;
}

static void destroy(struct file_source *source)
{
	struct background_source *background = (struct background_source *)source;

	g_async_queue_push_front(background->wanted, background);
	g_thread_join(background->thread);
	g_async_queue_unref(background->wanted);
	g_hash_table_unref(background->fetches);
	g_mutex_clear(&background->lock);
	g_free(source->label);
	g_free(background);
}

struct file_source *background_source_create(struct file_source *disks,
					     struct file_source *(*reopen)(void *context, int32_t pid),
					     void *context, int32_t pid)
{
	static const struct file_source_methods methods = { .open = open_file, .destroy = destroy };
	struct background_source *background = g_new(struct background_source, 1);

	*background = (struct background_source){ { &methods, g_strdup(disks->label) },
						  reopen,
						  context,
						  pid,
						  .wanted = g_async_queue_new(),
						  .fetches = g_hash_table_new_full(g_str_hash, g_str_equal,
										   NULL, fetch_destroy) };
	file_source_destroy(disks);
	g_mutex_init(&background->lock);
	background->thread = g_thread_new("kvmprof", fetch_all, background);
	return &background->source;
}
