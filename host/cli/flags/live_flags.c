#include "host/cli/flags/live_flags.h"

#include "host/base/clock.h"
#include "host/exits/exit_counts.h"

enum {
	LIVE_FREQUENCY_HZ = 299
};

#define AT(field) offsetof(struct live_flags, field)

const struct flag live_flag_table[] = {
	{ 'd', "interval", "SECONDS", flag_set_seconds, AT(live.interval_ns), "between updates (1)" },
	{ 0, "display", "SECONDS", flag_set_seconds, AT(live.interval_ns) },
	{ 'n', "updates", "N", flag_set_count, AT(live.updates), "end after this many" },
	{ 'm', "mmap-pages", "N", flag_set_count, AT(record.ring_pages),
	  "pages in each CPU's buffer (1024)" },
	{ 0, "renew", "SECONDS", flag_set_seconds, AT(live.renew_ns),
	  "replace the recorder after this long (600)" },
	{ 'a', "all-cpus", NULL, flag_ignore },
	{ 0 },
};

void live_flags_init(struct live_flags *flags, char **argv)
{
	struct recorder_options *recorder = &flags->record.recording.recorder;

	record_flags_init(&flags->record, argv);
	flags->live = (struct live_options){ &flags->record.recording, &flags->record.symbols,
					     .interval_ns = SECOND_NS, .renew_ns = 600 * SECOND_NS };
	recorder->sampling.exits = true;
	recorder->sampling.counted_ns = LONGEST_COUNTED_NS;
	recorder->sampling.default_hz = LIVE_FREQUENCY_HZ;
}

void live_flags_deinit(struct live_flags *flags)
{
	record_flags_deinit(&flags->record);
}
