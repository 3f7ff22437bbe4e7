#include "host/perfdata/pack.h"

#include "host/base/bytes.h"
#include "host/perfdata/format.h"

#include <linux/perf_event.h>
#include <zstd.h>

enum {
	PIECE_SIZE = 60000, /* Fits one record even if it does not compress. */
	PERF_BUFFER_SIZE = 128 << 10, /* What perf is to set aside for unpacking a piece. */
	METHOD_ZSTD = 1,
};

struct packer {
	ZSTD_CCtx *stream;
	int level;
	uint8_t packed[RECORD_MAX_SIZE - RECORD_HEADER_SIZE];
};

struct packer *packer_create(int level)
{
	struct packer *packer = g_new(struct packer, 1);

	packer->stream = ZSTD_createCCtx();
	packer->level = level;
	ZSTD_CCtx_setParameter(packer->stream, ZSTD_c_compressionLevel, level);
	return packer;
}

void packer_destroy(struct packer *packer)
{
	ZSTD_freeCCtx(packer->stream);
	g_free(packer);
}

void packer_put_feature(const struct packer *packer, GByteArray *out)
{
	uint32_t version = 0, ratio = 0;

	bytes_put(out, (uint32_t[]){ version, METHOD_ZSTD, packer->level, ratio, PERF_BUFFER_SIZE },
		  5 * sizeof(uint32_t));
}

void packer_pack(struct packer *packer, const GByteArray *records, GByteArray *out)
{
	for (size_t done = 0; done < records->len; done += PIECE_SIZE) {
		ZSTD_inBuffer piece = { records->data + done, MIN(records->len - done, PIECE_SIZE) };
		ZSTD_outBuffer packed = { packer->packed, sizeof(packer->packed) };
		size_t left = ZSTD_compressStream2(packer->stream, &packed, &piece, ZSTD_e_flush);
		if (left)
			g_error("zstd: %s", ZSTD_getErrorName(left));
		struct perf_event_header header = { .type = RECORD_COMPRESSED,
						    .size = RECORD_HEADER_SIZE + packed.pos };
		bytes_put(out, &header, sizeof(header));
		bytes_put(out, packer->packed, packed.pos);
	}
}
