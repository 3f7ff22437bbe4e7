#include "host/session/store_code.h"

#include "host/perfdata/notes/code_notes.h"

enum {
	MOST_BYTES = 1 << 20, /* For each machine. */
	LONGEST_FUNCTION = 128 << 10,
};

struct function {
	uint64_t address, samples;
	size_t size;
	const char *module; /* Or NULL. */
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

static void store_host(const struct pipeline *pipeline, const GArray *functions, GPtrArray *notes)
{
	struct kernel_layout *layout =
		layout_cache_get(names_kernels(pipeline->names), pipeline->machines->host->kernel);
	SCOPED(note_release) struct note *note = saved_text_note(HOST_PID);
	g_autofree uint8_t *buffer = g_malloc(LONGEST_FUNCTION);

	for (size_t i = 0; i < functions->len && note->payload->len < MOST_BYTES; i++) {
		const struct function *function = &g_array_index(functions, struct function, i);
		enum code_origin origin;
		size_t size = kernel_layout_read(layout, function->address, buffer, function->size, &origin);
		if (size && origin == CODE_KCORE)
			saved_text_note_add(note, function->address, buffer, size);
	}
	if (note->payload->len)
		g_ptr_array_add(notes, TAKE(note));
}

static void keep_code(void *notes, const struct note *note)
{
	if (note->kind != NOTE_CODE)
		return;
	struct note *copy = saved_text_note(note->pid);
	bytes_put(copy->payload, note->payload->data, note->payload->len);
	g_ptr_array_add(notes, copy);
}

static void ignore_kernel(void *context, const struct kernel_symbols *outline, const GPtrArray *notes)
{
}

static void store_guest(struct vm *vm, const GArray *functions, GPtrArray *notes)
{
	g_autoptr(GByteArray) requests = g_byte_array_new();
	struct guest_sink sink = { .add_note = keep_code,
				   .add_kernel = ignore_kernel,
				   .tables = table_numbers_create(false),
				   .context = notes };

	for (size_t i = 0; i < functions->len; i++) {
		const struct function *function = &g_array_index(functions, struct function, i);
		struct code_request request = { function->address, (uint32_t)function->size,
						function->module != NULL };
		bytes_put(requests, &request, sizeof(request));
	}
	vm_add_input(vm, INPUT_CODE, requests->data, requests->len);
	vm_await(vm, &sink);
	table_numbers_destroy(sink.tables);
}

static void store_machine(const struct pipeline *pipeline, const struct machine *machine,
			  struct vm_registry *vms, GPtrArray *notes)
{
	g_autoptr(GArray) functions = sampled_functions(pipeline, machine);
	struct vm *vm = vm_registry_find(vms, machine->pid);

	if (functions->len && machine_is_host(machine))
		store_host(pipeline, functions, notes);
	else if (functions->len && vm)
		store_guest(vm, functions, notes);
}

void store_code(const struct pipeline *pipeline, struct vm_registry *vms, GPtrArray *notes)
{
	const GPtrArray *all = pipeline->machines->all;

	for (size_t i = 0; i < all->len; i++) {
		const struct machine *machine = all->pdata[i];
		/* A note is about whoever has the pid at the end. */
		if (machine->kernel->recorded && machines_get(pipeline->machines, machine->pid) == machine)
			store_machine(pipeline, machine, vms, notes);
	}
}
