#include "host/machine/ksymbols.h"

#include "host/base/bytes.h"

void ksymbols_add(struct kernel *kernel, struct mapping mapping)
{
	addr_space_insert(&kernel->ksymbols, &mapping);
	kernel->made_start = MIN(kernel->made_start, mapping.start);
	kernel->made_last = MAX(kernel->made_last, mapping.end - 1);
}

void ksymbols_apply_symbol(struct machines *machines, struct machine *machine,
			   const struct ksymbol_record *symbol)
{
	bool removed = symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER || !*symbol->name;
	uint32_t dso = removed ? DSO_UNKNOWN : dsos_add_kernel_code(&machines->dsos, machine, symbol)->id;

	ksymbols_add(
		machine->kernel,
		(struct mapping){ symbol->address, range_end(symbol->address, symbol->size), 0, dso, true });
}

static void put_program(struct note *note, const struct guest_program *program, bool present)
{
	bytes_put_u64(note->payload, program->start);
	bytes_put_u32(note->payload, (uint32_t)(program->end - program->start));
	bytes_put_string(note->payload, present ? program->name : "");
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
 * Between two looks a program may have come or gone at any moment. So a new one is named from the earlier
 * look, and an old one until the later. Where one took the other's place, neither is.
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

void ksymbols_apply_note(struct machines *machines, struct machine *guest, struct cursor *cur)
{
	while (cursor_left(cur) && !cur->overrun) {
		struct ksymbol_record symbol = { .address = cursor_u64(cur),
						 .kind = PERF_RECORD_KSYMBOL_TYPE_BPF };
		symbol.size = cursor_u32(cur);
		symbol.name = cursor_string(cur);
		ksymbols_apply_symbol(machines, guest, &symbol);
	}
}
