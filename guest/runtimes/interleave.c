#include "guest/runtimes/interleave.h"

static void add_next(struct interleaver *interleaver)
{
	if (interleaver->frames->address == CONTEXT_CUT)
		chain_mark_cut(interleaver->chain);
	else if (!chain_is_full(interleaver->chain))
		chain_add(interleaver->chain, interleaver->frames->address);
	interleaver->frames++;
	interleaver->count--;
}

/* The frames whose anchors lie below a caller's stack pointer were run by the function that it called. */
static bool visit(struct unwind_trace *trace, uint64_t pc, uint64_t sp, bool is_exact)
{
	struct interleaver *interleaver = (struct interleaver *)trace;
	static const struct runtime_frame missing = { CONTEXT_CUT, BEYOND_THE_STACK };

	if (interleaver->chain->count == interleaver->start) {
		/* Frames below the stack pointer have returned, so they do not hang together with the sample.
		 */
		if (interleaver->count && interleaver->frames->anchor && interleaver->frames->anchor < sp)
			*interleaver = (struct interleaver){ *trace, interleaver->chain, interleaver->start,
							     &missing, 1 };
		return true;
	}
	while (interleaver->count && interleaver->frames->anchor && interleaver->frames->anchor < sp)
		add_next(interleaver);
	return !interleaver->count || interleaver->frames->anchor;
}

void interleaver_init(struct interleaver *interleaver, const struct runtime_frame *frames, size_t count,
		      struct chain *chain)
{
	*interleaver = (struct interleaver){ { visit }, chain, chain->count, frames, count };
}

/* Where the native frames end early, the interpreter's go on. Where they are whole, there is no place for
 * more. */
void interleaver_finish(struct interleaver *interleaver)
{
	struct chain *chain = interleaver->chain;
	size_t cut = chain->count;

	if (!interleaver->count)
		return;
	while (cut > interleaver->start && chain->words[cut - 1] != CONTEXT_CUT)
		cut--;
	if (cut > interleaver->start && interleaver->frames->anchor != BEYOND_THE_STACK) {
		chain->count = cut;
		while (interleaver->count) {
			uint64_t anchor = interleaver->frames->anchor;
			add_next(interleaver);
			if (interleaver->count && interleaver->frames->anchor != anchor &&
			    !chain_is_full(chain))
				chain_mark_cut(chain);
		}
	}
	chain_mark_cut(chain);
}
