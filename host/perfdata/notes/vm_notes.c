#include "host/perfdata/notes/vm_notes.h"

#include "host/base/bytes.h"

struct note *machine_note_vm(int32_t pid, uint64_t time_ns, const struct vm_names *names)
{
	struct note *note = note_text_encode(NOTE_VM, pid, time_ns, names->name);

	bytes_put_string(note->payload, names->uuid);
	bytes_put_string(note->payload, names->id);
	bytes_put_string(note->payload, names->display_name);
	return note;
}

bool vm_note_decode(const struct note *note, struct vm_names *ret)
{
	const char **fields[] = { &ret->name, &ret->uuid, &ret->id, &ret->display_name };
	struct cursor cur = note_payload(note);

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		const char *text = !i || cursor_left(&cur) ? cursor_string(&cur) : "";
		*fields[i] = text && *text ? text : NULL;
	}
	return !cur.overrun;
}

struct note *machine_note_unrecorded_vm(int32_t pid, uint64_t time_ns, const char *name)
{
	return note_text_encode(NOTE_UNRECORDED_VM, pid, time_ns, name);
}

struct note *machine_note_problem(int32_t pid, uint64_t time_ns, const char *problem)
{
	return note_text_encode(NOTE_PROBLEM, pid, time_ns, problem);
}

struct note *machine_note_vcpu(int32_t pid, uint64_t time_ns, int32_t tid, int32_t index)
{
	struct note *note = note_create(NOTE_VCPU, pid, time_ns);

	bytes_put(note->payload, (int32_t[]){ tid, index }, 8);
	return note;
}

bool vcpu_note_decode(const struct note *note, struct vcpu_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->tid = (int32_t)cursor_u32(&cur);
	ret->index = (int32_t)cursor_u32(&cur);
	return !cur.overrun;
}

struct note *machine_note_helper(int32_t pid, uint64_t time_ns, int32_t hypervisor_pid)
{
	struct note *note = note_create(NOTE_HELPER, pid, time_ns);

	bytes_put_u32(note->payload, (uint32_t)hypervisor_pid);
	return note;
}

bool helper_note_decode(const struct note *note, int32_t *ret_hypervisor_pid)
{
	struct cursor cur = note_payload(note);

	*ret_hypervisor_pid = (int32_t)cursor_u32(&cur);
	return !cur.overrun;
}
