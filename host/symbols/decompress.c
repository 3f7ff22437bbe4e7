#include "host/symbols/decompress.h"

#include "host/base/io.h"

#include <lzma.h>
#include <stdbool.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

enum {
	MAX_SIZE = 1 << 30,
	GZIP_WRAPPER = 16,
};

/* Each fills at most *@size bytes, and returns whether that was the whole file. */
static bool unpack_gzip(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
	z_stream stream = { .next_in = (uint8_t *)in, .avail_in = (uInt)in_size, .avail_out = (uInt)*size };

	stream.next_out = out;
	bool whole = inflateInit2(&stream, MAX_WBITS + GZIP_WRAPPER) == Z_OK &&
		     inflate(&stream, Z_FINISH) == Z_STREAM_END;
	*size = stream.total_out;
	inflateEnd(&stream);
	return whole;
}

static bool unpack_xz(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
	uint64_t memory_limit = MAX_SIZE;
	size_t in_pos = 0, room = *size;

	*size = 0;
	return lzma_stream_buffer_decode(&memory_limit, 0, NULL, in, &in_pos, in_size, out, size, room) ==
	       LZMA_OK;
}

static bool unpack_zstd(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
	*size = ZSTD_decompress(out, *size, in, in_size);
	return !ZSTD_isError(*size);
}

static const struct form {
	const char *magic, *name;
	bool (*unpack)(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size);
} forms[] = {
	{ "\x1f\x8b", "gzip", unpack_gzip },
	{ "\3757zXZ", "xz", unpack_xz },
	{ "\x28\xb5\x2f\xfd", "zstd", unpack_zstd },
};

static struct error *unpack(const struct form *form, int fd, void **ret, size_t *ret_size)
{
	g_autoptr(GBytes) packed = NULL;

	TRY(io_read_all(fd, MAX_SIZE, &packed));
	for (size_t room = 1 << 24; room <= MAX_SIZE; room *= 8) {
		g_autofree uint8_t *out = g_malloc(room);
		*ret_size = room;
		if (form->unpack(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), out, ret_size)) {
			*ret = g_realloc(TAKE(out), *ret_size + 1);
			return NULL;
		}
	}
	return error_new("its %s data is damaged, or larger than the limit of %d MiB", form->name,
			 MAX_SIZE >> 20);
}

struct error *decompress_file(int fd, void **ret, size_t *ret_size)
{
	char start[8];

	*ret = NULL;
	if (pread(fd, start, sizeof(start), 0) != sizeof(start))
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		if (!memcmp(start, forms[i].magic, strlen(forms[i].magic)))
			return unpack(&forms[i], fd, ret, ret_size);
	}
	return NULL;
}
