/* Makes the records that describe processes, and reads them back as text. */
#pragma once

#include "host/perfdata/record.h"
#include "tests/unit/unit.h"

static inline const struct event *test_event(void)
{
	static struct event_list events;
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
	};

	if (!events.events) {
		event_list_init(&events);
		event_list_add(&events, &attr);
	}
	return event_list_at(&events, 0);
}

static inline struct record fork_record(uint64_t time_ns, int32_t pid, int32_t parent)
{
	return (struct record){ PERF_RECORD_FORK, .event = test_event(), time_ns,
				.task = { pid, parent, pid, parent } };
}

static inline struct record exec_record(uint64_t time_ns, int32_t pid, const char *comm)
{
	return (struct record){ PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, test_event(), time_ns,
				.comm = { pid, pid, comm } };
}

static inline void assert_records(const GByteArray *records, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (struct cursor cur = cursor_make(records->data, records->len, false); cursor_left(&cur);) {
		struct record_header header = record_header_parse(&cur);
		struct cursor body = cursor_slice(&cur, header.size - RECORD_HEADER_SIZE, 1);
		struct record record;
		assert_true(record_parse(test_event(), header, &body, &record));
		g_string_append_printf(text, "%d ", (int)record.time_ns);
		if (record.type == PERF_RECORD_FORK)
			g_string_append_printf(text, "fork %d, ", record.task.pid);
		else if (record.type == PERF_RECORD_COMM)
			g_string_append_printf(text, "%s %d %s, ",
					       record.misc & PERF_RECORD_MISC_COMM_EXEC ? "exec" : "name",
					       record.comm.pid, record.comm.comm);
		else
			g_string_append_printf(text, "map %d %s, ", record.map.pid, record.map.path);
	}
	assert_string_equal(text->str, expected);
}
