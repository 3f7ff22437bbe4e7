#include "host/perfdata/notes/quota_notes.h"

#include "host/base/bytes.h"
#include "host/perfdata/format.h"

static struct note *start_note(enum quota_note_kind kind, uint64_t time_ns)
{
	struct note *note = note_create(NOTE_QUOTA, HOST_PID, time_ns);

	bytes_put_u32(note->payload, kind);
	return note;
}

uint32_t quota_note_open(const struct note *note, struct cursor *ret_body)
{
	*ret_body = note_payload(note);
	return cursor_u32(ret_body);
}

struct note *quota_cgroup_note_encode(uint64_t time_ns, const struct quota_cgroup_note *cgroup)
{
	struct note *note = start_note(QUOTA_NOTE_CGROUP, time_ns);

	bytes_put_u32(note->payload, cgroup->number);
	bytes_put_u64(note->payload, cgroup->quota_ns);
	bytes_put_u64(note->payload, cgroup->period_ns);
	bytes_put_string(note->payload, cgroup->path);
	return note;
}

struct quota_cgroup_note quota_cgroup_note_read(struct cursor *body)
{
	struct quota_cgroup_note cgroup = { .number = cursor_u32(body) };

	cgroup.quota_ns = cursor_u64(body);
	cgroup.period_ns = cursor_u64(body);
	cgroup.path = cursor_string(body);
	return cgroup;
}

struct note *quota_thread_note_create(uint64_t time_ns, int32_t tid)
{
	struct note *note = start_note(QUOTA_NOTE_THREAD, time_ns);

	bytes_put_u32(note->payload, (uint32_t)tid);
	return note;
}

void quota_thread_note_add(struct note *note, uint32_t cgroup)
{
	bytes_put_u32(note->payload, cgroup);
}

int32_t quota_thread_note_read_tid(struct cursor *body)
{
	return (int32_t)cursor_u32(body);
}

bool quota_thread_note_next(struct cursor *body, uint32_t *ret_cgroup)
{
	if (cursor_left(body) < sizeof(*ret_cgroup))
		return false;
	*ret_cgroup = cursor_u32(body);
	return true;
}

struct note *quota_counters_note_create(uint64_t time_ns)
{
	return start_note(QUOTA_NOTE_COUNTERS, time_ns);
}

void quota_counters_note_add(struct note *note, const struct quota_counters *counters)
{
	bytes_put_u32(note->payload, counters->cgroup);
	bytes_put_u64(note->payload, counters->nr_throttled);
	bytes_put_u64(note->payload, counters->throttled_ns);
}

bool quota_counters_note_next(struct cursor *body, struct quota_counters *ret)
{
	if (!cursor_left(body))
		return false;
	ret->cgroup = cursor_u32(body);
	ret->nr_throttled = cursor_u64(body);
	ret->throttled_ns = cursor_u64(body);
	return !body->overrun;
}
