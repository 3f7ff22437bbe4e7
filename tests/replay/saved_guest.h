/* A guest as its transcript shows it, at a standstill: its captures, and its memory and files as first read.
 */
#pragma once

#include "guest/capture/capture.h"
#include "tests/replay/replayer.h"

struct saved_guest {
	struct replayer replayer;
	GHashTable *pages; /* By hva. */
	GPtrArray *captures; /* Those that were taken at samples. */
};

/* Borrows @transcript. */
void saved_guest_init(struct saved_guest *guest, struct cursor transcript);

/* For any request that a lender answers. Thread-safe. */
void saved_guest_answer(const struct saved_guest *guest, const struct request *request,
			struct answer *answer);
