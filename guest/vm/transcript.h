/*
 * Saves all that passes between a worker and the recorder, so that the worker can be run again with no VM.
 * A transcript holds pages of the guest's memory, so it is only made if $KVMPROF_TRANSCRIPTS names a
 * directory.
 *
 * Each entry is a struct transcript_entry, the request's payload, the answer's, and the content of its file.
 */
#pragma once

#include "guest/worker/link.h"

#include <stdio.h>

struct transcript_entry {
	struct request_header request;
	struct answer_header answer;
	uint64_t has_file, file_size;
};

/* The file NAME.transcript there, or NULL if none is wanted. */
struct error *transcript_create(const char *name, FILE **ret);
void transcript_add(FILE *transcript, const struct request *request, const struct answer *answer);
