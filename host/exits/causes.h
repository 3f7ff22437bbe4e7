/* Why a guest exited, and what it wanted. Each distinct cause has a number, from 1. */
#pragma once

#include "host/base/intern.h"
#include "host/exits/traces.h"

struct reason {
	const char *name; /* As the tracepoint prints it. */
	const char *mark; /* The name of the reason's frame in a stack. */
	bool is_halt;
	bool is_from_host; /* An interrupt of the host's, which the guest's code did not cause. */
	bool is_asynchronous; /* That, or anything else that strikes whatever instruction is next. */
	bool enters_guest; /* The guest is a hypervisor, and runs a guest of its own. */
};

enum handler {
	HANDLER_UNKNOWN,
	HANDLER_KERNEL,
	HANDLER_HYPERVISOR,
};

struct cause {
	const struct reason *reason;
	struct access access;
	enum handler handler;
	int32_t vcpu;
};

struct causes {
	GStringChunk *strings; /* Borrowed. */
	struct intern reason_codes, table;
	GPtrArray *reasons;
};

void causes_init(struct causes *causes, GStringChunk *strings);
void causes_deinit(struct causes *causes);

/* The reason of a kvm_exit. It lives as long as @causes. */
const struct reason *causes_reason(struct causes *causes, const struct traces *traces, struct trace exit,
				   const struct exit_details *details);

uint32_t causes_add(struct causes *causes, const struct cause *cause);
struct cause causes_at(const struct causes *causes, uint32_t number);
