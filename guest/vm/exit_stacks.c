#include "guest/vm/exit_stacks.h"

#include "host/machine/locations.h"
#include "host/perfdata/record_encode.h"

enum {
	MAX_WAITING_SIZE = 128 << 20
};

void exit_stacks_deinit(struct exit_stacks *stacks)
{
	g_queue_clear_full(&stacks->waiting, (GDestroyNotify)observation_destroy);
}

void exit_stacks_add(struct exit_stacks *stacks, struct tracer *tracer, const struct capture *capture)
{
	if (stacks->size > MAX_WAITING_SIZE) {
		drop_tally_add(stacks->drops, (struct drop){ (int32_t)capture->pid, DROP_EXIT_BEHIND, 1 });
		return;
	}
	stacks->size += sizeof(*capture) + capture->size;
	g_queue_push_tail(&stacks->waiting, tracer_observe(tracer, capture));
}

static void write_sample(const struct exit_stacks *stacks, struct tracer *tracer, struct observation *seen)
{
	const struct capture *capture = &seen->capture;
	uint64_t ip = capture->registers[KVM_REG_IP];
	bool in_user = seen->task && !(capture->flags & CAPTURE_NOT_LONG_MODE) && !address_is_high(ip);
	struct record sample = {
		.misc = in_user ? PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_GUEST_KERNEL,
		.event = stacks->event,
		.time_ns = capture->time_ns,
		.pid = (int32_t)capture->pid,
		.tid = (int32_t)capture->tid,
		.cpu = capture->cpu,
		.sample = { .ip = ip, .address = capture->fault_address },
	};
	struct chain chain;

	chain.count = 0;
	if (tracer_trace(tracer, seen, ip, in_user ? PERF_CONTEXT_GUEST_USER : PERF_CONTEXT_GUEST_KERNEL,
			 &chain))
		drop_tally_add(stacks->drops, (struct drop){ sample.pid, DROP_EXIT_NO_KERNEL, 1 });
	record_encode_sample(&sample, chain.words, chain.count, tracer_output(tracer));
}

void exit_stacks_write(struct exit_stacks *stacks, struct tracer *tracer, uint64_t until_ns)
{
	for (struct observation *seen;
	     (seen = g_queue_peek_head(&stacks->waiting)) && seen->capture.time_ns <= until_ns;) {
		write_sample(stacks, tracer, seen);
		stacks->size -= sizeof(seen->capture) + seen->capture.size;
		observation_destroy(g_queue_pop_head(&stacks->waiting));
	}
}
