/* Takes one vCPU's samples of EXIT_COUNTS_EVENT, and gives their exits and their time. */
#pragma once

#include "host/exits/exit_counts.h"
#include "host/exits/pairing.h"
#include "host/exits/vcpu_time.h"

struct counted_exits {
	struct counted_kind {
		struct exit exit;
		struct cause cause; /* Its reason is NULL until the kind is known. */
	} kinds[COUNTED_KINDS];
};

void counted_exits_take(struct counted_exits *counted, const struct record *sample,
			const struct pairing *pairing, struct pairing_context *context,
			struct vcpu_time *time);
