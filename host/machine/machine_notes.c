#include "host/machine/machine_notes.h"

#include "host/base/text.h"
#include "host/machine/devices.h"
#include "host/machine/guest_elf.h"
#include "host/machine/ksymbols.h"
#include "host/perfdata/notes/file_note.h"
#include "host/perfdata/notes/vcpu_notes.h"

_Static_assert((int)WELL_KNOWN_SYMBOLS == (int)KERNEL_NOTE_WELL_KNOWN,
	       "a kernel note holds every well-known symbol");

struct note *machine_note_file(const struct dso *dso, const struct stored_file *stored)
{
	g_autoptr(GBytes) frame = symtab_encode(stored->symbols, 0);

	return file_note_encode(&(struct file_note){
		.is_jit = dso->kind == DSO_JIT,
		.path = dso->path,
		.build_id = dso->build_id,
		.major = dso->major,
		.minor = dso->minor,
		.inode = dso->inode,
		.generation = dso->generation,
		.bias = stored->bias,
		.unresolved_reason = stored->unresolved_reason,
		.frame = g_bytes_get_data(frame, NULL),
		.frame_size = g_bytes_get_size(frame),
	});
}

static uint32_t number_table(const struct symtab *table, uint64_t origin, struct table_numbers *numbers,
			     GPtrArray *notes)
{
	if (!symtab_count(table) && !symtab_has_frame(table))
		return 0;
	g_autoptr(GBytes) frame = symtab_encode(table, origin);
	return table_numbers_add(numbers, frame, notes);
}

static struct region_note region_to_note(const struct code_region *region, struct table_numbers *numbers,
					 GPtrArray *notes)
{
	return (struct region_note){
		.name = region->name,
		.start = region->start,
		.size = region->size,
		.start_is_base = region->start_is_base,
		.build_id = region->build_id,
		.table = number_table(region->symbols, region->origin, numbers, notes),
	};
}

void machine_note_kernel(int32_t pid, uint64_t time_ns, const struct kernel_symbols *kernel,
			 struct table_numbers *numbers, GPtrArray *notes)
{
	SCOPED(kernel_note_deinit)
	struct kernel_note noted = {
		.source = kernel->source,
		.release = kernel->release,
		.text_address = kernel->text_address,
		.stext_address = kernel->stext_address,
		.text = region_to_note(&kernel->text, numbers, notes),
		.modules = g_array_new(FALSE, FALSE, sizeof(struct region_note)),
	};

	for (size_t i = 0; i < kernel->modules->len; i++) {
		struct region_note module = region_to_note(kernel_symbols_module(kernel, i), numbers, notes);
		g_array_append_val(noted.modules, module);
	}
	if (table_numbers_want_variables(numbers))
		noted.variables = number_table(kernel->variables, 0, numbers, notes);
	memcpy(noted.well_known, kernel->well_known, sizeof(noted.well_known));
	g_ptr_array_add(notes, kernel_note_encode(pid, time_ns, &noted));
}

static struct symtab *share_table(GHashTable *tables, uint32_t number)
{
	struct symtab *table = tables ? g_hash_table_lookup(tables, GUINT_TO_POINTER(number)) : NULL;

	return table ? symtab_share(table) : NULL;
}

static void region_from_note(const struct region_note *noted, GHashTable *tables, struct code_region *region)
{
	region->start = noted->start;
	region->size = noted->size;
	region->start_is_base = noted->start_is_base;
	region->build_id = noted->build_id;
	region->symbols = share_table(tables, noted->table);
}

struct kernel_symbols *kernel_symbols_from_note(const struct kernel_note *noted, GHashTable *tables)
{
	struct kernel_symbols *kernel = kernel_symbols_create(noted->source);

	kernel->release = noted->release && *noted->release ? g_strdup(noted->release) : NULL;
	kernel->text_address = noted->text_address;
	kernel->stext_address = noted->stext_address;
	region_from_note(&noted->text, tables, &kernel->text);
	for (size_t i = 0; i < noted->modules->len; i++) {
		const struct region_note *module = kernel_note_module(noted, i);
		region_from_note(module, tables, kernel_symbols_add_module(kernel, module->name));
	}
	kernel->variables = share_table(tables, noted->variables);
	memcpy(kernel->well_known, noted->well_known, sizeof(kernel->well_known));
	return kernel;
}

static struct error *damaged(const struct note *note)
{
	return error_new("a note of kind %u about pid %d is damaged", note->kind, note->pid);
}

static struct error *apply_file(struct machines *machines, const struct note *note)
{
	struct file_note file;

	if (!file_note_decode(note, &file))
		return damaged(note);
	struct stored_file stored = { .bias = file.bias,
				      .unresolved_reason =
					      text_intern(machines->strings, file.unresolved_reason) };
	TRY(symtab_decode(file.frame, file.frame_size, &stored.symbols));
	struct map_record identity = {
		.pid = (int32_t)file.generation,
		.start = UINT64_MAX, /* Only a 64-bit vdso is ever stored. */
		.executable = file.is_jit,
		.path = file.path,
		.build_id = file.build_id,
		.major = file.major,
		.minor = file.minor,
		.inode = file.inode,
		.generation = file.generation,
	};
	struct dso *dso = dsos_add(&machines->dsos, machines->host, &identity);
	symtab_destroy(dso->stored.symbols);
	dso->stored = stored;
	return NULL;
}

static struct error *apply_symbols(struct machines *machines, const struct note *note)
{
	struct symbols_note symbols;
	struct symtab *table;

	if (!symbols_note_decode(note, &symbols))
		return damaged(note);
	TRY(symtab_decode(symbols.frame, symbols.size, &table));
	if (machines->options.symtabs)
		symtab_pool_exchange(machines->options.symtabs, &table);
	g_hash_table_insert(machines->symbol_tables, GUINT_TO_POINTER(symbols.number), table);
	return NULL;
}

static bool apply_kernel(struct machines *machines, const struct note *note)
{
	struct machine *machine = machines_get(machines, note->pid);
	SCOPED(kernel_note_deinit) struct kernel_note noted = { 0 };

	if (!kernel_note_decode(note, &noted))
		return false;
	struct kernel_symbols *symbols = kernel_symbols_from_note(&noted, machines->symbol_tables);
	g_ptr_array_add(machines->recorded_kernels, symbols);
	/* A machine's first kernel note also covers the samples before it. */
	if (machine->kernel->recorded)
		machines_change_kernel(machines, machine);
	machine->kernel->recorded = symbols;
	return true;
}

static bool apply_vm(struct machines *machines, const struct note *note)
{
	struct machine *guest = machines_get(machines, note->pid);
	struct vm_names names;

	guest->is_recorded |= note->kind == NOTE_VM;
	if (!vm_note_decode(note, &names))
		return false;
	if (machine_is_host(guest))
		return true;
	if (names.name)
		guest->vm_name = g_string_chunk_insert_const(machines->strings, names.name);
	guest->uuid = names.uuid ? text_intern(machines->strings, names.uuid) : guest->uuid;
	guest->vm_id = names.id ? text_intern(machines->strings, names.id) : guest->vm_id;
	guest->display_name =
		names.display_name ? text_intern(machines->strings, names.display_name) : guest->display_name;
	return true;
}

static bool apply_vcpu(struct machines *machines, const struct note *note)
{
	struct vcpu_note vcpu;

	if (!vcpu_note_decode(note, &vcpu))
		return false;
	struct thread *thread =
		vcpu.index >= 0 ? threads_get(&machines->host->threads, note->pid, vcpu.tid, NO_CPU) : NULL;
	if (thread && !thread->has_run)
		machines_set_vcpu(machines, thread, vcpu.index);
	return true;
}

static bool apply_user_chain(struct machines *machines, const struct note *note)
{
	int32_t tid;

	if (!user_chain_note_decode(note, &tid, &(struct cursor){ 0 }))
		return false;
	if (tid > 0)
		threads_get(&machines->host->threads, note->pid, tid, NO_CPU)->next_user_chain = note;
	return true;
}

static bool apply_run(struct machines *machines, const struct note *note)
{
	struct run_note run;

	if (!run_note_decode(note, &run))
		return false;
	if (run.tid > 0 && run.vcpu >= 0)
		machines_run_vcpu(machines, threads_get(&machines->host->threads, note->pid, run.tid, NO_CPU),
				  run.vm_number, run.vcpu);
	return true;
}

struct thread *machine_notes_thread(const struct machines *machines, const struct note *note, int32_t tid)
{
	struct thread *thread = threads_find(&machines->host->threads, tid);

	return thread && thread->process->pid == note->pid ? thread : NULL;
}

static bool apply_event(struct machines *machines, const struct note *note)
{
	struct event_note event;

	if (!event_note_decode(note, &event))
		return false;
	struct thread *thread = machine_notes_thread(machines, note, event.tid);
	if (!thread)
		return true;
	thread->ucall = *event.ucall ? text_intern(machines->strings, event.ucall) : NULL;
	machines_guest_of(machines, thread->process)->has_test_program_s_code |=
		!(event.flags & EVENT_IS_OF_ELF);
	return true;
}

static bool apply_helper(struct threads *threads, const struct note *note)
{
	int32_t hypervisor_pid;

	if (!helper_note_decode(note, &hypervisor_pid))
		return false;
	if (note->pid > 0 && hypervisor_pid > 0)
		threads_process(threads, note->pid)->served = threads_process(threads, hypervisor_pid);
	return true;
}

static bool apply_problem(struct machines *machines, const struct note *note)
{
	const char *problem;

	if (!note_text_decode(note, &problem))
		return false;
	machines_get(machines, note->pid)->problem = text_intern(machines->strings, problem);
	return true;
}

static bool apply_code(struct machine *machine, const struct note *note)
{
	struct cursor functions = note_payload(note);

	saved_text_load(&machine->saved_text, machine->kernel->recorded, &functions);
	return !functions.overrun;
}

static bool apply_disks(struct machine *guest, const struct note *note)
{
	struct cursor disks = note_payload(note);

	for (struct disk_counters disk; disk_counters_next(&disks, &disk);) {
	}
	guest->disk_notes = guest->disk_notes ? guest->disk_notes : g_ptr_array_new();
	g_ptr_array_add(guest->disk_notes, (void *)note);
	return !disks.overrun;
}

/* For the kinds that hold no symbol table, and so can fail only by being damaged. */
static bool apply_plain(struct machines *machines, const struct note *note)
{
	switch (note->kind) {
	case NOTE_VM:
	case NOTE_UNRECORDED_VM:
		return apply_vm(machines, note);
	case NOTE_VCPU:
		return apply_vcpu(machines, note);
	case NOTE_RUN:
		return apply_run(machines, note);
	case NOTE_USER_CHAIN:
		return apply_user_chain(machines, note);
	case NOTE_EVENT:
		return apply_event(machines, note);
	case NOTE_GUEST_ELF:
		return guest_elf_apply(machines, note);
	case NOTE_HELPER:
		return apply_helper(&machines->host->threads, note);
	case NOTE_PROBLEM:
		return apply_problem(machines, note);
	case NOTE_PROGRAMS:
		return ksymbols_apply_note(machines, machines_get(machines, note->pid), note);
	case NOTE_CODE:
		return apply_code(machines_get(machines, note->pid), note);
	case NOTE_DEVICES:
		return devices_apply(&machines_get(machines, note->pid)->devices, machines->strings, note);
	case NOTE_DISKS:
		return apply_disks(machines_get(machines, note->pid), note);
	case NOTE_KERNEL:
		return apply_kernel(machines, note);
	default:
		return guest_tasks_apply(&machines->guest_tasks, note);
	}
}

struct error *machine_notes_apply(struct machines *machines, const struct note *note)
{
	if (note->kind == NOTE_FILE || note->kind == NOTE_JIT)
		return apply_file(machines, note);
	if (note->kind == NOTE_SYMBOLS)
		return apply_symbols(machines, note);
	return apply_plain(machines, note) ? NULL : damaged(note);
}
