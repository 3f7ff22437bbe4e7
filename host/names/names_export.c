#include "host/names/names_export.h"

#include "host/names/kernel_layout.h"

/* A sampled offset in a file, with its name. A function is stored only up to its last sampled byte. */
struct hit {
	uint32_t dso;
	uint64_t start, end, bias;
	const char *symbol, *unresolved_reason;
};

static int compare_hits(const void *left, const void *right)
{
	const struct hit *a = left, *b = right;

	if (a->dso != b->dso)
		return a->dso < b->dso ? -1 : 1;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->end < b->end) - (a->end > b->end);
}

static GArray *collect_hits(struct names *names, const struct locations *locations, bool *in_kernel)
{
	GArray *hits = g_array_new(FALSE, FALSE, sizeof(struct hit));

	for (uint32_t id = 0; id < locations->table.count; id++) {
		struct location location = locations_at(locations, id);
		const struct dso *dso = dsos_at(&locations->machines->dsos, location.dso);
		/* The names of guests' programs were stored as their stacks were unwound. */
		if (space_is_mark(location.space) ||
		    (dso->machine && !machine_is_host(dso->machine) && !dso_is_kernel_code(dso)))
			continue;
		const struct frame *frame = names_frame(names, id);
		uint64_t looked_up = location.file_off - location_step_back(&location);
		in_kernel[location.kernel->id] |=
			space_is_guest(location.space) && address_is_high(location.address);
		if (!frame->is_in_dso || dso->kind == DSO_VDSO32 ||
		    !(frame->binary ||
		      (dso->kind == DSO_JIT && names_open_dso(names, location.dso)->jit_symbols)))
			continue;
		uint64_t bias = frame->binary ? frame->binary_address - looked_up : 0;
		struct hit hit = {
			.dso = location.dso,
			.start = frame->symbol		? location.file_off - frame->offset
				 : frame->unnamed_start ? frame->unnamed_start - bias
							: UINT64_MAX,
			.end = looked_up + 1,
			.bias = bias,
			.symbol = frame->symbol		 ? frame->symbol
				  : frame->unnamed_start ? ""
							 : NULL,
			.unresolved_reason = frame->unresolved_reason,
		};
		g_array_append_val(hits, hit);
	}
	g_array_sort(hits, compare_hits);
	return hits;
}

static void export_files(const struct machines *machines, const GArray *list, GPtrArray *notes)
{
	const struct hit *hits = (const struct hit *)list->data;

	for (size_t first = 0, i; first < list->len; first = i) {
		SCOPED(symtab_release) struct symtab *symbols = symtab_create();
		const char *unresolved_reason = NULL;
		for (i = first; i < list->len && hits[i].dso == hits[first].dso; i++) {
			unresolved_reason =
				hits[i].unresolved_reason ? hits[i].unresolved_reason : unresolved_reason;
			if (hits[i].symbol && (i == first || hits[i].start != hits[i - 1].start))
				symtab_append(symbols, hits[i].start, hits[i].end, hits[i].symbol);
		}
		struct stored_file stored = { symbols, hits[i - 1].bias, unresolved_reason };
		g_ptr_array_add(notes, machine_note_file(dsos_at(&machines->dsos, hits[first].dso), &stored));
	}
}

static void export_kernel(struct kernel_layout *layout, const struct machine *guest,
			  struct table_numbers *tables, const struct warnings *warnings, GPtrArray *notes)
{
	SCOPED(kernel_symbols_release) struct kernel_symbols *symbols = kernel_layout_export(layout);
	const char *problem = kernel_layout_problem(layout);

	if (symbols)
		machine_note_kernel(guest->pid, guest->first_sample_ns, symbols, tables, notes);
	if (problem) {
		warnings_add(warnings, "%s: %s", guest->label, problem);
		g_ptr_array_add(notes, machine_note_problem(guest->pid, guest->last_sample_ns, problem));
	}
}

void names_export(struct names *names, const struct locations *locations, struct table_numbers *tables,
		  const struct warnings *warnings, GPtrArray *notes)
{
	const struct machines *machines = locations->machines;
	g_autofree bool *in_kernel = g_new0(bool, machines->kernels->len);
	g_autoptr(GArray) hits = collect_hits(names, locations, in_kernel);

	export_files(machines, hits, notes);
	for (uint32_t id = 0; id < machines->kernels->len; id++) {
		const struct kernel *kernel = machines_kernel(machines, id);
		struct kernel_layout *layout = layout_cache_peek(names_kernels(names), kernel);
		if (in_kernel[id] && layout)
			export_kernel(layout, kernel->machine, tables, warnings, notes);
	}
}
