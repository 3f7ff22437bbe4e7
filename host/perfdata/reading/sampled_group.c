#include "host/perfdata/reading/sampled_group.h"

void sampled_groups_init(struct sampled_groups *groups)
{
	intern_init(&groups->latest, 2, 1);
	groups->members = g_array_new(FALSE, FALSE, sizeof(struct group_member));
}

void sampled_groups_deinit(struct sampled_groups *groups)
{
	intern_deinit(&groups->latest);
	g_array_unref(groups->members);
}

/* A counter's value that has fallen belongs to a new thread that reuses a tid. */
static uint64_t count_since(struct sampled_groups *groups, const struct record *sample, uint64_t id,
			    uint64_t value)
{
	uint64_t key[] = { id, sample->event->attr.inherit ? (uint32_t)sample->tid : 0 };
	uint64_t *latest = intern_value(&groups->latest, intern_add(&groups->latest, key));
	uint64_t count = value >= *latest ? value - *latest : value;

	*latest = value;
	return count;
}

const GArray *sampled_groups_split(struct sampled_groups *groups, const struct event_list *events,
				   const struct record *sample)
{
	uint64_t format = sample->event->attr.read_format;
	size_t times =
		count_fields(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	bool is_group = format & PERF_FORMAT_GROUP, has_own = false;
	struct cursor counters = sample->sample.counters;

	g_array_set_size(groups->members, 0);
	/* A group has its size and its times before the values. A lone value has the times before its id. */
	cursor_take_array(&counters, is_group ? 1 + times : 0, 8);
	while (cursor_left(&counters)) {
		uint64_t value = cursor_u64(&counters);
		cursor_take_array(&counters, is_group ? 0 : times, 8);
		uint64_t id = cursor_u64(&counters);
		cursor_take_array(&counters, count_fields(format & PERF_FORMAT_LOST), 8);
		struct group_member member = { event_list_find(events, id) };
		if (!member.event)
			continue;
		member.period = count_since(groups, sample, id, value);
		has_own |= member.event == sample->event;
		if (member.period || member.event == sample->event)
			g_array_append_val(groups->members, member);
	}
	if (!has_own)
		g_array_append_vals(groups->members,
				    &(struct group_member){ event_list_at(events, sample->event->index),
							    sample->sample.period },
				    1);
	return groups->members;
}
