#include "host/output/info/build_ids.h"

#include "host/base/text.h"

struct lister {
	GHashTable *written;
	FILE *out;
};

static void write_line(const struct lister *lister, const struct machine *machine, struct build_id id,
		       const char *path)
{
	if (!id.size)
		return;
	g_autofree char *shown = text_printable(path);
	char *line = machine_is_host(machine) ? g_strdup_printf("%s %s\n", build_id_format(&id).hex, shown)
					      : g_strdup_printf("%s [%s] %s\n", build_id_format(&id).hex,
								machine->label, shown);
	if (g_hash_table_add(lister->written, line))
		fputs(line, lister->out);
}

static bool module_has_location(const struct code_region *module, const GArray *addresses)
{
	for (size_t i = 0; i < addresses->len; i++) {
		if (g_array_index(addresses, uint64_t, i) - module->start < module->size)
			return true;
	}
	return false;
}

/* @addresses is NULL for all its modules. */
static void write_kernel(const struct lister *lister, const struct kernel *kernel, const GArray *addresses)
{
	const struct machine *machine = kernel->machine;

	write_line(lister, machine, kernel_build_id(kernel),
		   machine_is_host(machine) ? HOST_KERNEL_NAME : GUEST_KERNEL_NAME);
	for (size_t i = 0; kernel->recorded && i < kernel->recorded->modules->len; i++) {
		const struct code_region *module = kernel_symbols_module(kernel->recorded, i);
		g_autofree char *name = g_strdup_printf("[%s]", module->name);
		if (!addresses || module_has_location(module, addresses))
			write_line(lister, machine, module->build_id, name);
	}
}

void build_ids_write(const struct pipeline *pipeline, bool only_sampled, FILE *out)
{
	const struct machines *machines = pipeline->machines;
	g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) in_kernel = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_autofree bool *in_dso = g_new0(bool, machines->dsos.all->len);
	struct lister lister = { written, out };

	while (in_kernel->len < machines->kernels->len)
		g_ptr_array_add(in_kernel, g_array_new(FALSE, FALSE, sizeof(uint64_t)));
	for (uint32_t id = 0; id < pipeline->locations.table.count; id++) {
		struct location location = locations_at(&pipeline->locations, id);
		const struct machine *machine = location.kernel->machine;
		if (location.space == SPACE_HOST_KERNEL ||
		    (space_is_guest(location.space) && address_is_high(location.address))) {
			g_array_append_val((GArray *)in_kernel->pdata[location.kernel->id], location.address);
			in_dso[addr_space_find(&location.kernel->modules, location.address)->dso] = true;
		} else if (machine->is_test_program ||
			   dsos_at(&machines->dsos, location.dso)->machine == machine) {
			in_dso[location.dso] = true;
		}
	}
	for (uint32_t id = 0; id < machines->kernels->len; id++) {
		const GArray *addresses = in_kernel->pdata[id];
		if (!only_sampled || addresses->len)
			write_kernel(&lister, machines_kernel(machines, id), only_sampled ? addresses : NULL);
	}
	for (uint32_t id = 0; id < machines->dsos.all->len; id++) {
		const struct dso *dso = dsos_at(&machines->dsos, id);
		if (!only_sampled || in_dso[id])
			write_line(&lister, dso->machine, dso_build_id(dso, machines->metadata), dso->path);
	}
}
