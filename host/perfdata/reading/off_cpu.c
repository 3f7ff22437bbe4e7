#include "host/perfdata/reading/off_cpu.h"

void off_cpu_find_event(const struct event_list *events, uint64_t end_ns)
{
	for (uint32_t i = 0; i < events->events->len; i++) {
		struct event *event = event_list_at(events, i);
		if (event->attr.type == PERF_TYPE_SOFTWARE &&
		    event->attr.config == PERF_COUNT_SW_BPF_OUTPUT && g_str_equal(event->name, "offcpu-time"))
			event->off_cpu_end_ns = MAX(end_ns, 1);
	}
}

/*
 * The sample's ordinary fields describe whatever ran the BPF program, so newer perfs put the blocked thread's
 * in the raw data.
 */
bool off_cpu_restate(struct record *sample)
{
	struct cursor raw = sample->sample.raw;

	if (sample->time_ns >= OFF_CPU_TOTALS_NS)
		sample->time_ns = sample->event->off_cpu_end_ns;
	if (!raw.size)
		return true;
	sample->pid = (int32_t)cursor_u32(&raw);
	sample->tid = (int32_t)cursor_u32(&raw);
	sample->sample.period = cursor_u64(&raw);
	sample->sample.callchain = cursor_slice(&raw, cursor_u64(&raw), 8);
	sample->sample.extras.cgroup = cursor_u64(&raw);
	/* The chain has the user's marker, and then only the user's frames. */
	sample->sample.ip = cursor_peek_u64(&sample->sample.callchain, sizeof(uint64_t), 0);
	sample->misc = (sample->misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
	sample->sample.raw.size = 0;
	return !raw.overrun;
}
