/*
 * What a worker has worked out about its guest at some cost, and what cannot change. The recorder keeps it,
 * unparsed, for the next worker of the same VM. Each finding has a kind and a subject.
 */
#pragma once

#include "guest/worker/link.h"

struct findings;

/* Those that were kept last. There are none if @link is NULL, or if they are damaged. */
struct findings *findings_fetch(struct link *link);
void findings_destroy(struct findings *findings);

/* Hands them to the recorder, if any has been put since. */
void findings_keep(struct findings *findings);
void findings_clear(struct findings *findings);

/* *@ret is valid until that finding is put again. */
bool findings_get(const struct findings *findings, const char *kind, const char *subject, struct cursor *ret);
void findings_put(struct findings *findings, const char *kind, const char *subject, const void *data,
		  size_t size);

bool findings_get_number(const struct findings *findings, const char *kind, const char *subject,
			 uint64_t *ret);
void findings_put_number(struct findings *findings, const char *kind, const char *subject, uint64_t number);
