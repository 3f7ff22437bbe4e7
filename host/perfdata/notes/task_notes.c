#include "host/perfdata/notes/task_notes.h"

#include "host/perfdata/notes/note_fields.h"

struct note *task_note_encode(int32_t vm, const struct task_note *task)
{
	struct note *note = note_create(NOTE_TASK, vm, 0);

	bytes_put(note->payload,
		  (uint32_t[]){ task->number, (uint32_t)task->pid, (uint32_t)task->tid, task->space }, 16);
	bytes_put_string(note->payload, task->comm);
	bytes_put_string(note->payload, task->exe);
	bytes_put_string(note->payload, task->cgroup);
	return note;
}

bool task_note_decode(const struct note *note, struct task_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->number = cursor_u32(&cur);
	ret->pid = (int32_t)cursor_u32(&cur);
	ret->tid = (int32_t)cursor_u32(&cur);
	ret->space = cursor_u32(&cur);
	ret->comm = cursor_string(&cur);
	bool has_more = cursor_left(&cur);
	ret->exe = has_more ? cursor_string(&cur) : "";
	ret->cgroup = has_more ? cursor_string(&cur) : "";
	return !cur.overrun;
}

struct note *task_map_note_encode(int32_t vm, const struct task_map_note *map)
{
	struct note *note = note_create(NOTE_TASK_MAP, vm, 0);

	bytes_put(note->payload, (uint32_t[]){ map->space, map->file }, 8);
	bytes_put(note->payload, (uint64_t[]){ map->start, map->end, map->file_off }, 24);
	return note;
}

bool task_map_note_decode(const struct note *note, struct task_map_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->space = cursor_u32(&cur);
	ret->file = cursor_u32(&cur);
	ret->start = cursor_u64(&cur);
	ret->end = cursor_u64(&cur);
	ret->file_off = cursor_u64(&cur);
	return !cur.overrun;
}

struct note *guest_note_file(int32_t vm, uint32_t number, const char *path, const struct build_id *id)
{
	struct note *note = note_create(NOTE_TASK_FILE, vm, 0);

	bytes_put_u32(note->payload, number);
	bytes_put_string(note->payload, path);
	note_put_build_id(note->payload, id);
	return note;
}

bool task_file_note_decode(const struct note *note, struct task_file_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->number = cursor_u32(&cur);
	ret->path = cursor_string(&cur);
	ret->build_id = note_read_build_id(&cur);
	return !cur.overrun;
}

struct note *guest_note_names(int32_t vm, uint32_t file, uint64_t bias, const char *unresolved_reason)
{
	struct note *note = note_create(NOTE_TASK_NAMES, vm, 0);

	bytes_put_u32(note->payload, file);
	bytes_put_u64(note->payload, bias);
	bytes_put_string(note->payload, unresolved_reason);
	return note;
}

void guest_note_put_function(struct note *names, uint64_t file_off, uint64_t size, const char *name)
{
	bytes_put_varint(names->payload, file_off);
	bytes_put_varint(names->payload, size);
	bytes_put_string(names->payload, name);
}

bool task_names_note_decode(const struct note *note, struct task_names_note *ret)
{
	struct cursor cur = note_payload(note);

	ret->file = cursor_u32(&cur);
	ret->bias = cursor_u64(&cur);
	ret->unresolved_reason = cursor_string(&cur);
	ret->functions = cursor_rest(&cur);
	return !cur.overrun;
}

bool task_function_next(struct cursor *functions, struct task_function *ret)
{
	if (!cursor_left(functions))
		return false;
	ret->file_off = cursor_varint(functions);
	ret->size = cursor_varint(functions);
	ret->name = cursor_string(functions);
	return !functions->overrun;
}

struct note *task_entries_note(enum note_kind kind, int32_t vm, uint32_t file)
{
	struct note *note = note_create(kind, vm, 0);

	bytes_put_u32(note->payload, file);
	return note;
}

uint32_t task_entries_open(const struct note *note, struct cursor *ret)
{
	*ret = note_payload(note);
	return cursor_u32(ret);
}

void task_entry_put(struct note *note, uint64_t file_off, const void *bytes, size_t size)
{
	bytes_put_varint(note->payload, file_off);
	bytes_put_varint(note->payload, size);
	bytes_put(note->payload, bytes, size);
}

bool task_entry_next(struct cursor *entries, struct task_entry *ret)
{
	if (!cursor_left(entries))
		return false;
	ret->file_off = cursor_varint(entries);
	ret->bytes = cursor_slice(entries, cursor_varint(entries), 1);
	return !entries->overrun;
}

void task_line_put(GByteArray *lines, const struct task_line *line)
{
	bytes_put_string(lines, line->function);
	bytes_put_string(lines, line->path);
	bytes_put_varint(lines, line->number);
}

bool task_line_next(struct cursor *lines, struct task_line *ret)
{
	ret->function = cursor_string(lines);
	ret->path = cursor_string(lines);
	ret->number = (uint32_t)cursor_varint(lines);
	return !lines->overrun;
}

struct note *user_chain_note_encode(int32_t pid, uint64_t time_ns, int32_t tid, const struct chain *chain)
{
	struct note *note = note_create(NOTE_USER_CHAIN, pid, time_ns);

	bytes_put_u32(note->payload, (uint32_t)tid);
	bytes_put(note->payload, chain->words, chain->count * sizeof(*chain->words));
	return note;
}

bool user_chain_note_decode(const struct note *note, int32_t *ret_tid, struct cursor *ret_words)
{
	struct cursor cur = note_payload(note);

	*ret_tid = (int32_t)cursor_u32(&cur);
	*ret_words = cursor_rest(&cur);
	return !cur.overrun && ret_words->size % sizeof(uint64_t) == 0;
}

void guest_note_put_chain(struct note *chains, uint64_t number, const uint64_t *words, size_t count)
{
	bytes_put_varint(chains->payload, number);
	bytes_put_varint(chains->payload, count);
	bytes_put(chains->payload, words, count * sizeof(*words));
}

bool numbered_chain_next(struct cursor *chains, struct numbered_chain *ret)
{
	if (!cursor_left(chains))
		return false;
	ret->number = cursor_varint(chains);
	ret->words = cursor_slice(chains, cursor_varint(chains), sizeof(uint64_t));
	return !chains->overrun;
}
