#include "host/names/layout_cache.h"

#include "host/names/kernel_evidence.h"

/* Each change to a kernel makes a layout of all its modules, so a short file can ask for very many. */
enum {
	MAX_TOTAL_SIZE = 4000000
};

struct kernel_state {
	struct kernel_layout *layout;
	GArray *sampled; /* struct sampled_address, or NULL. */
	uint64_t samples;
	struct kernel_evidence evidence;
	bool has_high_location;
};

struct layout_cache {
	const struct locations *locations;
	const struct symbol_sources *sources;
	struct kernel_chooser *chooser;
	struct kernel_state *kernels;
	size_t count, total_size;
	bool has_all_guests;
};

static void survey_kernels(struct layout_cache *layouts)
{
	for (uint32_t id = 0; id < layouts->locations->table.count; id++) {
		struct location location = locations_at(layouts->locations, id);
		struct kernel_state *state = &layouts->kernels[location.kernel->id];
		state->has_high_location |=
			!space_is_mark(location.space) && address_is_high(location.address);
		if (!location.samples || location.space == SPACE_HOST_USER || space_is_mark(location.space) ||
		    dso_is_kernel_code(dsos_at(&layouts->locations->machines->dsos, location.dso)))
			continue;
		if (!state->sampled)
			state->sampled = g_array_new(FALSE, FALSE, sizeof(struct sampled_address));
		struct sampled_address sampled = { location.address, location.samples };
		g_array_append_val(state->sampled, sampled);
		state->samples += location.samples;
	}
}

struct layout_cache *layout_cache_create(const struct locations *locations,
					 const struct symbol_sources *sources)
{
	size_t count = locations->machines->kernels->len;
	struct layout_cache *layouts = g_new(struct layout_cache, 1);

	*layouts = (struct layout_cache){ locations, sources,
					  kernel_chooser_create(locations->machines, sources),
					  g_new0(struct kernel_state, count), count };
	survey_kernels(layouts);
	return layouts;
}

void layout_cache_destroy(struct layout_cache *layouts)
{
	for (size_t i = 0; i < layouts->count; i++) {
		kernel_layout_destroy(layouts->kernels[i].layout);
		g_clear_pointer(&layouts->kernels[i].sampled, g_array_unref);
	}
	kernel_chooser_destroy(layouts->chooser);
	g_free(layouts->kernels);
	g_free(layouts);
}

static GArray *image_addresses(const struct arch *arch, const struct kernel_state *state)
{
	GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	SCOPED(intern_deinit) struct intern seen;

	intern_init(&seen, 1, 0);
	for (size_t i = 0; state->sampled && i < state->sampled->len; i++) {
		uint64_t address = g_array_index(state->sampled, struct sampled_address, i).address;
		if (arch_in_kernel_image(arch, address) && intern_add(&seen, &address) == addresses->len)
			g_array_append_val(addresses, address);
	}
	return addresses;
}

static struct kernel_choice choose(struct layout_cache *layouts, const struct kernel *kernel,
				   const GArray *addresses)
{
	if (layouts->total_size <= MAX_TOTAL_SIZE)
		return kernel_choose(layouts->chooser, kernel, addresses);
	return (struct kernel_choice){
		.maps = kernel,
		.ignores_modules = true,
		.problem = g_strdup_printf(
			"the recording's kernels together have more than the limit of %d modules",
			MAX_TOTAL_SIZE),
	};
}

static void lay_out(struct layout_cache *layouts, const struct kernel *kernel)
{
	struct kernel_state *state = &layouts->kernels[kernel->id];
	g_autoptr(GArray) addresses =
		image_addresses(arch_named(layouts->locations->machines->metadata->arch), state);

	state->layout =
		kernel_layout_create(layouts->locations->machines, choose(layouts, kernel, addresses));
	layouts->total_size += kernel_layout_size(state->layout);
	if (!kernel_layout_problem(state->layout) && state->sampled)
		state->evidence = kernel_evidence_weigh(state->layout, state->sampled, addresses,
							kernel->machine, layouts->sources->warnings);
}

static bool is_sharing(const struct kernel_state *state)
{
	return state->layout && kernel_layout_choice(state->layout)->is_fallback &&
	       !kernel_layout_problem(state->layout);
}

static void refuse_shared(const struct kernel_state *state, const struct machine *other)
{
	kernel_layout_refuse(
		state->layout,
		g_strdup_printf("%s is from one boot of one kernel, and may be %s's: the samples "
				"do not show it to be this guest's. Give each guest its own, "
				"under --guestmount",
				kernel_layout_choice(state->layout)->text->source, other->label));
}

/*
 * The default guest's kallsyms is from one guest. If it fits another guest's samples too, this guest's
 * samples must prove that it is theirs.
 */
static void settle_sharing(struct layout_cache *layouts)
{
	const struct machines *machines = layouts->locations->machines;
	const struct machine *first = NULL, *second = NULL;

	for (uint32_t id = 0; id < layouts->count; id++) {
		const struct kernel *kernel = machines_kernel(machines, id);
		const struct kernel_state *state = &layouts->kernels[id];
		if (is_sharing(state) && state->evidence.fits && kernel->machine != first)
			*(first ? &second : &first) = kernel->machine;
	}
	for (uint32_t id = 0; id < layouts->count; id++) {
		const struct machine *other =
			machines_kernel(machines, id)->machine == first ? second : first;
		if (other && is_sharing(&layouts->kernels[id]) && !layouts->kernels[id].evidence.proves)
			refuse_shared(&layouts->kernels[id], other);
	}
}

static int compare_busiest_first(const void *left, const void *right, void *context)
{
	const struct kernel_state *kernels = context;
	uint64_t a = kernels[(*(struct kernel *const *)left)->id].samples,
		 b = kernels[(*(struct kernel *const *)right)->id].samples;

	return (a < b) - (a > b);
}

/* The time for reading disks is limited, so the busiest guests have it first. */
static void lay_out_guests(struct layout_cache *layouts)
{
	g_autoptr(GPtrArray) guests = g_ptr_array_new();

	layouts->has_all_guests = true;
	for (uint32_t id = 0; id < layouts->count; id++) {
		struct kernel *kernel = machines_kernel(layouts->locations->machines, id);
		if (!layouts->kernels[id].layout && layouts->kernels[id].sampled &&
		    !machine_is_host(kernel->machine))
			g_ptr_array_add(guests, kernel);
	}
	g_ptr_array_sort_with_data(guests, compare_busiest_first, layouts->kernels);
	for (size_t i = 0; i < guests->len; i++)
		lay_out(layouts, guests->pdata[i]);
	settle_sharing(layouts);
}

struct kernel_layout *layout_cache_get(struct layout_cache *layouts, const struct kernel *kernel)
{
	struct kernel_state *state = &layouts->kernels[kernel->id];

	if (!layouts->has_all_guests && layouts->sources->disks.open && !machine_is_host(kernel->machine))
		lay_out_guests(layouts);
	if (!state->layout)
		lay_out(layouts, kernel);
	if (!layouts->has_all_guests && is_sharing(state))
		lay_out_guests(layouts);
	return state->layout;
}

struct kernel_layout *layout_cache_peek(const struct layout_cache *layouts, const struct kernel *kernel)
{
	return layouts->kernels[kernel->id].layout;
}

bool layout_cache_has_high_location(const struct layout_cache *layouts, const struct kernel *kernel)
{
	return layouts->kernels[kernel->id].has_high_location;
}

struct search_path layout_cache_search_path(struct layout_cache *layouts, const struct machine *machine)
{
	return kernel_chooser_search_path(layouts->chooser, machine);
}
