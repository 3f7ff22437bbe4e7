#include "host/session/store_code.h"

#include "guest/linux/linux_guest.h"
#include "host/session/message_sinks.h"
#include "host/symbols/kernel/kernel_files.h"
#include "host/system/hypervisors.h"

enum {
	MOST_BYTES = 1 << 20, /* For each machine. */
	LONGEST_FUNCTION = 128 << 10,
};

struct function {
	uint64_t address, samples;
	size_t size;
	const char *module; /* Or NULL. */
};

struct live_kernel {
	struct linux_guest *guest;
	struct kernel_symbols *identity; /* Its modules have no symbols. */
};

static int compare_busiest_first(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	return (a->samples < b->samples) - (a->samples > b->samples);
}

/* Those that the machine's last kernel still has. */
static GArray *sampled_functions(const struct pipeline *pipeline, const struct machine *machine)
{
	GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct function));
	SCOPED(intern_deinit) struct intern addresses;

	intern_init(&addresses, 1, 0);
	for (uint32_t id = 0; id < pipeline->locations.table.count; id++) {
		struct location location = locations_at(&pipeline->locations, id);
		if (!location.samples || location.kernel->machine != machine || location.dso ||
		    space_is_mark(location.space) || !address_is_high(location.address))
			continue;
		struct kernel_hit hit = kernel_layout_find(
			layout_cache_get(names_kernels(pipeline->names), location.kernel), location.address);
		struct function function = { location.address - hit.symbol_offset, 0,
					     MIN(hit.symbol_size, LONGEST_FUNCTION), hit.module };
		if (!hit.symbol ||
		    !saved_text_is_shared(location.kernel->recorded, machine->kernel->recorded, hit.module))
			continue;
		uint32_t index = intern_add(&addresses, &function.address);
		if (index == functions->len)
			g_array_append_val(functions, function);
		g_array_index(functions, struct function, index).samples += location.samples;
	}
	g_array_sort(functions, compare_busiest_first);
	return functions;
}

static void live_kernel_deinit(struct live_kernel *live)
{
	linux_guest_release(&live->guest);
	kernel_symbols_destroy(live->identity);
}

/* Returns false unless the guest runs the recorded build at the recorded address. */
static bool live_kernel_open(struct live_kernel *live, const struct machine *guest)
{
	const struct kernel_symbols *recorded = guest->kernel->recorded;
	SCOPED(file_source_release) struct file_source *files = NULL;

	/* A guest whose symbols came from elsewhere may be one whose memory the user does not want read. */
	if (!g_str_has_prefix(recorded->source, LINUX_GUEST_LABEL) ||
	    !hypervisor_has_vm(guest->pid, SIZE_MAX) ||
	    error_discard(linux_guest_create(guest->pid, &live->guest)) ||
	    error_discard(linux_guest_snapshot(live->guest, &warnings_to_nowhere, &files, NULL)))
		return false;
	live->identity = kernel_symbols_create("");
	error_destroy(kernel_files_read_module_list(files, live->identity));
	return linux_guest_stext(live->guest) == recorded->stext_address &&
	       kernel_files_is_running(files, recorded->release, &recorded->text.build_id);
}

static size_t read_from_guest(const struct live_kernel *live, const struct machine *guest,
			      const struct function *function, uint8_t *buffer)
{
	if (function->module) {
		const struct code_region *then = kernel_symbols_find_module(guest->kernel->recorded,
									    function->module),
					 *now = kernel_symbols_find_module(live->identity, function->module);
		if (!now || now->start != then->start || now->size != then->size)
			return 0;
	}
	return linux_guest_read_code(live->guest, function->address, buffer, function->size);
}

static size_t read_from_host(const struct pipeline *pipeline, const struct function *function,
			     uint8_t *buffer)
{
	struct kernel_layout *layout =
		layout_cache_get(names_kernels(pipeline->names), pipeline->machines->host->kernel);
	enum code_origin origin;
	size_t size = kernel_layout_read(layout, function->address, buffer, function->size, &origin);

	return origin == CODE_KCORE ? size : 0;
}

static void store_machine(const struct pipeline *pipeline, const struct machine *machine, GPtrArray *notes)
{
	g_autoptr(GArray) functions = sampled_functions(pipeline, machine);
	SCOPED(live_kernel_deinit) struct live_kernel live = { 0 };

	if (!functions->len || (!machine_is_host(machine) && !live_kernel_open(&live, machine)))
		return;
	SCOPED(note_release) struct note *note = saved_text_note(machine->pid);
	g_autofree uint8_t *buffer = g_malloc(LONGEST_FUNCTION);
	for (size_t i = 0; i < functions->len && note->payload->len < MOST_BYTES; i++) {
		const struct function *function = &g_array_index(functions, struct function, i);
		size_t size = live.guest ? read_from_guest(&live, machine, function, buffer)
					 : read_from_host(pipeline, function, buffer);
		if (size)
			saved_text_note_add(note, function->address, buffer, size);
	}
	enum linux_change change = live.guest ? linux_guest_poll(live.guest) : LINUX_RUNS;
	if (note->payload->len && (change == LINUX_RUNS || change == LINUX_STILL))
		g_ptr_array_add(notes, TAKE(note));
}

void store_code(const struct pipeline *pipeline, GPtrArray *notes)
{
	const GPtrArray *all = pipeline->machines->all;

	for (size_t i = 0; i < all->len; i++) {
		const struct machine *machine = all->pdata[i];
		/* A note is about whoever has the pid at the end. */
		if (machine->kernel->recorded && machines_get(pipeline->machines, machine->pid) == machine)
			store_machine(pipeline, machine, notes);
	}
}
