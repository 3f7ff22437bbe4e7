/* Writes records with a note of each kind that forge lacks, for the end of a recording in the pipe format. */
#include "host/base/bytes.h"
#include "host/machine/guest_tasks.h"
#include "host/machine/ksymbols.h"
#include "host/machine/machine_notes.h"
#include "host/perfdata/notes/device_notes.h"
#include "host/perfdata/notes/drops.h"
#include "host/perfdata/notes/elf_note.h"
#include "host/perfdata/notes/quota_notes.h"
#include "host/perfdata/notes/vcpu_notes.h"
#include "host/symbols/kernel/kallsyms.h"

#include <stdio.h>

#define TEXT 0xffffffff81000000ULL

enum {
	VM = 100
};

static void add_kernels(GPtrArray *notes)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create("memory");
	struct table_numbers *numbers = table_numbers_create(true);
	static const uint8_t instructions[32] = { 0x55, 0xe8, 0xfa, 0, 0, 0, 0x0f, 0xa2, 0x75, 0xf6, 0xc3 };
	struct note *code = saved_text_note(VM);

	error_destroy(
		kallsyms_parse(g_strdup("ffffffff81000000 T _text\nffffffff81000100 T __lock_text_start\n"
					"ffffffff81000100 T lock\nffffffff81000200 T "
					"__lock_text_end\nffffffff81000200 T read\n"
					"ffffffff81001000 T _etext\nffffffff81002000 D "
					"count\nffffffffc0000000 t send [net]\n"),
			       kernel));
	kernel->release = g_strdup("6.1");
	machine_note_kernel(HOST_PID, 0, kernel, numbers, notes);
	machine_note_kernel(VM, 0, kernel, numbers, notes);
	machine_note_kernel(VM, 25, kernel, numbers, notes);
	saved_text_note_add(code, TEXT + 0x100, instructions, sizeof(instructions));
	g_ptr_array_add(notes, code);
	table_numbers_destroy(numbers);
}

static void add_files(GPtrArray *notes)
{
	SCOPED(symtab_release) struct symtab *symbols = symtab_create();

	symtab_append(symbols, 0, 0x2000, "stored");
	g_ptr_array_add(notes, machine_note_file(&(struct dso){ .path = "/stored" },
						 &(struct stored_file){ symbols }));
	g_ptr_array_add(
		notes, machine_note_file(&(struct dso){ .kind = DSO_JIT, .path = "//anon", .generation = VM },
					 &(struct stored_file){ symbols }));
}

static void add_task(GPtrArray *notes)
{
	struct note *names = guest_note_names(VM, 1, 0, "stripped"),
		    *chains = note_create(NOTE_CHAINS, VM, 0);

	g_ptr_array_add(notes, task_note_encode(VM, &(struct task_note){ 1, 7, 8, 1, "server", "/bin/server",
									 "/system.slice/docker-0.scope" }));
	g_ptr_array_add(notes, guest_note_map(VM, 1, &(struct mapping){ 0x1000, 0x3000, 0, 1 }));
	g_ptr_array_add(notes, guest_note_file(VM, 1, "/bin/server", &(struct build_id){ 0 }));
	guest_note_put_function(names, 0, 0x100, "serve");
	g_ptr_array_add(notes, names);
	guest_note_put_chain(chains, 1, (uint64_t[]){ PERF_CONTEXT_GUEST_USER, 0x1010, 0x2020 }, 3);
	g_ptr_array_add(notes, chains);
	for (enum note_kind kind = NOTE_TASK_LINES; kind <= NOTE_TASK_CODE; kind++) {
		struct note *entries = task_entries_note(kind, VM, 1);
		task_entry_put(entries, kind == NOTE_TASK_LINES ? 0x10 : 0, "in\0a.go\0\3\0b.go\0\4", 16);
		g_ptr_array_add(notes, entries);
	}
	g_ptr_array_add(notes,
			user_chain_note_encode(VM, 1, VM,
					       &(struct chain){ 5,
								{ PERF_CONTEXT_USER, 0x1010,
								  RUNTIME_ADDRESSES, CONTEXT_TASK, 1 } }));
}

static void add_verdicts(GPtrArray *notes)
{
	static const uint64_t chain[] = { PERF_CONTEXT_GUEST_KERNEL, 0x1010, 0x1020 },
			      segments[] = { 0x1000, 0x1000, 0 };

	g_ptr_array_add(notes, run_note_encode(VM, 1, &(struct run_note){ VM + 1, 0, 1 }));
	g_ptr_array_add(notes, msr_note_encode(VM, 50500, &(struct msr_note){ VM + 1, 0x6e0, true }));
	g_ptr_array_add(notes,
			event_note_encode(VM, 59000,
					  &(struct event_note){ EVENT_ASSERTION, 0, VM + 1, .ucall = "abort",
								"a == b", "message", "test.c", 7,
								cursor_make(chain, sizeof(chain), false) }));
	g_ptr_array_add(notes, end_note_encode(VM, 70000, &(struct end_note){ 254, false, "" }));
	g_ptr_array_add(
		notes, elf_note_encode(200, 1,
				       &(struct elf_note){
					       "/subject",
					       .segments = cursor_make(segments, sizeof(segments), false) }));
}

static void add_limits(GPtrArray *notes)
{
	struct note *thread = quota_thread_note_create(1, VM + 1), *ranges = note_create(NOTE_DEVICES, VM, 1);

	g_ptr_array_add(notes,
			quota_cgroup_note_encode(1, &(struct quota_cgroup_note){ 1, 5000, 10000, "/vm" }));
	quota_thread_note_add(thread, 1);
	g_ptr_array_add(notes, thread);
	device_range_put(ranges, &(struct device_range){ true, 0x3f8, 8, "serial" });
	g_ptr_array_add(notes, ranges);
	for (uint64_t i = 1; i <= 2; i++) {
		struct note *counters = quota_counters_note_create(i * 25000),
			    *disks = note_create(NOTE_DISKS, VM, i * 25000);
		quota_counters_note_add(counters, &(struct quota_counters){ 1, i, i * 1000 });
		disk_counters_put(disks,
				  &(struct disk_counters){ "vda", { i }, { i * 512 }, { i * 9000 }, { 10 } });
		g_ptr_array_add(notes, counters);
		g_ptr_array_add(notes, disks);
	}
}

int main(void)
{
	g_autoptr(GPtrArray) notes = note_list_create();
	g_autoptr(GArray) before = g_array_new(FALSE, FALSE, sizeof(struct guest_program)),
			  now = g_array_copy(before);

	add_kernels(notes);
	add_files(notes);
	add_task(notes);
	add_verdicts(notes);
	add_limits(notes);
	g_array_append_vals(now, &(struct guest_program){ TEXT + 0x4000, TEXT + 0x4100, "bpf_prog" }, 1);
	ksymbols_note_programs(VM, before, 1, now, 2, notes);
	g_ptr_array_add(notes, machine_note_vm(VM, 1, &(struct vm_names){ "web", .id = "100" }));
	g_ptr_array_add(notes, machine_note_vcpu(VM, 1, VM + 1, 0));
	g_ptr_array_add(notes, machine_note_unrecorded_vm(200, 1, "db"));
	g_ptr_array_add(notes, machine_note_problem(200, 1, "it is encrypted"));
	g_ptr_array_add(notes, drop_to_note(&(struct drop){ VM, DROP_BEFORE_KERNEL, 5, 1000, "web" }, 1));
	g_ptr_array_add(notes, note_create(NOTE_END, HOST_PID, 0));
	g_autoptr(GByteArray) out = note_list_encode(notes);
	return fwrite(out->data, out->len, 1, stdout) != 1;
}
