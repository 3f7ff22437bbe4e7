#include "host/machine/kernel_layouts.h"

/* Symbols are refused when more than one in STRAY_SHARE of at least MIN_EVIDENCE samples miss their code. */
enum {
	STRAY_SHARE = 20,
	MIN_EVIDENCE = 10,
};

/* Each change to a kernel makes a layout of all its modules, so a short file can ask for very many. */
enum {
	MAX_TOTAL_SIZE = 4000000
};

struct kernel_state {
	struct kernel_layout *layout;
	GArray *image_sites; /* Those with samples in the area of the kernel's image. */
	bool has_high_site;
};

struct kernel_layouts {
	const struct sites *sites;
	struct kernel_chooser *chooser;
	struct kernel_state *kernels;
	size_t count, total_size;
};

static void survey_kernels(struct kernel_layouts *layouts)
{
	for (uint32_t id = 0; id < layouts->sites->table.count; id++) {
		struct site site = sites_at(layouts->sites, id);
		struct kernel_state *state = &layouts->kernels[site.kernel->id];
		state->has_high_site |= !space_is_mark(site.space) && address_is_high(site.address);
		if (!site.samples || site.space == SPACE_HOST_USER ||
		    dso_is_kernel_code(dsos_at(&layouts->sites->machines->dsos, site.dso)) ||
		    !address_is_in_image_area(site.address))
			continue;
		if (!state->image_sites)
			state->image_sites = g_array_new(FALSE, FALSE, sizeof(id));
		g_array_append_val(state->image_sites, id);
	}
}

struct kernel_layouts *kernel_layouts_create(const struct sites *sites, const struct symbol_sources *sources)
{
	size_t count = sites->machines->kernels->len;
	struct kernel_layouts *layouts = g_new(struct kernel_layouts, 1);

	*layouts = (struct kernel_layouts){ sites, kernel_chooser_create(sites->machines, sources),
					    g_new0(struct kernel_state, count), count };
	survey_kernels(layouts);
	return layouts;
}

void kernel_layouts_destroy(struct kernel_layouts *layouts)
{
	for (size_t i = 0; i < layouts->count; i++) {
		kernel_layout_destroy(layouts->kernels[i].layout);
		g_clear_pointer(&layouts->kernels[i].image_sites, g_array_unref);
	}
	kernel_chooser_destroy(layouts->chooser);
	g_free(layouts->kernels);
	g_free(layouts);
}

/* KASLR moves a kernel by many times its size, so another boot's symbols show by missing the samples. */
static void check_fit(const struct kernel_layouts *layouts, const struct kernel_state *state)
{
	uint64_t samples = 0, strays = 0;

	for (size_t i = 0; state->image_sites && i < state->image_sites->len; i++) {
		struct site site = sites_at(layouts->sites, g_array_index(state->image_sites, uint32_t, i));
		bool in_module = kernel_layout_find(state->layout, site.address).module;
		samples += site.samples;
		strays += in_module || kernel_layout_covers(state->layout, site.address) ? 0 : site.samples;
	}
	if (strays >= MIN_EVIDENCE && strays * STRAY_SHARE > samples)
		kernel_layout_refuse(state->layout, strays, samples);
}

static GArray *image_addresses(const struct kernel_layouts *layouts, const struct kernel_state *state)
{
	GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	SCOPED(intern_deinit) struct intern seen;

	intern_init(&seen, 1, 0);
	for (size_t i = 0; state->image_sites && i < state->image_sites->len; i++) {
		uint64_t address =
			sites_at(layouts->sites, g_array_index(state->image_sites, uint32_t, i)).address;
		if (intern_add(&seen, &address) == addresses->len)
			g_array_append_val(addresses, address);
	}
	return addresses;
}

static struct kernel_choice choose(struct kernel_layouts *layouts, const struct kernel *kernel,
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

struct kernel_layout *kernel_layouts_get(struct kernel_layouts *layouts, const struct kernel *kernel)
{
	struct kernel_state *state = &layouts->kernels[kernel->id];

	if (!state->layout) {
		g_autoptr(GArray) addresses = image_addresses(layouts, state);
		state->layout =
			kernel_layout_create(layouts->sites->machines, choose(layouts, kernel, addresses));
		layouts->total_size += kernel_layout_size(state->layout);
		if (!kernel_layout_problem(state->layout))
			check_fit(layouts, state);
	}
	return state->layout;
}

struct kernel_layout *kernel_layouts_peek(const struct kernel_layouts *layouts, const struct kernel *kernel)
{
	return layouts->kernels[kernel->id].layout;
}

bool kernel_layouts_has_high_site(const struct kernel_layouts *layouts, const struct kernel *kernel)
{
	return layouts->kernels[kernel->id].has_high_site;
}

struct binary_places kernel_layouts_places(struct kernel_layouts *layouts, const struct machine *machine)
{
	return kernel_chooser_places(layouts->chooser, machine);
}
