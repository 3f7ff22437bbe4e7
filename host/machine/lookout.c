#include "host/machine/lookout.h"

#include "host/symbols/kernel_files.h"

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

void lookout_catch_up(struct lookout *lookout, const struct sites *sites,
		      const struct symbol_sources *sources)
{
	const struct machines *machines = sites->machines;

	if (!sources->preloads)
		return;
	if (!lookout->dsos_seen)
		lookout->dsos_seen = g_array_new(FALSE, TRUE, sizeof(bool));
	for (; lookout->sites_seen < sites->table.count; lookout->sites_seen++) {
		struct site site = sites_at(sites, lookout->sites_seen);
		if (site.space == SPACE_HOST_KERNEL && !lookout->has_seen_kernel) {
			lookout->has_seen_kernel = true;
			see_kernel(machines, sources);
		}
		if (site.dso >= lookout->dsos_seen->len)
			g_array_set_size(lookout->dsos_seen, site.dso + 1);
		if (site.space == SPACE_HOST_USER && !g_array_index(lookout->dsos_seen, bool, site.dso)) {
			g_array_index(lookout->dsos_seen, bool, site.dso) = true;
			see_dso(machines, dsos_at(&machines->dsos, site.dso), sources);
		}
	}
}

void lookout_deinit(struct lookout *lookout)
{
	g_clear_pointer(&lookout->dsos_seen, g_array_unref);
}
