#include "host/perfdata/notes/vcpu_notes.h"

#include "host/base/bytes.h"

enum {
	HAS_VECTOR = 1,
	HAS_ERROR = 2,
	HAS_ADDRESS = 4,
};

static struct note *encode_three(enum note_kind kind, int32_t pid, uint64_t time_ns, const uint32_t *words)
{
	struct note *note = note_create(kind, pid, time_ns);

	bytes_put(note->payload, words, 3 * sizeof(*words));
	return note;
}

struct note *run_note_encode(int32_t pid, uint64_t time_ns, const struct run_note *run)
{
	return encode_three(NOTE_RUN, pid, time_ns,
			    (uint32_t[]){ (uint32_t)run->tid, (uint32_t)run->vcpu, run->vm_number });
}

bool run_note_decode(const struct note *note, struct run_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->tid = (int32_t)cursor_u32(&cur);
	ret->vcpu = (int32_t)cursor_u32(&cur);
	ret->vm_number = cursor_u32(&cur);
	return !cur.overrun;
}

struct note *msr_note_encode(int32_t pid, uint64_t time_ns, const struct msr_note *msr)
{
	return encode_three(NOTE_MSR, pid, time_ns,
			    (uint32_t[]){ (uint32_t)msr->tid, msr->number, msr->is_write });
}

bool msr_note_decode(const struct note *note, struct msr_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->tid = (int32_t)cursor_u32(&cur);
	ret->number = cursor_u32(&cur);
	ret->is_write = cursor_u32(&cur);
	return !cur.overrun;
}

struct note *event_note_encode(int32_t pid, uint64_t time_ns, const struct event_note *event)
{
	struct note *note = encode_three(NOTE_EVENT, pid, time_ns,
					 (uint32_t[]){ event->kind, event->flags, (uint32_t)event->tid });
	const struct fault *fault = &event->fault;

	bytes_put_u8(note->payload, (fault->has_vector ? HAS_VECTOR : 0) |
					    (fault->has_error ? HAS_ERROR : 0) |
					    (fault->has_address ? HAS_ADDRESS : 0));
	bytes_put_u8(note->payload, fault->vector);
	bytes_put_varint(note->payload, fault->error);
	bytes_put_varint(note->payload, fault->address);
	bytes_put_varint(note->payload, event->target);
	bytes_put_varint(note->payload, event->line);
	bytes_put_string(note->payload, event->ucall);
	bytes_put_string(note->payload, event->expression);
	bytes_put_string(note->payload, event->message);
	bytes_put_string(note->payload, event->file);
	bytes_put(note->payload, event->chain.data, event->chain.size);
	return note;
}

static struct fault decode_fault(struct cursor *cur)
{
	uint8_t parts = cursor_u8(cur);
	struct fault fault = { .has_vector = parts & HAS_VECTOR,
			       .has_error = parts & HAS_ERROR,
			       .has_address = parts & HAS_ADDRESS };

	fault.vector = cursor_u8(cur);
	fault.error = cursor_varint(cur);
	fault.address = cursor_varint(cur);
	return fault;
}

bool event_note_decode(const struct note *note, struct event_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->kind = cursor_u32(&cur);
	ret->flags = cursor_u32(&cur);
	ret->tid = (int32_t)cursor_u32(&cur);
	ret->fault = decode_fault(&cur);
	ret->target = cursor_varint(&cur);
	ret->line = (uint32_t)cursor_varint(&cur);
	ret->ucall = cursor_string(&cur);
	ret->expression = cursor_string(&cur);
	ret->message = cursor_string(&cur);
	ret->file = cursor_string(&cur);
	ret->chain = cursor_rest(&cur);
	return !cur.overrun && ret->chain.size % sizeof(uint64_t) == 0;
}

struct note *end_note_encode(int32_t pid, uint64_t time_ns, const struct end_note *end)
{
	struct note *note = note_create(NOTE_PROCESS_END, pid, time_ns);

	bytes_put_u32(note->payload, end->status);
	bytes_put_u32(note->payload, end->was_stopped);
	bytes_put_string(note->payload, end->no_events);
	return note;
}

bool end_note_decode(const struct note *note, struct end_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->status = cursor_u32(&cur);
	ret->was_stopped = cursor_u32(&cur);
	ret->no_events = cursor_string(&cur);
	return !cur.overrun;
}
