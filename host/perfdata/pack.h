/* Compresses records as perf record -z does: one zstd stream, cut into records of its own. */
#pragma once

#include "host/base/scoped.h"

#include <stddef.h>

struct packer;

struct packer *packer_create(int level);
void packer_destroy(struct packer *packer);
DEFINE_RELEASE(packer)

/* The content of FEATURE_COMPRESSION, without which perf reads no compressed record. */
void packer_put_feature(const struct packer *packer, GByteArray *out);

/* Appends compressed records that hold all of @records: the stream is flushed. */
void packer_pack(struct packer *packer, const GByteArray *records, GByteArray *out);
