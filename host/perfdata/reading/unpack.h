/* Copies records from a pipe or a zstd stream to a temporary file, since the reader makes two passes. */
#pragma once

#include "host/base/cursor.h"
#include "host/base/error.h"

/* The caller owns *@ret_fd. Input that does not start like a recording is not read to its end. */
struct error *unpack_pipe(int pipe_fd, int *ret_fd, uint64_t *ret_size);

/* The compressed records of a file are one zstd stream, and a record may straddle two of them. */
struct unpacker;

struct error *unpacker_create(struct unpacker **ret);
void unpacker_destroy(struct unpacker *unpacker);
DEFINE_RELEASE(unpacker)

struct error *unpacker_feed(struct unpacker *unpacker, struct cursor compressed);
/* Ends a zstd stream. A later stream's records are appended to the same file, which the unpacker owns. */
struct error *unpacker_finish(struct unpacker *unpacker, int *ret_fd, uint64_t *ret_size);
