#include "host/names/symbol_prefetcher.h"

#include "host/symbols/kernel/kernel_files.h"

static void see_kernel(const struct machines *machines, const struct symbol_sources *sources)
{
	const struct kernel *kernel = machines->host->kernel;
	struct build_id id = kernel_build_id(kernel);

	if (!sources->host_kernel && !kernel->recorded &&
	    kernel_files_is_running(sources->host.root, machines->metadata->os_release, &id))
		preloads_ask_kernel(sources->preloads);
}

static void see_dso(const struct machines *machines, const struct dso *dso,
		    const struct symbol_sources *sources)
{
	if (dso->kind != DSO_FILE || dso->stored.symbols)
		return;
	struct build_id id = dso_build_id(dso, machines->metadata);
	preloads_ask_binary(sources->preloads, dso->path, &id);
}

void symbol_prefetcher_catch_up(struct symbol_prefetcher *prefetcher, const struct locations *locations,
				const struct symbol_sources *sources)
{
	const struct machines *machines = locations->machines;

	if (!sources->preloads)
		return;
	if (!prefetcher->dsos_seen)
		prefetcher->dsos_seen = g_array_new(FALSE, TRUE, sizeof(bool));
	for (; prefetcher->locations_seen < locations->table.count; prefetcher->locations_seen++) {
		struct location location = locations_at(locations, prefetcher->locations_seen);
		if (location.space == SPACE_HOST_KERNEL && !prefetcher->has_seen_kernel) {
			prefetcher->has_seen_kernel = true;
			see_kernel(machines, sources);
		}
		if (location.dso >= prefetcher->dsos_seen->len)
			g_array_set_size(prefetcher->dsos_seen, location.dso + 1);
		if (location.space == SPACE_HOST_USER &&
		    !g_array_index(prefetcher->dsos_seen, bool, location.dso)) {
			g_array_index(prefetcher->dsos_seen, bool, location.dso) = true;
			see_dso(machines, dsos_at(&machines->dsos, location.dso), sources);
		}
	}
}

void symbol_prefetcher_deinit(struct symbol_prefetcher *prefetcher)
{
	g_clear_pointer(&prefetcher->dsos_seen, g_array_unref);
}
