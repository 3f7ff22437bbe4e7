#include "host/machine/machine_notes.h"

#include "host/base/bytes.h"
#include "host/base/text.h"
#include "host/machine/ksymbols.h"

struct table_numbers {
	GMutex lock;
	GHashTable *by_content;
	uint32_t last;
	bool with_variables;
};

struct note *machine_note_vm(int32_t pid, uint64_t time_ns, const char *name)
{
	struct note *note = note_create(NOTE_VM, pid, time_ns);

	bytes_put_string(note->payload, name);
	return note;
}

struct note *machine_note_unrecorded_vm(int32_t pid, uint64_t time_ns, const char *name)
{
	struct note *note = machine_note_vm(pid, time_ns, name);

	note->kind = NOTE_UNRECORDED_VM;
	return note;
}

struct note *machine_note_helper(int32_t pid, uint64_t time_ns, int32_t hypervisor_pid)
{
	struct note *note = note_create(NOTE_HELPER, pid, time_ns);

	bytes_put_u32(note->payload, (uint32_t)hypervisor_pid);
	return note;
}

struct note *machine_note_vcpu(int32_t pid, uint64_t time_ns, int32_t tid, int32_t index)
{
	struct note *note = note_create(NOTE_VCPU, pid, time_ns);

	bytes_put(note->payload, (int32_t[]){ tid, index }, 8);
	return note;
}

struct note *machine_note_problem(int32_t pid, uint64_t time_ns, const char *problem)
{
	struct note *note = note_create(NOTE_PROBLEM, pid, time_ns);

	bytes_put_string(note->payload, problem);
	return note;
}

static void put_build_id(GByteArray *out, const struct build_id *id)
{
	bytes_put_u8(out, id->size);
	bytes_put(out, id->bytes, id->size);
}

static struct build_id read_build_id(struct cursor *cur)
{
	uint8_t size = cursor_u8(cur);
	return build_id_make(cursor_take(cur, size), size);
}

struct note *machine_note_file(const struct dso *dso, const struct stored_file *stored)
{
	struct note *note = note_create(dso->kind == DSO_JIT ? NOTE_JIT : NOTE_FILE, HOST_PID, 0);
	g_autoptr(GBytes) table = symtab_encode(stored->symbols, 0);

	bytes_put_string(note->payload, dso->path);
	put_build_id(note->payload, &dso->build_id);
	bytes_put(note->payload, (uint32_t[]){ dso->major, dso->minor }, 8);
	bytes_put(note->payload, (uint64_t[]){ dso->inode, dso->generation, stored->bias }, 24);
	bytes_put_string(note->payload, stored->unresolved_reason);
	bytes_put(note->payload, g_bytes_get_data(table, NULL), g_bytes_get_size(table));
	return note;
}

static struct error *apply_file(struct machines *machines, bool is_jit, struct cursor *cur)
{
	struct map_record identity = { .start = UINT64_MAX,
				       .executable = is_jit }; /* Only a 64-bit vdso is ever stored. */
	struct stored_file stored = { 0 };

	identity.path = cursor_string(cur);
	identity.build_id = read_build_id(cur);
	identity.major = cursor_u32(cur);
	identity.minor = cursor_u32(cur);
	identity.inode = cursor_u64(cur);
	identity.generation = cursor_u64(cur);
	identity.pid = (int32_t)identity.generation;
	stored.bias = cursor_u64(cur);
	stored.unresolved_reason = text_intern(machines->strings, cursor_string(cur));
	size_t size = cursor_left(cur);
	TRY(symtab_decode(cursor_take(cur, size), size, &stored.symbols));
	struct dso *dso = dsos_add(&machines->dsos, machines->host, &identity);
	symtab_destroy(dso->stored.symbols);
	dso->stored = stored;
	return NULL;
}

struct table_numbers *table_numbers_create(bool with_variables)
{
	struct table_numbers *numbers = g_new0(struct table_numbers, 1);

	g_mutex_init(&numbers->lock);
	numbers->with_variables = with_variables;
	numbers->by_content =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	return numbers;
}

struct table_numbers *table_numbers_create_after(struct table_numbers *earlier)
{
	struct table_numbers *numbers = table_numbers_create(earlier->with_variables);
	LOCK_SCOPE(&earlier->lock);

	numbers->last = earlier->last;
	return numbers;
}

void table_numbers_destroy(struct table_numbers *numbers)
{
	g_hash_table_unref(numbers->by_content);
	g_mutex_clear(&numbers->lock);
	g_free(numbers);
}

/* Tables have no time, so that they come before every kernel that refers to them. */
static uint32_t number_table(const struct code_region *region, struct table_numbers *numbers,
			     GPtrArray *notes)
{
	if (!symtab_count(region->symbols))
		return 0;
	g_autoptr(GBytes) content = symtab_encode(region->symbols, region->origin);
	LOCK_SCOPE(&numbers->lock);
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers->by_content, content));

	if (!number) {
		number = ++numbers->last;
		struct note *note = note_create(NOTE_SYMBOLS, HOST_PID, 0);
		bytes_put_u32(note->payload, number);
		bytes_put(note->payload, g_bytes_get_data(content, NULL), g_bytes_get_size(content));
		g_ptr_array_add(notes, note);
		g_hash_table_insert(numbers->by_content, TAKE(content), GUINT_TO_POINTER(number));
	}
	return number;
}

static void put_region(GByteArray *out, const struct code_region *region, uint32_t table)
{
	bytes_put_string(out, region->name);
	bytes_put_u64(out, region->start);
	bytes_put_u64(out, region->size);
	bytes_put_u8(out, region->start_is_base);
	put_build_id(out, &region->build_id);
	bytes_put_u32(out, table);
}

static struct symtab *read_table(const struct machines *machines, struct cursor *cur)
{
	struct symtab *table =
		g_hash_table_lookup(machines->symbol_tables, GUINT_TO_POINTER(cursor_u32(cur)));

	return table ? symtab_share(table) : NULL;
}

static void read_region(const struct machines *machines, struct cursor *cur, struct code_region *region)
{
	region->start = cursor_u64(cur);
	region->size = cursor_u64(cur);
	region->start_is_base = cursor_u8(cur);
	region->build_id = read_build_id(cur);
	region->symbols = read_table(machines, cur);
}

void machine_note_kernel(int32_t pid, uint64_t time_ns, const struct kernel_symbols *kernel,
			 struct table_numbers *numbers, GPtrArray *notes)
{
	struct note *note = note_create(NOTE_KERNEL, pid, time_ns);

	bytes_put_string(note->payload, kernel->source);
	bytes_put_string(note->payload, kernel->release);
	bytes_put_u64(note->payload, kernel->text_address);
	bytes_put_u64(note->payload, kernel->stext_address);
	put_region(note->payload, &kernel->text, number_table(&kernel->text, numbers, notes));
	bytes_put_u32(note->payload, kernel->modules->len);
	for (size_t i = 0; i < kernel->modules->len; i++) {
		const struct code_region *module = kernel_symbols_module(kernel, i);
		put_region(note->payload, module, number_table(module, numbers, notes));
	}
	bytes_put_u32(
		note->payload,
		number_table(&(struct code_region){ .symbols = numbers->with_variables ? kernel->variables
										       : NULL },
			     numbers, notes));
	bytes_put(note->payload, kernel->well_known, sizeof(kernel->well_known));
	g_ptr_array_add(notes, note);
}

static void apply_kernel(struct machines *machines, struct machine *machine, struct cursor *cur)
{
	struct kernel_symbols *symbols = kernel_symbols_create(cursor_string(cur));
	const char *release = cursor_string(cur);

	g_ptr_array_add(machines->recorded_kernels, symbols);
	symbols->release = *release ? g_strdup(release) : NULL;
	symbols->text_address = cursor_u64(cur);
	symbols->stext_address = cursor_u64(cur);
	cursor_string(cur);
	read_region(machines, cur, &symbols->text);
	for (uint32_t count = cursor_u32(cur); count && !cur->overrun; count--)
		read_region(machines, cur, kernel_symbols_add_module(symbols, cursor_string(cur)));
	if (cursor_left(cur))
		symbols->variables = read_table(machines, cur);
	for (int mark = 0; mark < WELL_KNOWN_SYMBOLS && cursor_left(cur); mark++)
		symbols->well_known[mark] = cursor_u64(cur);
	if (cur->overrun)
		return;
	/* A first note also covers the samples before it. */
	if (machine->kernel->recorded)
		machines_change_kernel(machines, machine);
	machine->kernel->recorded = symbols;
}

static struct error *apply_symbols(struct machines *machines, struct cursor *cur)
{
	uint32_t number = cursor_u32(cur);
	size_t size = cursor_left(cur);
	struct symtab *table;

	TRY(symtab_decode(cursor_take(cur, size), size, &table));
	if (machines->options.symtabs)
		symtab_pool_exchange(machines->options.symtabs, &table);
	g_hash_table_insert(machines->symbol_tables, GUINT_TO_POINTER(number), table);
	return NULL;
}

static void apply_vm(struct machines *machines, struct machine *guest, const char *name)
{
	if (*name && !machine_is_host(guest))
		guest->vm_name = g_string_chunk_insert_const(machines->strings, name);
}

static void apply_vcpu(struct machines *machines, int32_t pid, struct cursor *cur)
{
	int32_t tid = (int32_t)cursor_u32(cur), index = (int32_t)cursor_u32(cur);

	if (!cur->overrun && index >= 0)
		machines_set_vcpu(machines, threads_get(&machines->host->threads, pid, tid, NO_CPU), index);
}

static void apply_helper(struct threads *threads, int32_t pid, struct cursor *cur)
{
	int32_t hypervisor_pid = (int32_t)cursor_u32(cur);

	if (pid > 0 && hypervisor_pid > 0)
		threads_process(threads, pid)->served = threads_process(threads, hypervisor_pid);
}

struct error *machine_notes_apply(struct machines *machines, const struct note *note)
{
	struct cursor cur = note_payload(note);
	struct machine *machine;

	switch (note->kind) {
	case NOTE_VM:
	case NOTE_UNRECORDED_VM:
		machines_get(machines, note->pid)->is_recorded |= note->kind == NOTE_VM;
		apply_vm(machines, machines_get(machines, note->pid), cursor_string(&cur));
		break;
	case NOTE_VCPU:
		apply_vcpu(machines, note->pid, &cur);
		break;
	case NOTE_HELPER:
		apply_helper(&machines->host->threads, note->pid, &cur);
		break;
	case NOTE_PROBLEM:
		machines_get(machines, note->pid)->problem =
			text_intern(machines->strings, cursor_string(&cur));
		break;
	case NOTE_FILE:
	case NOTE_JIT:
		return apply_file(machines, note->kind == NOTE_JIT, &cur);
	case NOTE_PROGRAMS:
		ksymbols_apply_note(machines, machines_get(machines, note->pid), &cur);
		break;
	case NOTE_CODE:
		machine = machines_get(machines, note->pid);
		saved_text_load(&machine->saved_text, machine->kernel->recorded, &cur);
		break;
	case NOTE_SYMBOLS:
		return apply_symbols(machines, &cur);
	case NOTE_KERNEL:
		apply_kernel(machines, machines_get(machines, note->pid), &cur);
		break;
	default:
		guest_tasks_apply(&machines->guest_tasks, note, &cur);
		break;
	}
	return cur.overrun ? error_new("a note of kind %u about pid %d is damaged", note->kind, note->pid)
			   : NULL;
}
