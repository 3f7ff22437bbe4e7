#include "host/exits/counted_exits.h"

static void deliver(const struct counted_kind *kind, const struct exit_count *count, uint64_t time_ns,
		    struct pairing_context *context)
{
	struct exit exit = kind->exit;

	exit.at.cause = causes_add(&context->causes, &kind->cause);
	exit.time_ns = time_ns;
	exit.duration_ns = count->max_ns;
	exit.waited_ns = 0;
	exit.counted = count->count;
	exit.counted_ns = count->total_ns;
	context->sink.take(context->sink.context, &exit);
}

void counted_exits_take(struct counted_exits *counted, const struct record *sample,
			const struct pairing *pairing, struct pairing_context *context,
			struct vcpu_time *time)
{
	struct cursor raw = sample->sample.raw;
	uint32_t place = cursor_u32(&raw) - 1;
	struct exit_count count;

	if (place < COUNTED_KINDS)
		counted->kinds[place] = pairing->is_open
						? (struct counted_kind){ 0 }
						: (struct counted_kind){ pairing->exit, pairing->cause };
	while (cursor_copy(&raw, &count, sizeof(count))) {
		place = count.kind - 1U;
		if (place >= COUNTED_KINDS || !counted->kinds[place].cause.reason || !count.count)
			continue;
		uint64_t outside_ns = (uint64_t)count.hypervisor_ns + count.polling_ns;
		time->owed_ns[STATE_HYPERVISOR] += count.hypervisor_ns;
		time->owed_ns[STATE_POLLING] += count.polling_ns;
		time->owed_ns[STATE_KVM] += count.total_ns - MIN(outside_ns, count.total_ns);
		if (context->sink.take && sample->time_ns >= context->sink.start_ns &&
		    sample->time_ns <= context->sink.end_ns)
			deliver(&counted->kinds[place], &count, sample->time_ns, context);
	}
}
