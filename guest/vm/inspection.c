#include "guest/vm/inspection.h"

#include "guest/vm/vm.h"
#include "guestmount/snapshot.h"
#include "host/base/clock.h"

static void add_note(void *context, const struct note *note)
{
	struct inspection *inspection = context;
	const char *problem;

	if (note->kind == NOTE_PROBLEM && note_text_decode(note, &problem)) {
		g_free(inspection->problem);
		inspection->problem = g_strdup(problem);
	}
}

static void add_kernel(void *context, const struct kernel_symbols *outline, const GPtrArray *notes)
{
	struct inspection *inspection = context;

	g_free(inspection->source);
	g_free(inspection->release);
	inspection->source = outline->text.size ? g_strdup(outline->source) : NULL;
	inspection->release = g_strdup(outline->release);
}

/* The files will be written with privilege, so the worker chooses neither where nor how many. */
static void add_file(void *context, const char *path, struct cursor content)
{
	struct inspection *inspection = context;

	if (inspection->files && g_strv_contains(snapshot_kernel_files, path))
		snapshot_add(inspection->files, path, g_bytes_new(content.data, content.size));
}

static struct slot_access open_slots(struct inspector *inspector)
{
	if (!inspector->slots && !inspector->no_bpf)
		inspector->no_bpf = bpf_sampler_open_slots(NULL, &inspector->slots);
	return (struct slot_access){ inspector->slots,
				     inspector->no_bpf ? error_message(inspector->no_bpf) : NULL };
}

void inspector_deinit(struct inspector *inspector)
{
	if (inspector->is_stuck)
		return;
	kvm_slots_release(&inspector->slots);
	error_destroy(inspector->no_bpf);
}

struct inspection inspection_make(struct inspector *inspector, struct vm_options options, int32_t pid,
				  bool wants_files)
{
	static const struct symbol_sources no_sources;
	struct inspection inspection = { .files = wants_files ? snapshot_create("") : NULL };
	struct guest_sink sink = { NULL,       add_note, add_kernel, add_file, table_numbers_create(false),
				   &inspection };
	struct vm_shared *shared = g_new(struct vm_shared, 1);

	options.sources = &no_sources;
	options.kvm = options.no_memory ? (struct slot_access){ 0 } : open_slots(inspector);
	*shared = (struct vm_shared){ options, .drops = drop_tally_create() };
	struct vm *vm = vm_create(shared, pid, now_ns(), hypervisor_files_create(pid));
	inspection.label = g_strdup(vm_label(vm));
	vm_add_input(vm, INPUT_END, NULL, 0);
	if (wants_files)
		vm_add_input(vm, INPUT_FILES, NULL, 0);
	vm_await(vm, &sink);
	inspection.limit = g_strdup(vm_limit(vm));
	inspection.bytes_read = vm_state(vm).bytes_read;
	if (!inspection.source && !inspection.problem)
		inspection.problem = g_strdup("its VM has ended");
	table_numbers_destroy(sink.tables);
	drop_tally_destroy(shared->drops);
	if (vms_destroy(&vm, 1))
		g_free(shared);
	else
		inspector->is_stuck = true;
	return inspection;
}

void inspection_deinit(struct inspection *inspection)
{
	file_source_destroy(inspection->files);
	g_free(inspection->label);
	g_free(inspection->source);
	g_free(inspection->release);
	g_free(inspection->problem);
	g_free(inspection->limit);
}
