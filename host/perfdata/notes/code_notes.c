#include "host/perfdata/notes/code_notes.h"

#include "host/base/bytes.h"

void program_change_put(struct note *note, const struct program_change *change)
{
	bytes_put_u64(note->payload, change->address);
	bytes_put_u32(note->payload, change->size);
	bytes_put_string(note->payload, change->name);
}

bool program_change_next(struct cursor *changes, struct program_change *ret)
{
	if (!cursor_left(changes))
		return false;
	ret->address = cursor_u64(changes);
	ret->size = cursor_u32(changes);
	ret->name = cursor_string(changes);
	return !changes->overrun;
}

static void put_program(struct note *note, const struct guest_program *program, bool present)
{
	program_change_put(note, &(struct program_change){ program->start,
							   (uint32_t)(program->end - program->start),
							   present ? program->name : "" });
}

/* Those of @programs that @others lacks. */
static GPtrArray *only_in(const GArray *programs, const GArray *others)
{
	g_autoptr(GHashTable) by_start = g_hash_table_new(g_int64_hash, g_int64_equal);
	GPtrArray *only = g_ptr_array_new();

	for (size_t i = 0; i < others->len; i++)
		g_hash_table_add(by_start, &g_array_index(others, struct guest_program, i));
	for (size_t i = 0; i < programs->len; i++) {
		struct guest_program *program = &g_array_index(programs, struct guest_program, i);
		const struct guest_program *other = g_hash_table_lookup(by_start, program);
		if (!other || other->end != program->end || !g_str_equal(other->name, program->name))
			g_ptr_array_add(only, program);
	}
	return only;
}

static bool overlaps_any(const struct guest_program *program, const GPtrArray *others)
{
	for (size_t i = 0; i < others->len; i++) {
		const struct guest_program *other = others->pdata[i];
		if (program->start < other->end && other->start < program->end)
			return true;
	}
	return false;
}

/*
 * A program may have been loaded or unloaded at any moment between two scans. So a new program is named from
 * the earlier scan on, and an old one until the later. Where the two overlap, neither is named in between.
 */
void ksymbols_note_programs(int32_t pid, const GArray *before, uint64_t before_ns, const GArray *now,
			    uint64_t now_ns, GPtrArray *notes)
{
	g_autoptr(GPtrArray) gone = only_in(before, now), come = only_in(now, before);

	if (!gone->len && !come->len)
		return;
	struct note *early = note_create(NOTE_PROGRAMS, pid, before_ns),
		    *late = note_create(NOTE_PROGRAMS, pid, now_ns);
	for (size_t i = 0; i < gone->len; i++)
		put_program(late, gone->pdata[i], false);
	for (size_t i = 0; i < come->len; i++) {
		put_program(early, come->pdata[i], !overlaps_any(come->pdata[i], gone));
		put_program(late, come->pdata[i], true);
	}
	g_ptr_array_add(notes, early);
	g_ptr_array_add(notes, late);
}

struct note *saved_text_note(int32_t pid)
{
	return note_create(NOTE_CODE, pid, INT64_MAX);
}

void saved_text_note_add(struct note *note, uint64_t address, const uint8_t *bytes, size_t size)
{
	bytes_put_u64(note->payload, address);
	bytes_put_u32(note->payload, (uint32_t)size);
	bytes_put(note->payload, bytes, size);
}

bool saved_function_next(struct cursor *functions, struct saved_function *ret)
{
	if (!cursor_left(functions))
		return false;
	ret->address = cursor_u64(functions);
	ret->size = cursor_u32(functions);
	ret->bytes = cursor_take(functions, ret->size);
	return !functions->overrun;
}
