/* Copies records that can be read only once, from a pipe or from zstd, to a temporary file that can be read
 * twice. */
#pragma once

#include "host/base/cursor.h"
#include "host/base/error.h"

/* The caller owns *@ret_fd. What does not start like a recording is not read to its end. */
struct error *unpack_pipe(int pipe_fd, int *ret_fd, uint64_t *ret_size);

/* The compressed records of a file are one zstd stream, and a record may straddle two of them. */
struct unpacker;

struct error *unpacker_create(struct unpacker **ret);
void unpacker_destroy(struct unpacker *unpacker);
DEFINE_RELEASE(unpacker)

struct error *unpacker_feed(struct unpacker *unpacker, struct cursor compressed);
/* Ends a zstd stream. What another yields is added to the same file, which the unpacker keeps owning. */
struct error *unpacker_finish(struct unpacker *unpacker, int *ret_fd, uint64_t *ret_size);
