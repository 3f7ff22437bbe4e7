#include "host/machine/names.h"

#include "host/base/text.h"
#include "host/machine/guest_mode.h"
#include "host/perfdata/chain.h"
#include "host/symbols/demangle.h"

#include <inttypes.h>

enum {
	BLOCK_FRAMES = 1024
};

struct names {
	const struct sites *sites;
	const struct machines *machines;
	struct dso_files *files;
	struct kernel_layouts *kernels;
	GPtrArray *blocks; /* Of frames, by site. A frame's machine is NULL until it is worked out. */
	GHashTable *demangled; /* By the address of the name in its table. */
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

struct names *names_create(const struct sites *sites, struct dso_files *files,
			   const struct symbol_sources *sources)
{
	struct names *names = g_new(struct names, 1);

	*names = (struct names){
		.sites = sites,
		.machines = sites->machines,
		.files = files,
		.kernels = kernel_layouts_create(sites, sources),
		.blocks = g_ptr_array_new_with_free_func(g_free),
		.demangled = g_hash_table_new(NULL, NULL),
		.calls = g_array_new(FALSE, FALSE, sizeof(struct inlined_call)),
		.guest_mode_is_stale = guest_mode_is_stale(sites->machines->metadata->arch,
							   sites->machines->metadata->os_release),
	};
	return names;
}

void names_destroy(struct names *names)
{
	kernel_layouts_destroy(names->kernels);
	g_hash_table_unref(names->demangled);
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

static const char *explain_kernel_gap(struct names *names, const struct frame *frame,
				      const struct kernel_layout *layout, const struct kernel_hit *hit)
{
	const char *label = frame->machine->label;

	if (!machine_is_host(frame->machine) && !address_is_high(frame->offset) &&
	    address_is_high(kernel_layout_start(layout)))
		return names_format(names,
				    "%s: firmware or boot code, which runs in kernel mode below the kernel",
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

static struct kernel_hit find_in_kernel(struct names *names, const struct site *site,
					struct kernel_layout *layout)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, site->dso);
	uint64_t address =
		site->dso == DSO_TRAMPOLINE ? site->file_off : kernel_layout_unalias(layout, site->address);
	struct kernel_hit hit = (site_is_data(site) ? kernel_layout_find_data : kernel_layout_find)(
		layout, address - site_step_back(site));

	if (dso_is_kernel_code(dso)) {
		/* A module's size can count data that lies elsewhere, and so reach over a BPF program. */
		bool inside =
			dso->kind != DSO_BPF && hit.module && !g_str_has_prefix(hit.module, "__builtin__");
		return (struct kernel_hit){ hit.in_text, inside ? hit.module : NULL, dso->path,
					    site->file_off - site_step_back(site) };
	}
	/* kallsyms gives no sizes, so the symbol of a program whose own record missed the address is a
	 * neighbour's. */
	if (hit.module && hit.symbol &&
	    dsos_have_bpf_program(&names->machines->dsos, site->kernel->machine, hit.symbol))
		return (struct kernel_hit){ 0 };
	return hit;
}

static void name_in_kernel(struct names *names, const struct site *site, struct frame *frame)
{
	struct kernel_layout *layout = kernel_layouts_get(names->kernels, site->kernel);
	struct kernel_hit hit = find_in_kernel(names, site, layout);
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
		frame->offset = hit.symbol_offset + site_step_back(site);
	else
		frame->gap = explain_kernel_gap(names, frame, layout, &hit);
}

const struct dso_file *names_open_dso(struct names *names, uint32_t id)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, id);

	if (!dso->machine)
		return dso_files_open(names->files, id, NULL);
	struct binary_places places = kernel_layouts_places(names->kernels, dso->machine);
	return dso_files_open(names->files, id, &places);
}

static void find_in_binary(struct names *names, const struct site *site, struct frame *frame)
{
	struct binary *binary = names_open_dso(names, site->dso)->binary;
	uint64_t file_off = site->file_off - site_step_back(site);

	if (!binary)
		return;
	if (elf_file_address(binary->file, file_off, &frame->binary_address)
		    ? site->kind != SITE_BEHIND_FILE
		    : site_is_data(site) &&
			      elf_file_zeroed_address(binary->file, file_off, &frame->binary_address))
		frame->binary = binary;
}

/* An address that has no name is shown as the file has it, so that it is the same in every process. */
static void name_in_binary(struct names *names, const struct site *site, struct frame *frame)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, site->dso);
	uint64_t start = 0;

	find_in_binary(names, site, frame);
	if (!frame->binary) {
		if (dso->kind == DSO_FILE || dso_is_vdso(dso))
			frame->offset = site->file_off + dso->stored.bias;
		return;
	}
	const char *symbol = site_is_data(site) ? symtab_find(binary_variables(frame->binary),
							      frame->binary_address, &start)
						: NULL;
	frame->symbol = names_demangle(
		names, symbol ? symbol : symtab_find(frame->binary->symbols, frame->binary_address, &start));
	frame->offset = frame->binary_address + site_step_back(site) - start;
}

static bool name_from_table(struct names *names, const struct symtab *table, const struct site *site,
			    struct frame *frame)
{
	uint64_t start = 0;

	frame->symbol =
		names_demangle(names, symtab_find(table, site->file_off - site_step_back(site), &start));
	if (frame->symbol)
		frame->offset = site->file_off - start;
	return frame->symbol;
}

/* The file is opened only for what the recording has not stored. */
static void name_in_file(struct names *names, const struct site *site, struct frame *frame)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, site->dso);
	const struct dso_file *file = dso_files_describe(names->files, site->dso);

	if (!name_from_table(names, dso->stored.symbols, site, frame) &&
	    !name_from_table(names, names_open_dso(names, site->dso)->jit_symbols, site, frame))
		name_in_binary(names, site, frame);
	if (site->kind == SITE_BEHIND_FILE && !frame->symbol && !frame->binary) {
		frame->dso = frame->path = names_format(names, "//anon");
		frame->offset = site->address;
		return;
	}
	frame->is_in_dso = true;
	frame->dso = file->name;
	frame->path = file->path;
	frame->gap = frame->symbol ? NULL : file->gap;
	if (frame->gap && dso->machine && !machine_is_host(dso->machine))
		frame->gap = names_format(names, "%s: %s", dso->machine->label, frame->gap);
}

static enum mode guest_mode(struct names *names, const struct site *site)
{
	enum mode claimed = site->space == SPACE_GUEST_KERNEL ? MODE_GUEST_KERNEL : MODE_GUEST_USER;

	if (!names->guest_mode_is_stale)
		return claimed;
	if (site->kernel->machine->is_test_program || address_is_high(site->address))
		return MODE_GUEST_KERNEL;
	if (dsos_at(&names->machines->dsos, site->dso)->machine == site->kernel->machine)
		return MODE_GUEST_USER;
	if (kernel_layouts_has_high_site(names->kernels, site->kernel))
		return MODE_GUEST_USER;
	uint64_t kernel_start = kernel_layout_start(kernel_layouts_get(names->kernels, site->kernel));
	if (!kernel_start)
		return claimed;
	/* A 32-bit kernel keeps its modules a little below itself at most, within one 256 MiB step of the
	 * split. */
	return site->address >= (kernel_start & ~0xfffffffULL) ? MODE_GUEST_KERNEL : MODE_GUEST_USER;
}

static bool has_stacks(const struct event_list *events)
{
	return events->events->len && event_list_at(events, 0)->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

static const char *explain_user_gap(struct names *names, const struct site *site, const struct machine *guest)
{
	const char *why =
		!guest->is_recorded ? "Use kvmprof record, which follows a guest's processes"
		: !has_stacks(&names->machines->metadata->events)
			? "Only a recording with stacks follows a guest's processes, and this has none"
			: "Its samples have no process; the recording's warnings say why";

	if (site_is_in_guest_task(site))
		return names_format(
			names,
			"%s: user code in no known map, as of a process that ended before its maps were read",
			guest->label);
	return names_format(names, "%s: user code. %s%s", guest->label, why,
			    guest->may_be_test_program ? ". If this is a test program, give --guest-code"
						       : "");
}

static void name_in_guest(struct names *names, const struct site *site, struct frame *frame)
{
	const struct machine *guest = frame->machine;
	const struct machine *file_owner = dsos_at(&names->machines->dsos, site->dso)->machine;

	frame->mode = guest_mode(names, site);
	if (site->dso && !address_is_high(site->address) &&
	    ((file_owner == guest && frame->mode == MODE_GUEST_USER) || guest->is_test_program))
		name_in_file(names, site, frame);
	else if (!site->address)
		frame->gap = names_format(
			names, "%s: samples with no address, as an encrypted guest (SEV-ES, TDX) gives",
			guest->label);
	else if (guest->is_test_program)
		frame->gap =
			names_format(names, "%s: addresses outside the test program's code", guest->label);
	else if (frame->mode == MODE_GUEST_KERNEL)
		name_in_kernel(names, site, frame);
	else
		frame->gap = explain_user_gap(names, site, guest);
}

static void name_mark(struct names *names, const struct site *site, struct frame *frame)
{
	frame->mode = site->space == SPACE_EXIT	  ? MODE_HOST_KERNEL
		      : site->space == SPACE_MARK ? MODE_GUEST_KERNEL
						  : MODE_HOST_USER;
	frame->symbol = frame->dso = frame->path =
		site->space == SPACE_EXIT
			? intern_pointer(site->address)
			: names_format(names, site->address == CONTEXT_NESTED ? "[nested guest]"
					      : site->address == CONTEXT_CUT  ? "[cut]"
									      : "[loop]");
	frame->offset = 0;
	frame->is_mark = true;
}

/* A name that the recording has stored leaves the file unopened. */
static struct binary *binary_of(struct names *names, const struct site *site, struct frame *frame)
{
	if (!frame->binary && frame->symbol && frame->is_in_dso)
		find_in_binary(names, site, frame);
	return frame->binary;
}

/* The levels of one address are asked for one after another, so the last answer is kept. */
static const GArray *inlined_calls(struct names *names, const struct site *site, struct frame *frame)
{
	struct binary *binary = binary_of(names, site, frame);

	if (binary != names->calls_binary || frame->binary_address != names->calls_address) {
		names->calls_binary = binary;
		names->calls_address = frame->binary_address;
		g_array_set_size(names->calls, 0);
		lines_find_inlined(binary ? binary_lines(binary) : NULL, frame->binary_address, names->calls);
	}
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
static void name_level(struct names *names, const struct site *site, struct frame *frame)
{
	const GArray *list = inlined_calls(names, site, frame);
	const struct inlined_call *calls = (const struct inlined_call *)list->data;

	if (site->level <= list->len)
		frame->caller_line = calls[list->len - site->level].caller;
	frame->has_inlined_callee = site->level <= list->len;
	frame->is_inlined = site->level > 1;
	if (frame->is_inlined) {
		const char *function = calls[list->len + 1 - site->level].function;
		frame->inlined_into = frame->symbol;
		frame->symbol = function ? names_demangle(names, function) : names_format(names, "[inlined]");
		frame->gap = NULL;
	}
}

static struct frame *slot_of(struct names *names, uint32_t site)
{
	while (site / BLOCK_FRAMES >= names->blocks->len)
		g_ptr_array_add(names->blocks, g_new0(struct frame, BLOCK_FRAMES));
	return (struct frame *)names->blocks->pdata[site / BLOCK_FRAMES] + site % BLOCK_FRAMES;
}

const struct frame *names_frame(struct names *names, uint32_t site_id)
{
	struct frame *frame = slot_of(names, site_id);

	if (frame->machine)
		return frame;
	struct site site = sites_at(names->sites, site_id);
	const char *unknown = dso_files_describe(names->files, DSO_UNKNOWN)->name;
	*frame = (struct frame){
		.machine = site.kernel->machine,
		.mode = site.space == SPACE_HOST_USER ? MODE_HOST_USER : MODE_HOST_KERNEL,
		.dso = unknown,
		.path = unknown,
		.offset = site.address,
	};
	if (space_is_mark(site.space))
		name_mark(names, &site, frame);
	else if (space_is_guest(site.space))
		name_in_guest(names, &site, frame);
	else if (site.space == SPACE_HOST_KERNEL)
		name_in_kernel(names, &site, frame);
	else
		name_in_file(names, &site, frame);
	if (site.level)
		name_level(names, &site, frame);
	return frame;
}

const char *names_symbol(struct names *names, uint32_t site)
{
	const struct frame *frame = names_frame(names, site);
	if (frame->symbol || names->machines->options.stable_names)
		return names_function(names, site);
	return names_format(names, "0x%" PRIx64, frame->offset);
}

const char *names_function(struct names *names, uint32_t site)
{
	const struct frame *frame = names_frame(names, site);

	if (frame->symbol)
		return frame->symbol;
	return g_str_has_prefix(frame->dso, "[") ? frame->dso : names_format(names, "[%s]", frame->dso);
}

const char *names_source_line(struct names *names, uint32_t site)
{
	struct frame *frame = (struct frame *)names_frame(names, site);

	if (frame->line)
		return frame->line;
	struct site place = sites_at(names->sites, site);
	struct binary *binary = binary_of(names, &place, frame);
	frame->line =
		line_text(names, frame->has_inlined_callee ? frame->caller_line
							   : lines_find(binary ? binary_lines(binary) : NULL,
									frame->binary_address));
	return frame->line;
}

unsigned names_inline_depth(struct names *names, uint32_t site)
{
	struct frame *frame = (struct frame *)names_frame(names, site);
	struct site place = sites_at(names->sites, site);

	return inlined_calls(names, &place, frame)->len;
}

static size_t read_kernel_code(struct names *names, const struct site *site, uint64_t time_ns,
			       uint8_t *buffer, size_t size)
{
	struct kernel_layout *layout = kernel_layouts_get(names->kernels, site->kernel);
	uint64_t address =
		site->dso == DSO_TRAMPOLINE ? site->file_off : kernel_layout_unalias(layout, site->address);
	size_t found = kernel_layout_read(layout, address, buffer, size, &(enum code_origin){ 0 }), known = 0;

	while (known < size &&
	       (pokes_find(&site->kernel->machine->pokes, address + known, time_ns, &buffer[known]) ||
		known < found))
		known++;
	return known;
}

size_t names_read_code(struct names *names, uint32_t site, uint64_t time_ns, uint8_t *buffer, size_t size)
{
	struct frame *frame = (struct frame *)names_frame(names, site);
	struct site place = sites_at(names->sites, site);

	if (!frame->is_in_dso && !frame->is_mark &&
	    (frame->mode == MODE_HOST_KERNEL || frame->mode == MODE_GUEST_KERNEL))
		return read_kernel_code(names, &place, time_ns, buffer, size);
	if (!binary_of(names, &place, frame))
		return 0;
	struct cursor bytes =
		elf_file_bytes_at(frame->binary->file, frame->binary_address + site_step_back(&place));
	memcpy(buffer, bytes.data, MIN(size, bytes.size));
	return MIN(size, bytes.size);
}

struct kernel_layouts *names_kernels(const struct names *names)
{
	return names->kernels;
}
