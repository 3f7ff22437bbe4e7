#include "guest/vm/watchdog.h"

#include "host/base/clock.h"

/* A longer pause between two checks was the recorder's own, and the worker may have been waiting for it. */
#define LONGEST_STEP_NS (SECOND_NS / 2)
#define MOST_OVERTIME_NS (30 * SECOND_NS)

static const struct {
	uint64_t frozen_ns, silent_ns;
} patience[] = { { 5 * SECOND_NS, 30 * SECOND_NS },
		 /* and once sampling has ended: */ { 2 * SECOND_NS, 10 * SECOND_NS } };

const char *watchdog_check(struct watchdog *watchdog, const struct worker_status *status, uint64_t now_ns,
			   bool is_ending, uint64_t extra_ns)
{
	uint64_t step_ns = MIN(now_ns - watchdog->checked_ns, LONGEST_STEP_NS);
	bool is_silent = !status->is_idle && !status->awaits_source && status->requests == watchdog->requests;

	watchdog->silent_ns = is_silent ? watchdog->silent_ns + step_ns : 0;
	watchdog->frozen_ns =
		is_silent && status->cpu_ns == watchdog->cpu_ns ? watchdog->frozen_ns + step_ns : 0;
	watchdog->overtime_ns += is_ending && !status->is_idle && !status->awaits_disks ? step_ns : 0;
	watchdog->checked_ns = now_ns;
	watchdog->requests = status->requests;
	watchdog->cpu_ns = status->cpu_ns;
	if (watchdog->frozen_ns > patience[is_ending].frozen_ns ||
	    watchdog->silent_ns > patience[is_ending].silent_ns)
		return "stopped answering";
	return watchdog->overtime_ns > MOST_OVERTIME_NS + extra_ns ? "did not finish in time" : NULL;
}
