/*
 * Hands blocks of bytes from one thread to another, and takes them back empty. There are only a few, so the
 * filling thread waits when it is far ahead.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct block {
	size_t size; /* Of the bytes in use. */
	_Alignas(uint64_t) uint8_t bytes[];
};

struct relay;

struct relay *relay_create(size_t blocks, size_t capacity);
void relay_destroy(struct relay *relay);

/* For the filling thread: sends @full, which is NULL at first. Returns an empty block, or NULL after
 * relay_refuse(). */
struct block *relay_send(struct relay *relay, struct block *full);
/* Sends the last block. */
void relay_finish(struct relay *relay, struct block *full);

/* For the other thread: gives @used back, which is NULL at first. Returns the next block, or NULL after the
 * last. */
struct block *relay_receive(struct relay *relay, struct block *used);
/* No more blocks are wanted. */
void relay_refuse(struct relay *relay);
