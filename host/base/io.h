/* Whole reads and writes on file descriptors, and temporary files. */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

/* Reads exactly @size bytes. */
struct error *io_read_at(int fd, void *buffer, size_t size, uint64_t offset);
/* Reads to the end, whatever size the file claims to have. A NUL follows the bytes. Refuses over @limit. */
struct error *io_read_all(int fd, size_t limit, GBytes **ret);
struct error *io_write_all(int fd, const void *data, size_t size);

/* A path to @name in the directory @fd, or to @fd itself if @name is NULL. The caller frees it. */
char *io_fd_path(int fd, const char *name);
/*
 * Opens for reading what @handle, from O_PATH, stands for. Returns -1 and sets errno, to ENODEV unless it is
 * a regular file: opening a FIFO can hang, and opening a device can have effects.
 */
int io_open_regular(int handle);
/* Raises the limit on open files as far as it goes, and returns it. */
uint64_t io_allow_many_files(void);

/*
 * How much more may be written to the file system of @fd. A full host disk pauses thin-provisioned guests, so
 * a twentieth of it, and at most 512 MiB, is always left free.
 */
uint64_t io_room(int fd);

/* A nameless file in $TMPDIR. */
struct error *io_spool_create(int *ret);
/* Appends to a spool file, unless that would exceed io_room(). */
struct error *io_spool_write(int fd, const void *data, size_t size);
