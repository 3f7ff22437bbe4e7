#include "host/machine/names.h"

#include "host/base/text.h"
#include "host/machine/dso_files.h"
#include "host/machine/kernel_layout.h"
#include "host/perfdata/chain.h"
#include "host/symbols/demangle.h"

#include <inttypes.h>

/* Symbols are refused when more than one in STRAY_SHARE of at least MIN_EVIDENCE samples miss their code. */
enum {
	STRAY_SHARE = 20,
	MIN_EVIDENCE = 10,
};

struct dso_state {
	const char *name, *path; /* NULL until it is met. */
	const char *gap; /* NULL until it is opened. */
	struct binary *binary;
};

struct kernel_state {
	struct kernel_layout *layout;
	GArray *image_sites; /* Those with samples in the area of the kernel's image. */
	bool has_high_site;
};

struct names {
	const struct sites *sites;
	const struct machines *machines;
	const struct symbol_sources *sources;
	struct kernel_chooser *chooser;
	struct frame *frames; /* By site; the machine is NULL until it is worked out. */
	struct dso_state *dsos;
	struct kernel_state *kernels;
	size_t dso_count, kernel_count;
	GHashTable *demangled; /* By the address of the name in its table. */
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

static void survey_kernels(struct names *names)
{
	for (uint32_t id = 0; id < names->sites->table.count; id++) {
		struct site site = sites_at(names->sites, id);
		struct kernel_state *state = &names->kernels[site.kernel->id];
		state->has_high_site |= site.space != SPACE_MARK && address_is_high(site.address);
		if (!site.samples || site.space == SPACE_HOST_USER || !address_is_in_image_area(site.address))
			continue;
		if (!state->image_sites)
			state->image_sites = g_array_new(FALSE, FALSE, sizeof(id));
		g_array_append_val(state->image_sites, id);
	}
}

struct names *names_create(const struct sites *sites, const struct symbol_sources *sources)
{
	struct names *names = g_new(struct names, 1);

	*names = (struct names){
		.sites = sites,
		.machines = sites->machines,
		.sources = sources,
		.chooser = kernel_chooser_create(sites->machines, sources),
		.frames = g_new0(struct frame, sites->table.count),
		.dsos = g_new0(struct dso_state, sites->machines->dsos.all->len),
		.kernels = g_new0(struct kernel_state, sites->machines->kernels->len),
		.dso_count = sites->machines->dsos.all->len,
		.kernel_count = sites->machines->kernels->len,
		.demangled = g_hash_table_new(NULL, NULL),
	};
	survey_kernels(names);
	return names;
}

struct names *names_renew(struct names *old)
{
	struct names *names = names_create(old->sites, old->sources);

	memcpy(names->dsos, old->dsos, old->dso_count * sizeof(*old->dsos));
	old->dso_count = 0;
	names_destroy(old);
	return names;
}

void names_destroy(struct names *names)
{
	for (size_t i = 0; i < names->dso_count; i++)
		binary_destroy(names->dsos[i].binary);
	for (size_t i = 0; i < names->kernel_count; i++) {
		kernel_layout_destroy(names->kernels[i].layout);
		g_clear_pointer(&names->kernels[i].image_sites, g_array_unref);
	}
	kernel_chooser_destroy(names->chooser);
	g_hash_table_unref(names->demangled);
	g_free(names->frames);
	g_free(names->dsos);
	g_free(names->kernels);
	g_free(names);
}

/* KASLR moves a kernel by many times its size, so another boot's symbols show by missing the samples. */
static void check_fit(const struct names *names, const struct kernel_state *state)
{
	uint64_t samples = 0, strays = 0;

	for (size_t i = 0; state->image_sites && i < state->image_sites->len; i++) {
		struct site site = sites_at(names->sites, g_array_index(state->image_sites, uint32_t, i));
		bool in_module = kernel_layout_find(state->layout, site.address).module;
		samples += site.samples;
		strays += in_module || kernel_layout_covers(state->layout, site.address) ? 0 : site.samples;
	}
	if (strays >= MIN_EVIDENCE && strays * STRAY_SHARE > samples)
		kernel_layout_refuse(state->layout, strays, samples);
}

static GArray *image_addresses(const struct names *names, const struct kernel_state *state)
{
	GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	SCOPED(intern_deinit) struct intern seen;

	intern_init(&seen, 1, 0);
	for (size_t i = 0; state->image_sites && i < state->image_sites->len; i++) {
		uint64_t address =
			sites_at(names->sites, g_array_index(state->image_sites, uint32_t, i)).address;
		if (intern_add(&seen, &address) == addresses->len)
			g_array_append_val(addresses, address);
	}
	return addresses;
}

static struct kernel_layout *layout_of(struct names *names, const struct kernel *kernel)
{
	struct kernel_state *state = &names->kernels[kernel->id];

	if (!state->layout) {
		g_autoptr(GArray) addresses = image_addresses(names, state);
		state->layout = kernel_layout_create(names->machines,
						     kernel_choose(names->chooser, kernel, addresses));
		if (!kernel_layout_problem(state->layout))
			check_fit(names, state);
	}
	return state->layout;
}

static const char *plain_name(struct names *names, const char *symbol)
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

static void name_in_kernel(struct names *names, const struct site *site, struct frame *frame)
{
	struct kernel_layout *layout = layout_of(names, site->kernel);
	struct kernel_hit hit = kernel_layout_find(layout, site->address - site->is_return);
	const char *kernel_name = machine_is_host(frame->machine) ? HOST_KERNEL_NAME : GUEST_KERNEL_NAME;

	if (hit.module)
		frame->dso = frame->path = names_format(names, "[%s]", hit.module);
	else if (hit.in_text)
		frame->dso = frame->path = text_intern(names->machines->strings, kernel_name);
	frame->symbol = plain_name(names, hit.symbol);
	frame->binary = hit.image;
	frame->binary_address = hit.image_address;
	if (frame->symbol)
		frame->offset = hit.symbol_offset + site->is_return;
	else
		frame->gap = explain_kernel_gap(names, frame, layout, &hit);
}

static const char *explain_fileless(struct names *names, const struct dso *dso)
{
	if (dso->id == DSO_UNKNOWN)
		return names_format(
			names, "host: addresses in no recorded map, as when records are lost or a process "
			       "is starting");
	if (dso->id == DSO_FOREIGN)
		return names_format(names, "the host's own hypervisor ran, and its code is not known");
	return names_format(names, "%s is memory with no file behind it, such as a JIT's code", dso->path);
}

static struct dso_state *dso_state_of(struct names *names, uint32_t id)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, id);
	struct dso_state *state = &names->dsos[id];

	if (!state->name) {
		state->path = text_intern(names->machines->strings, dso->path);
		state->name = text_intern(names->machines->strings,
					  dso->is_file ? strrchr(dso->path, '/') + 1 : dso->path);
	}
	return state;
}

static const struct dso_state *open_dso(struct names *names, uint32_t id)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, id);
	struct dso_state *state = dso_state_of(names, id);

	if (state->gap)
		return state;
	if (!dso->is_file && !(dso->is_vdso && machine_is_host(dso->machine))) {
		state->gap = dso->stored.symbols ? dso->stored.gap : explain_fileless(names, dso);
		return state;
	}
	struct binary_places places = kernel_chooser_places(names->chooser, dso->machine);
	bool vouched_for = !machine_is_host(dso->machine) || names->sources->host_root_is_given;
	SCOPED(error_release)
	struct error *err = dso_file_open(dso, names->machines, &places, vouched_for, &state->binary);
	if (err)
		state->gap = dso->stored.symbols && *dso->stored.gap
				     ? dso->stored.gap
				     : names_format(names, "%s", error_message(err));
	else if (dso->is_vdso)
		state->gap =
			names_format(names, "[vdso] names only its entry points, not the code behind them");
	else if (state->binary->stripped)
		state->gap = names_format(names, "%s is stripped. Install its debug symbols", dso->path);
	else
		state->gap = names_format(names, "%s has code that no symbol covers", dso->path);
	return state;
}

static void find_in_binary(struct names *names, const struct site *site, struct frame *frame)
{
	struct binary *binary = open_dso(names, site->dso)->binary;

	if (binary &&
	    elf_file_address(binary->file, site->file_off - site->is_return, &frame->binary_address))
		frame->binary = binary;
}

/*
 * The file is opened only for what the recording has not stored. An address that has no name is shown as the
 * file has it, so that it is the same in every process.
 */
static void name_in_file(struct names *names, const struct site *site, struct frame *frame)
{
	const struct dso *dso = dsos_at(&names->machines->dsos, site->dso);
	const struct dso_state *state = dso_state_of(names, site->dso);
	uint64_t start = 0;

	frame->dso = state->name;
	frame->path = state->path;
	frame->symbol =
		plain_name(names, symtab_find(dso->stored.symbols, site->file_off - site->is_return, &start));
	if (frame->symbol) {
		frame->offset = site->file_off - start;
		return;
	}
	find_in_binary(names, site, frame);
	if (frame->binary) {
		frame->symbol =
			plain_name(names, symtab_find(frame->binary->symbols, frame->binary_address, &start));
		frame->offset = frame->binary_address + site->is_return - start;
	} else if (dso->is_file || dso->is_vdso) {
		frame->offset = site->file_off + dso->stored.bias;
	}
	frame->gap = frame->symbol ? NULL : state->gap;
	if (frame->gap && dso->machine && !machine_is_host(dso->machine))
		frame->gap = names_format(names, "%s: %s", dso->machine->label, frame->gap);
}

/* Before Linux 6.7 an x86 host reports the privilege that the guest had at some earlier exit. */
static bool guest_mode_is_stale(const struct metadata *metadata)
{
	return !g_strcmp0(metadata->arch, "x86_64") && metadata->os_release &&
	       strverscmp(metadata->os_release, "6.7") < 0;
}

static enum mode guest_mode(struct names *names, const struct site *site)
{
	enum mode claimed = site->space == SPACE_GUEST_KERNEL ? MODE_GUEST_KERNEL : MODE_GUEST_USER;

	if (site->kernel->machine->is_test_program)
		return guest_mode_is_stale(names->machines->metadata) ? MODE_GUEST_KERNEL : claimed;
	if (address_is_high(site->address))
		return MODE_GUEST_KERNEL;
	if (dsos_at(&names->machines->dsos, site->dso)->machine == site->kernel->machine)
		return MODE_GUEST_USER;
	if (names->kernels[site->kernel->id].has_high_site)
		return MODE_GUEST_USER;
	uint64_t kernel_start = kernel_layout_start(layout_of(names, site->kernel));
	if (!kernel_start)
		return claimed;
	/* A 32-bit kernel keeps its modules a little below itself at most, within one 256 MiB step of the
	 * split. */
	return site->address >= (kernel_start & ~0xfffffffULL) ? MODE_GUEST_KERNEL : MODE_GUEST_USER;
}

static void name_in_guest(struct names *names, const struct site *site, struct frame *frame)
{
	const struct machine *guest = frame->machine;
	const struct machine *file_owner = dsos_at(&names->machines->dsos, site->dso)->machine;

	frame->mode = guest_mode(names, site);
	if (site->dso && (file_owner == guest || guest->is_test_program))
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
	else if (g_hash_table_size(names->machines->guest_tasks.tasks))
		frame->gap = names_format(names,
					  "%s: user code of processes that ended before their maps were "
					  "read, or that ran before its kernel was found",
					  guest->label);
	else
		frame->gap = names_format(names,
					  "%s: user code. Record with -g, which follows a guest's processes, "
					  "or give --guest-code if this is a test program",
					  guest->label);
}

static void name_mark(struct names *names, const struct site *site, struct frame *frame)
{
	frame->mode = site->space == SPACE_EXIT ? MODE_HOST_KERNEL : MODE_GUEST_KERNEL;
	frame->symbol = frame->dso = frame->path =
		site->space == SPACE_EXIT
			? intern_pointer(site->address)
			: names_format(names, site->address == CONTEXT_NESTED ? "[nested guest]" : "[cut]");
	frame->offset = 0;
	frame->is_mark = true;
}

const struct frame *names_frame(struct names *names, uint32_t site_id)
{
	struct frame *frame = &names->frames[site_id];

	if (frame->machine)
		return frame;
	struct site site = sites_at(names->sites, site_id);
	const char *unknown = dso_state_of(names, DSO_UNKNOWN)->name;
	*frame = (struct frame){
		.machine = site.kernel->machine,
		.mode = site.space == SPACE_HOST_USER ? MODE_HOST_USER : MODE_HOST_KERNEL,
		.dso = unknown,
		.path = unknown,
		.offset = site.address,
	};
	if (site.space == SPACE_MARK || site.space == SPACE_EXIT)
		name_mark(names, &site, frame);
	else if (space_is_guest(site.space))
		name_in_guest(names, &site, frame);
	else if (site.space == SPACE_HOST_KERNEL)
		name_in_kernel(names, &site, frame);
	else
		name_in_file(names, &site, frame);
	return frame;
}

const char *names_symbol(struct names *names, uint32_t site)
{
	const struct frame *frame = names_frame(names, site);
	return frame->symbol ? frame->symbol : names_format(names, "0x%" PRIx64, frame->offset);
}

const char *names_source_line(struct names *names, uint32_t site)
{
	struct frame *frame = (struct frame *)names_frame(names, site);
	struct site place = sites_at(names->sites, site);
	int line = 0;

	if (!frame->binary && frame->symbol && frame->path == dso_state_of(names, place.dso)->path)
		find_in_binary(names, &place, frame);
	const char *path =
		frame->binary ? binary_find_line(frame->binary, frame->binary_address, &line) : NULL;
	const char *slash = path ? strrchr(path, '/') : NULL;

	return names_format(names, "%s:%d", slash ? slash + 1 : path ? path : "??", line);
}

struct kernel_layout *names_kernel_layout(const struct names *names, uint32_t kernel)
{
	return names->kernels[kernel].layout;
}
