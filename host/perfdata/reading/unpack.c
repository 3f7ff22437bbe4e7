#include "host/perfdata/reading/unpack.h"

#include "host/base/io.h"

#include <errno.h>
#include <zstd.h>

enum {
	BUFFER_SIZE = 1 << 20,
	MAX_RATIO = 2000, /* Real recordings shrink 5 to 100 times; zstd can claim 30,000. */
	RATIO_GRACE = 64 << 20,
};

struct unpacker {
	int fd;
	ZSTD_DStream *zstd;
	ZSTD_outBuffer out;
	uint64_t fed, written;
};

struct error *unpack_pipe(int pipe_fd, int *ret_fd, uint64_t *ret_size)
{
	SCOPED(fd_release) int fd = -1;
	g_autofree char *buffer = g_malloc(BUFFER_SIZE);

	TRY(io_spool_create(&fd));
	for (*ret_size = 0;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(pipe_fd, buffer, BUFFER_SIZE));
		if (got < 0)
			return error_from_errno(errno, "cannot read");
		TRY(io_spool_write(fd, buffer, (size_t)got));
		bool foreign = !*ret_size && got >= 4 && memcmp(buffer, "PERF", 4) != 0 &&
			       memcmp(buffer, "2ELI", 4) != 0;
		*ret_size += (size_t)got;
		if (!got || foreign)
			break;
	}
	*ret_fd = fd_take(&fd);
	return NULL;
}

struct error *unpacker_create(struct unpacker **ret)
{
	int fd;

	TRY(io_spool_create(&fd));
	*ret = g_new(struct unpacker, 1);
	**ret = (struct unpacker){
		.fd = fd,
		.zstd = ZSTD_createDStream(),
		.out = { .dst = g_malloc(BUFFER_SIZE), .size = BUFFER_SIZE },
	};
	return NULL;
}

void unpacker_destroy(struct unpacker *unpacker)
{
	close(unpacker->fd);
	ZSTD_freeDStream(unpacker->zstd);
	g_free(unpacker->out.dst);
	g_free(unpacker);
}

static struct error *flush(struct unpacker *unpacker)
{
	size_t size = unpacker->out.pos;

	unpacker->out.pos = 0;
	unpacker->written += size;
	if (unpacker->written > RATIO_GRACE + unpacker->fed * MAX_RATIO)
		return error_new("the compressed data grows more than the limit of %d times", MAX_RATIO);
	return io_spool_write(unpacker->fd, unpacker->out.dst, size);
}

struct error *unpacker_feed(struct unpacker *unpacker, struct cursor compressed)
{
	ZSTD_inBuffer in = { .src = compressed.data, .size = compressed.size };

	unpacker->fed += in.size;
	for (;;) {
		size_t result = ZSTD_decompressStream(unpacker->zstd, &unpacker->out, &in);
		if (ZSTD_isError(result))
			return error_new("damaged: cannot decompress: %s", ZSTD_getErrorName(result));
		if (unpacker->out.pos == unpacker->out.size)
			TRY(flush(unpacker));
		else if (in.pos == in.size)
			return NULL;
	}
}

struct error *unpacker_finish(struct unpacker *unpacker, int *ret_fd, uint64_t *ret_size)
{
	TRY(flush(unpacker));
	ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
	*ret_fd = unpacker->fd;
	*ret_size = unpacker->written;
	return NULL;
}
