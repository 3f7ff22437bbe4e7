#include "host/base/write_behind.h"

#include "host/base/helper_thread.h"
#include "host/base/io.h"
#include "host/base/relay.h"

#include <errno.h>
#include <fcntl.h>

enum {
	BLOCKS = 4,
	BLOCK_SIZE = 1 << 20,
};

struct write_behind {
	int fd;
	struct relay *relay;
	struct block *open;
	GThread *thread; /* It returns an errno, or 0. */
};

static int write_block(int fd, const struct block *block)
{
	SCOPED(error_release) struct error *err = io_write_all(fd, block->bytes, block->size);

	sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	return err ? error_code(err) : 0;
}

static void *run(void *pointer)
{
	const struct write_behind *behind = pointer;
	int code = 0;

	for (struct block *block = NULL; (block = relay_receive(behind->relay, block));)
		code = code ? code : write_block(behind->fd, block);
	return GINT_TO_POINTER(code);
}

static ssize_t take_bytes(void *cookie, const char *bytes, size_t size)
{
	struct write_behind *behind = cookie;

	for (size_t done = 0, part; (part = MIN(size - done, BLOCK_SIZE - behind->open->size));
	     done += part) {
		memcpy(behind->open->bytes + behind->open->size, bytes + done, part);
		behind->open->size += part;
		if (behind->open->size == BLOCK_SIZE)
			behind->open = relay_send(behind->relay, behind->open);
	}
	return (ssize_t)size;
}

static void destroy(struct write_behind *behind)
{
	relay_destroy(behind->relay);
	g_free(behind);
}

static int finish(void *cookie)
{
	struct write_behind *behind = cookie;

	relay_finish(behind->relay, behind->open);
	int code = GPOINTER_TO_INT(g_thread_join(behind->thread));
	if (close(behind->fd) && !code)
		code = errno;
	destroy(behind);
	errno = code;
	return code ? EOF : 0;
}

FILE *write_behind_open(int fd)
{
	struct write_behind *behind = g_new(struct write_behind, 1);

	*behind = (struct write_behind){ fd, relay_create(BLOCKS, BLOCK_SIZE) };
	behind->open = relay_send(behind->relay, NULL);
	behind->thread = helper_thread_start("write behind", run, behind);
	if (behind->thread)
		return fopencookie(behind, "w",
				   (cookie_io_functions_t){ .write = take_bytes, .close = finish });
	destroy(behind);
	return fdopen(fd, "w");
}
