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

void symbol_prefetcher_see(struct symbol_prefetcher *prefetcher, const struct location_key *keys,
			   size_t count)
{
	const struct machines *machines = prefetcher->machines;

	if (!prefetcher->dsos_seen)
		prefetcher->dsos_seen = g_array_new(FALSE, TRUE, sizeof(bool));
	for (size_t i = 0; i < count; i++) {
		uint32_t dso = location_key_dso(&keys[i]);
		if (!prefetcher->has_seen_kernel && location_key_space(&keys[i]) == SPACE_HOST_KERNEL) {
			prefetcher->has_seen_kernel = true;
			see_kernel(machines, prefetcher->sources);
		}
		if (dso >= prefetcher->dsos_seen->len)
			g_array_set_size(prefetcher->dsos_seen, dso + 1);
		bool *is_seen = &g_array_index(prefetcher->dsos_seen, bool, dso);
		if (!*is_seen && location_key_space(&keys[i]) == SPACE_HOST_USER) {
			*is_seen = true;
			see_dso(machines, dsos_at(&machines->dsos, dso), prefetcher->sources);
		}
	}
}

void symbol_prefetcher_deinit(struct symbol_prefetcher *prefetcher)
{
	g_clear_pointer(&prefetcher->dsos_seen, g_array_unref);
}
