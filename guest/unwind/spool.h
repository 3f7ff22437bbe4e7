/* The stacks that wait for a guest's disks, in a nameless file. */
#pragma once

#include "guest/unwind/user_sample.h"

struct spool;

/* Borrows @fd. */
struct spool *spool_create(int fd);
void spool_destroy(struct spool *spool);

/* Appends its offset to @offsets. Returns false if there is no room. */
bool spool_add(struct spool *spool, uint64_t number, const struct user_sample *sample, GArray *offsets);
/* What *@ret points to is valid until the next call. */
struct error *spool_read(struct spool *spool, uint64_t offset, uint64_t *ret_number, struct user_sample *ret);
void spool_clear(struct spool *spool);
