#include "host/record/intake.h"

/* Software events ignore the flags that exclude the host or the guests. */
static bool is_excluded(const struct record *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;

	return cpumode_is_guest(record_cpumode(sample)) ? attr->exclude_guest : attr->exclude_host;
}

static void count(struct intake *intake, const struct record *record)
{
	void *pid = GINT_TO_POINTER(record->pid);

	if (record->type == PERF_RECORD_LOST)
		intake->lost += record->lost;
	else if (record->type == PERF_RECORD_SAMPLE && cpumode_is_guest(record_cpumode(record)))
		g_hash_table_insert(
			intake->guest_samples, pid,
			GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(intake->guest_samples, pid)) +
					 1));
	else if (record->type == PERF_RECORD_SAMPLE)
		intake->host_samples++;
}

void intake_add(struct intake *intake, const GByteArray *records)
{
	struct cursor cur = cursor_make(records->data, records->len, false);

	while (cursor_left(&cur) && !intake->full) {
		const uint8_t *start = cur.data + cur.pos;
		struct record_header header = record_header_parse(&cur);
		struct cursor body = cursor_slice(&cur, header.size - RECORD_HEADER_SIZE, 1);
		struct record record;
		if (cur.overrun)
			return;
		if (!record_parse(event_list_match(intake->events, header.type, &body), header, &body,
				  &record))
			continue;
		if (!vm_watch_observe(intake->watch, &record) ||
		    (record.type == PERF_RECORD_SAMPLE && is_excluded(&record)))
			continue;
		intake->full = writer_size(intake->writer) + header.size > intake->size_limit;
		if (!intake->full) {
			writer_add_bytes(intake->writer, start, header.size);
			count(intake, &record);
		}
	}
}
