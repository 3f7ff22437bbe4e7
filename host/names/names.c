#include "host/names/names.h"

#include "host/arch/arch.h"
#include "host/base/text.h"
#include "host/perfdata/chain.h"
#include "host/symbols/demangle.h"

#include <inttypes.h>

enum {
	BLOCK_FRAMES = 1024
};

struct names {
	const struct locations *locations;
	const struct machines *machines;
	struct dso_files *files;
	struct layout_cache *kernels;
	GPtrArray *frames; /* By location. NULL until it is worked out. */
	GPtrArray *blocks; /* They hold the frames. */
	size_t frame_count;
	GHashTable *demangled; /* By the address of the name in its table. */
	GHashTable *bracketed; /* "[file]", by the address of the file's name. */
	GArray *calls; /* The struct inlined_call at one address, from the innermost. */
	struct binary *calls_binary;
	uint64_t calls_address;
	bool guest_mode_is_stale;
};

const char *mode_name(enum mode mode)
{
	static const char *const names[] = { "guest-kernel", "guest-user", "host-kernel", "host-user" };
	return names[mode];
}

const char *names_format(struct names *names, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	return text_intern(names->machines->strings, text);
}

struct names *names_create(const struct locations *locations, struct dso_files *files,
			   const struct symbol_sources *sources)
{
	struct names *names = g_new(struct names, 1);

	*names = (struct names){
		.locations = locations,
		.machines = locations->machines,
		.files = files,
		.kernels = layout_cache_create(locations, sources),
		.frames = g_ptr_array_new(),
		.blocks = g_ptr_array_new_with_free_func(g_free),
		.demangled = g_hash_table_new(NULL, NULL),
		.bracketed = g_hash_table_new(NULL, NULL),
		.calls = g_array_new(FALSE, FALSE, sizeof(struct inlined_call)),
		.guest_mode_is_stale =
			arch_guest_mode_is_stale(arch_named(locations->machines->metadata->arch),
						 locations->machines->metadata->os_release),
	};
	return names;
}

void names_destroy(struct names *names)
{
	layout_cache_destroy(names->kernels);
	g_hash_table_unref(names->demangled);
	g_hash_table_unref(names->bracketed);
	g_ptr_array_unref(names->frames);
	g_ptr_array_unref(names->blocks);
	g_array_unref(names->calls);
	g_free(names);
}

const char *names_demangle(struct names *names, const char *symbol)
{
	const char *plain = symbol ? g_hash_table_lookup(names->demangled, symbol) : NULL;

	if (symbol && !plain) {
		g_autofree char *demangled = demangle_name(symbol);
		plain = text_intern(names->machines->strings, demangled);
		g_hash_table_insert(names->demangled, (void *)symbol, (void *)plain);
	}
	return plain;
}

static const char *explain_unresolved_kernel(struct names *names, const struct frame *frame,
					     const struct kernel_layout *layout, const struct kernel_hit *hit)
{
	const char *label = frame->machine->label;

	if (!machine_is_host(frame->machine) && !address_is_high(frame->offset) &&
	    address_is_high(kernel_layout_start(layout)))
		return names_format(names,
				    "%s: firmware or boot code, which runs in kernel mode below the kernel; "
				    "or a program's exit that has no stack",
				    label);
	if (kernel_layout_problem(layout))
		return names_format(names, "%s: %s", label, kernel_layout_problem(layout));
	if (hit->module)
		return names_format(
			names,
			"%s: the module %s has no symbols there. Give the kallsyms of the boot that "
			"was recorded, or the module's file",
			label, hit->module);
	return names_format(
		names,
		"%s: kernel addresses outside the known code, as in BPF programs or modules loaded "
		"later. A kallsyms saved while they were loaded names them",
		label);
}

static struct kernel_hit find_in_kernel(struct names *names, const struct location *location,
					struct kernel_layout *layout)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, location->dso);
	uint64_t address = location->dso == DSO_TRAMPOLINE ? location->file_off
							   : kernel_layout_unalias(layout, location->address);
	struct kernel_hit hit = (location_is_data(location) ? kernel_layout_find_data : kernel_layout_find)(
		layout, address - location_step_back(location));

	if (dso_is_kernel_code(dso)) {
		bool is_kernel_s_own = dso->kind == DSO_KSYMBOL && !machine_is_host(dso->machine) &&
				       !dso->machine->is_injected;
		/* A module's size can count data that lies elsewhere, and so reach over other code. */
		bool inside = dso->kind != DSO_BPF && !is_kernel_s_own && hit.module &&
			      !g_str_has_prefix(hit.module, "__builtin__");
		return (struct kernel_hit){ hit.in_text || is_kernel_s_own, inside ? hit.module : NULL,
					    dso->path, location->file_off - location_step_back(location) };
	}
	/* kallsyms gives no sizes: outside a BPF program's ksymbol record, its name is a wrong guess. */
	if (hit.module && hit.symbol &&
	    dsos_have_bpf_program(&names->machines->dsos, location->kernel->machine, hit.symbol))
		return (struct kernel_hit){ 0 };
	return hit;
}

static void name_in_kernel(struct names *names, const struct location *location, struct frame *frame)
{
	struct kernel_layout *layout = layout_cache_get(names->kernels, location->kernel);
	struct kernel_hit hit = find_in_kernel(names, location, layout);
	const char *kernel_name = machine_is_host(frame->machine) ? HOST_KERNEL_NAME : GUEST_KERNEL_NAME;

	frame->symbol = names_demangle(names, hit.symbol);
	if (hit.module)
		frame->dso = frame->path = names_format(names, "[%s]", hit.module);
	else if (hit.in_text)
		frame->dso = frame->path = text_intern(names->machines->strings, kernel_name);
	else if (frame->symbol)
		frame->dso = frame->path = frame->symbol;
	frame->binary = hit.image;
	frame->binary_address = hit.image_address;
	frame->is_lock = hit.is_lock;
	if (frame->symbol)
		frame->offset = hit.symbol_offset + location_step_back(location);
	else
		frame->unresolved_reason = explain_unresolved_kernel(names, frame, layout, &hit);
}

const struct dso_file *names_open_dso(struct names *names, uint32_t id)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, id);

	if (!dso->machine)
		return dso_files_open(names->files, id, NULL);
	struct search_path search_path = layout_cache_search_path(names->kernels, dso->machine);
	return dso_files_open(names->files, id, &search_path);
}

static void find_in_binary(struct names *names, const struct location *location, struct frame *frame)
{
	struct binary *binary = names_open_dso(names, location->dso)->binary;
	uint64_t file_off = location->file_off - location_step_back(location);

	if (!binary)
		return;
	if (elf_file_address(binary->file, file_off, &frame->binary_address)
		    ? location->kind != LOCATION_BEHIND_FILE
		    : location_is_data(location) &&
			      elf_file_zeroed_address(binary->file, file_off, &frame->binary_address))
		frame->binary = binary;
}

/* An address that has no name is shown as the file has it, so that it is the same in every process. */
static void name_in_binary(struct names *names, const struct location *location, struct frame *frame)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, location->dso);
	uint64_t start = 0;

	find_in_binary(names, location, frame);
	if (!frame->binary) {
		if (dso->kind == DSO_FILE || dso_is_vdso(dso))
			frame->offset = location->file_off + dso->stored.bias;
		return;
	}
	const char *symbol = location_is_data(location) ? symtab_find(binary_variables(frame->binary),
								      frame->binary_address, &start)
							: NULL;
	frame->symbol = names_demangle(names, symbol ? symbol
						     : symtab_find_around(frame->binary->symbols,
									  frame->binary_address, &start,
									  &frame->leeway));
	frame->offset = frame->binary_address + location_step_back(location) - start;
	const struct frame_function *function =
		frame->symbol || location_is_data(location)
			? NULL
			: binary_function_at(frame->binary, frame->binary_address);
	frame->unnamed_start = function ? function->start : 0;
	if (function)
		leeway_narrow(&frame->leeway, frame->binary_address, function->start, function->end - 1);
}

/* A stored function has an empty name if the recorder knew only its extent. */
static bool name_from_table(struct names *names, const struct symtab *table, const struct location *location,
			    struct frame *frame)
{
	uint64_t start = 0;
	const char *name = symtab_find_around(table, location->file_off - location_step_back(location),
					      &start, &frame->leeway);

	if (name && !*name)
		frame->unnamed_start = start + dsos_at(&names->machines->dsos, location->dso)->stored.bias;
	frame->symbol = names_demangle(names, name && *name ? name : NULL);
	if (frame->symbol)
		frame->offset = address_is_of_runtime(location->address) ? 0 : location->file_off - start;
	return frame->symbol;
}

/* The file is opened only for what the recording has not stored. */
static void name_in_file(struct names *names, const struct location *location, struct frame *frame)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, location->dso);
	const struct dso_file *file = dso_files_describe(names->files, location->dso);

	frame->leeway = ANY_LEEWAY;
	if (!name_from_table(names, dso->stored.symbols, location, frame) &&
	    !name_from_table(names, names_open_dso(names, location->dso)->jit_symbols, location, frame))
		name_in_binary(names, location, frame);
	if ((!frame->symbol && !frame->unnamed_start) || location_is_data(location) || location->level)
		frame->leeway = (struct leeway){ 0 };
	if (location->kind == LOCATION_BEHIND_FILE && !frame->symbol && !frame->binary) {
		frame->dso = frame->path = names_format(names, "//anon");
		frame->offset = location->address;
		return;
	}
	frame->is_in_dso = true;
	frame->dso = file->name;
	frame->path = file->path;
	frame->unresolved_reason = frame->symbol ? NULL : file->unresolved_reason;
	if (frame->unresolved_reason && dso->machine && !machine_is_host(dso->machine))
		frame->unresolved_reason =
			names_format(names, "%s: %s", dso->machine->label, frame->unresolved_reason);
}

static bool is_in_guest_elf(const struct names *names, const struct location *location)
{
	return dsos_at(&names->machines->dsos, location->dso)->is_guest_elf;
}

static enum mode guest_mode(struct names *names, const struct location *location)
{
	enum mode claimed = location->space == SPACE_GUEST_KERNEL ? MODE_GUEST_KERNEL : MODE_GUEST_USER;

	if (!names->guest_mode_is_stale)
		return claimed;
	if (location->kernel->machine->is_test_program || address_is_high(location->address) ||
	    (is_in_guest_elf(names, location) && !location->kernel->recorded))
		return MODE_GUEST_KERNEL;
	if (dsos_at(&names->machines->dsos, location->dso)->machine == location->kernel->machine)
		return MODE_GUEST_USER;
	if (layout_cache_has_high_location(names->kernels, location->kernel))
		return MODE_GUEST_USER;
	uint64_t kernel_start = kernel_layout_start(layout_cache_get(names->kernels, location->kernel));
	if (!kernel_start)
		return claimed;
	/* A 32-bit kernel's modules lie at most a little below it, in the same 256 MiB. */
	return location->address >= (kernel_start & ~0xfffffffULL) ? MODE_GUEST_KERNEL : MODE_GUEST_USER;
}

static bool has_stacks(const struct event_list *events)
{
	return events->events->len && event_list_at(events, 0)->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

static const char *explain_unresolved_user(struct names *names, const struct location *location,
					   const struct machine *guest)
{
	const char *why =
		!guest->is_recorded ? "Use kvmprof record, which follows a guest's processes"
		: !has_stacks(&names->machines->metadata->events)
			? "Only a recording with stacks follows a guest's processes, and this has none"
			: "Its samples have no process; the recording's warnings say why";

	if (location_is_in_guest_task(location))
		return names_format(
			names,
			"%s: user code in no known map, as of a process that ended before its maps were read",
			guest->label);
	return names_format(names, "%s: user code. %s%s", guest->label, why,
			    guest->may_be_test_program ? ". If this is a test program, give --guest-code"
						       : "");
}

static void name_in_guest(struct names *names, const struct location *location, struct frame *frame)
{
	const struct machine *guest = frame->machine;
	const struct machine *file_owner = dsos_at(&names->machines->dsos, location->dso)->machine;

	frame->mode = guest_mode(names, location);
	const struct dso *elf = guest->elf ? guest->elf : names->machines->default_guest->elf;
	bool is_low = !address_is_high(location->address), has_linux = location->kernel->recorded;
	/* In a guest that boots Linux, the file can only be its firmware. */
	if (is_in_guest_elf(names, location)
		    ? !has_linux || (is_low && frame->mode == MODE_GUEST_KERNEL)
		    : location->dso && is_low &&
			      ((file_owner == guest && frame->mode == MODE_GUEST_USER) ||
			       guest->is_test_program))
		name_in_file(names, location, frame);
	else if (!location->address)
		frame->unresolved_reason = names_format(
			names, "%s: samples with no address, as an encrypted guest (SEV-ES, TDX) gives",
			guest->label);
	else if (guest->is_test_program)
		frame->unresolved_reason =
			names_format(names, "%s: addresses outside the test program's code", guest->label);
	else if (elf && !has_linux && is_low)
		frame->unresolved_reason =
			names_format(names,
				     "%s: addresses outside the code of %s, as in firmware. If it is loaded "
				     "elsewhere, give --guest-elf FILE@ADDRESS",
				     guest->label, elf->path);
	else if (frame->mode == MODE_GUEST_KERNEL)
		name_in_kernel(names, location, frame);
	else
		frame->unresolved_reason = explain_unresolved_user(names, location, guest);
}

static void name_mark(struct names *names, const struct location *location, struct frame *frame)
{
	frame->mode = location->space == SPACE_EXIT   ? MODE_HOST_KERNEL
		      : location->space == SPACE_MARK ? MODE_GUEST_KERNEL
						      : MODE_HOST_USER;
	frame->symbol = frame->dso = frame->path =
		location->space == SPACE_EXIT
			? intern_pointer(location->address)
			: names_format(names, location->address == CONTEXT_NESTED ? "[nested guest]"
					      : location->address == CONTEXT_CUT  ? "[cut]"
										  : "[loop]");
	frame->offset = 0;
	frame->is_mark = true;
}

/* A name that the recording has stored leaves the file unopened. */
static struct binary *binary_of(struct names *names, const struct location *location, struct frame *frame)
{
	if (!frame->binary && frame->symbol && frame->is_in_dso)
		find_in_binary(names, location, frame);
	return frame->binary;
}

/* Where the recording itself has the line. Appends the functions that are inlined there to @calls, if given.
 */
static struct source_line find_stored_line(const struct names *names, const struct location *location,
					   GArray *calls)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, location->dso);
	struct cursor lines = task_file_lines(dso, location->file_off - location_step_back(location));
	int number = (int)(location->file_off % (1 << RUNTIME_LINE_BITS));
	struct task_line line;

	if (dso->kind == DSO_RUNTIME)
		return (struct source_line){ number ? dso->path : NULL, number };
	if (!task_line_next(&lines, &line))
		return (struct source_line){ 0 };
	struct source_line innermost = { *line.path ? line.path : NULL, (int)line.number };
	for (struct task_line caller; calls && task_line_next(&lines, &caller); line = caller)
		g_array_append_vals(
			calls, &(struct inlined_call){ line.function, { caller.path, (int)caller.number } },
			1);
	return innermost;
}

/* The levels of one address are asked for one after another, so the last answer is kept. */
static const GArray *inlined_calls(struct names *names, const struct location *location, struct frame *frame)
{
	struct binary *binary = binary_of(names, location, frame);

	if (binary != names->calls_binary || frame->binary_address != names->calls_address) {
		names->calls_binary = binary;
		names->calls_address = frame->binary_address;
		g_array_set_size(names->calls, 0);
		lines_find_inlined(binary ? binary_lines(binary) : NULL, frame->binary_address, names->calls);
	}
	if (!binary)
		find_stored_line(names, location, g_array_set_size(names->calls, 0));
	return names->calls;
}

static const char *line_text(struct names *names, struct source_line line)
{
	const char *slash = line.path ? strrchr(line.path, '/') : NULL;

	return names_format(names, "%s:%d",
			    slash	? slash + 1
			    : line.path ? line.path
					: "??",
			    line.path ? line.number : 0);
}

/* A function that has another inlined into it is at the line of that call. */
static void name_level(struct names *names, const struct location *location, struct frame *frame)
{
	const GArray *list = inlined_calls(names, location, frame);
	const struct inlined_call *calls = (const struct inlined_call *)list->data;

	if (location->level <= list->len)
		frame->caller_line = calls[list->len - location->level].caller;
	frame->has_inlined_callee = location->level <= list->len;
	frame->is_inlined = location->level > 1;
	if (frame->is_inlined) {
		const char *function = calls[list->len + 1 - location->level].function;
		frame->inlined_into = frame->symbol;
		frame->symbol = function ? names_demangle(names, function) : names_format(names, "[inlined]");
		frame->unresolved_reason = NULL;
	}
}

static struct frame *add_frame(struct names *names, uint32_t location)
{
	if (names->frame_count % BLOCK_FRAMES == 0)
		g_ptr_array_add(names->blocks, g_new(struct frame, BLOCK_FRAMES));
	if (location >= names->frames->len)
		g_ptr_array_set_size(names->frames, (int)names->locations->table.count);
	struct frame *block = names->blocks->pdata[names->blocks->len - 1];
	return names->frames->pdata[location] = &block[names->frame_count++ % BLOCK_FRAMES];
}

G_GNUC_NO_INLINE static const struct frame *work_out(struct names *names, uint32_t location_id)
{
	struct frame *frame = add_frame(names, location_id);
	struct location location = locations_at(names->locations, location_id);
	const char *unknown = dso_files_describe(names->files, DSO_UNKNOWN)->name;
	*frame = (struct frame){
		.machine = location.kernel->machine,
		.mode = location.space == SPACE_HOST_USER ? MODE_HOST_USER : MODE_HOST_KERNEL,
		.dso = unknown,
		.path = unknown,
		.offset = location.address,
	};
	if (space_is_mark(location.space))
		name_mark(names, &location, frame);
	else if (space_is_guest(location.space))
		name_in_guest(names, &location, frame);
	else if (location.space == SPACE_HOST_KERNEL)
		name_in_kernel(names, &location, frame);
	else
		name_in_file(names, &location, frame);
	if (location.level)
		name_level(names, &location, frame);
	return frame;
}

const struct frame *names_frame(struct names *names, uint32_t location)
{
	const struct frame *frame = location < names->frames->len ? names->frames->pdata[location] : NULL;

	return frame ? frame : work_out(names, location);
}

const char *names_symbol(struct names *names, uint32_t location)
{
	const struct frame *frame = names_frame(names, location);
	if (frame->symbol || (names->machines->options.stable_names && !frame->unnamed_start))
		return names_function(names, location);
	return names_format(names, "0x%" PRIx64, frame->unnamed_start ? frame->unnamed_start : frame->offset);
}

const char *names_function(struct names *names, uint32_t location)
{
	const struct frame *frame = names_frame(names, location);

	if (frame->symbol)
		return frame->symbol;
	if (*frame->dso == '[')
		return frame->dso;
	const char *bracketed = g_hash_table_lookup(names->bracketed, frame->dso);
	if (!bracketed) {
		bracketed = names_format(names, "[%s]", frame->dso);
		g_hash_table_insert(names->bracketed, (void *)frame->dso, (void *)bracketed);
	}
	return bracketed;
}

static struct source_line find_line(struct names *names, uint32_t location)
{
	struct frame *frame = (struct frame *)names_frame(names, location);
	struct location place = locations_at(names->locations, location);
	struct binary *binary = binary_of(names, &place, frame);

	if (frame->has_inlined_callee)
		return frame->caller_line;
	return binary ? lines_find(binary_lines(binary), frame->binary_address)
		      : find_stored_line(names, &place, NULL);
}

struct source_line names_source(struct names *names, uint32_t location)
{
	struct source_line line = find_line(names, location);
	const struct frame *frame = names_frame(names, location);
	g_autofree char *path = line.path
					? lines_full_path(frame->binary ? binary_lines(frame->binary) : NULL,
							  frame->binary_address, line.path)
					: NULL;

	line.path = path ? g_string_chunk_insert_const(names->machines->strings, path) : NULL;
	return line;
}

const char *names_source_line(struct names *names, uint32_t location)
{
	struct frame *frame = (struct frame *)names_frame(names, location);

	if (!frame->line)
		frame->line = line_text(names, find_line(names, location));
	return frame->line;
}

unsigned names_inline_depth(struct names *names, uint32_t location)
{
	struct frame *frame = (struct frame *)names_frame(names, location);
	struct location place = locations_at(names->locations, location);

	return inlined_calls(names, &place, frame)->len;
}

static size_t read_kernel_code(struct names *names, const struct location *location, uint64_t time_ns,
			       uint8_t *buffer, size_t size)
{
	struct kernel_layout *layout = layout_cache_get(names->kernels, location->kernel);
	uint64_t address = location->dso == DSO_TRAMPOLINE ? location->file_off
							   : kernel_layout_unalias(layout, location->address);
	size_t found = kernel_layout_read(layout, address, buffer, size, &(enum code_origin){ 0 }), known = 0;

	while (known < size && (text_pokes_find(&location->kernel->machine->text_pokes, address + known,
						time_ns, &buffer[known]) ||
				known < found))
		known++;
	return known;
}

size_t names_read_code(struct names *names, uint32_t location, uint64_t time_ns, uint8_t *buffer, size_t size)
{
	struct frame *frame = (struct frame *)names_frame(names, location);
	struct location place = locations_at(names->locations, location);

	if (!frame->is_in_dso && !frame->is_mark &&
	    (frame->mode == MODE_HOST_KERNEL || frame->mode == MODE_GUEST_KERNEL))
		return read_kernel_code(names, &place, time_ns, buffer, size);
	if (!binary_of(names, &place, frame))
		return 0;
	struct cursor bytes =
		elf_file_bytes_at(frame->binary->file, frame->binary_address + location_step_back(&place));
	memcpy(buffer, bytes.data, MIN(size, bytes.size));
	return MIN(size, bytes.size);
}

struct layout_cache *names_kernels(const struct names *names)
{
	return names->kernels;
}
