#include "host/record/thinning.h"

#include "host/perfdata/notes/drops.h"

enum {
	BAD_CHECKS = 2, /* One alone may be a hiccup. */
	GOOD_CHECKS = 30,
	MOST_THINNED = 64,
};

struct step {
	uint64_t time_ns;
	uint32_t one_in;
};

void thinning_init(struct thinning *thinning)
{
	*thinning = (struct thinning){ g_array_new(FALSE, FALSE, sizeof(struct step)), drop_list_create() };
}

void thinning_deinit(struct thinning *thinning)
{
	g_array_unref(thinning->steps);
	g_array_unref(thinning->drops);
}

static uint32_t one_in_at(const struct thinning *thinning, uint64_t time_ns)
{
	for (guint i = thinning->steps->len; i--;) {
		if (g_array_index(thinning->steps, struct step, i).time_ns <= time_ns)
			return g_array_index(thinning->steps, struct step, i).one_in;
	}
	return 1;
}

/* One VM whose worker is behind must not cost the others their samples. */
static bool are_most_behind(struct thinning *thinning, const GArray *drops, size_t vms)
{
	size_t behind = 0;

	for (size_t i = 0; i < drops->len; i++) {
		const struct drop *drop = &g_array_index(drops, struct drop, i);
		if (drop->cause != DROP_BEHIND)
			continue;
		struct drop *before = drop_list_get(thinning->drops, drop->pid, drop->cause);
		behind += drop->count > before->count;
		before->count = drop->count;
	}
	return 2 * behind > vms;
}

uint32_t thinning_check(struct thinning *thinning, uint64_t time_ns, uint64_t lost, const GArray *drops,
			size_t vms)
{
	bool is_behind = are_most_behind(thinning, drops, vms) || lost > thinning->lost;
	uint32_t before = one_in_at(thinning, UINT64_MAX), one_in = before;

	thinning->lost = lost;
	thinning->bad_checks = is_behind ? thinning->bad_checks + 1 : 0;
	thinning->good_checks = is_behind ? 0 : thinning->good_checks + 1;
	if (thinning->bad_checks == BAD_CHECKS)
		one_in = MIN(2 * before, MOST_THINNED);
	else if (thinning->good_checks == GOOD_CHECKS)
		one_in = MAX(before / 2, 1);
	thinning->bad_checks %= BAD_CHECKS;
	thinning->good_checks %= GOOD_CHECKS;
	if (one_in == before)
		return 0;
	g_array_append_vals(thinning->steps, &(struct step){ time_ns, one_in }, 1);
	return one_in;
}

void thinning_weigh(const struct thinning *thinning, struct record *sample, uint8_t *bytes)
{
	if (!thinning->steps->len || sample->event->is_auxiliary ||
	    sample->event->attr.type == PERF_TYPE_TRACEPOINT)
		return;
	sample->sample.period *= one_in_at(thinning, sample->time_ns);
	memcpy(bytes + RECORD_HEADER_SIZE + sample->event->layout.period, &sample->sample.period,
	       sizeof(sample->sample.period));
}
