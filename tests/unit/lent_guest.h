/* A worker's guest that is linked straight to a lender, in one process. This process stands in for the VM. */
#pragma once

#include "guest/vm/lender.h"
#include "guest/worker/guest.h"
#include "tests/unit/unit.h"

struct lent_guest {
	struct link link;
	struct guest guest;
	struct vm_options options;
	struct vm_facts vm;
	struct lender *lender;
	GByteArray *results;
};

static inline bool lent_guest_exchange(struct link *link, const struct request *request,
				       struct answer *answer)
{
	struct lent_guest *lent = (struct lent_guest *)link;

	if (request->kind == TELL_RESULTS)
		bytes_put(lent->results, request->payload, request->size);
	else
		lender_answer(lent->lender, request, answer);
	return true;
}

static inline void lent_guest_init(struct lent_guest *lent, const struct symbol_sources *sources)
{
	*lent = (struct lent_guest){ { lent_guest_exchange },
				     .options = { sources },
				     .vm = { getpid() },
				     .results = g_byte_array_new() };
	lent->lender = lender_create(&lent->options, &lent->vm, false);
	assert_null(guest_init(&lent->guest, &lent->link));
}

static inline void lent_guest_deinit(struct lent_guest *lent)
{
	guest_deinit(&lent->guest);
	link_deinit(&lent->link);
	lender_destroy(lent->lender);
	g_byte_array_unref(lent->results);
}
