/* What the BPF program that counts exits knows of one of KVM's tracepoints. */
#pragma once

#include <linux/types.h>

enum {
	TRACED_EVENTS = 32, /* By their indexes in the recording. */
	RAW_WORDS = 19,
};

enum traced_role {
	ROLE_DETAIL,
	ROLE_EXIT,
	ROLE_ENTRY,
	ROLE_TO_HYPERVISOR,
	ROLE_HALT_END,
	ROLE_UNCOUNTABLE, /* It bears on later exits. */
};

struct traced_event {
	__u64 id, counts_id; /* perf's, of this event and of EXIT_COUNTS_EVENT. */
	__u32 type, role;
	__u32 ns_word; /* Of ROLE_HALT_END: where the halt's length is. */
	__u32 key_mask[RAW_WORDS]; /* The bits by which exits are told apart. */
};
