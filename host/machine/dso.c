#include "host/machine/dso.h"

#include "host/machine/machines.h"

static guint dso_hash(const void *pointer)
{
	const struct dso *dso = pointer;
	return g_str_hash(dso->path) ^ (guint)dso->inode ^ g_direct_hash(dso->machine) ^
	       dso->build_id.bytes[0];
}

static gboolean dso_equal(const void *left, const void *right)
{
	const struct dso *a = left, *b = right;

	return a->machine == b->machine && a->inode == b->inode && a->generation == b->generation &&
	       a->is_vdso == b->is_vdso && a->major == b->major && a->minor == b->minor &&
	       !memcmp(a->build_id.bytes, b->build_id.bytes, BUILD_ID_MAX) && g_str_equal(a->path, b->path);
}

static void dso_destroy(void *pointer)
{
	struct dso *dso = pointer;

	symtab_destroy(dso->stored.symbols);
	g_free(dso->path);
	g_free(dso);
}

void dsos_init(struct dsos *dsos)
{
	*dsos = (struct dsos){ g_ptr_array_new_with_free_func(dso_destroy),
			       g_hash_table_new(dso_hash, dso_equal) };
	dsos_add(dsos, NULL, &(struct map_record){ .path = "[unknown]" });
	dsos_add(dsos, NULL, &(struct map_record){ .path = "[hypervisor]" });
}

void dsos_deinit(struct dsos *dsos)
{
	g_hash_table_unref(dsos->known);
	g_ptr_array_unref(dsos->all);
}

static bool is_file(const char *path)
{
	static const char *const anonymous[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
						 "/memfd:" };

	for (size_t i = 0; i < G_N_ELEMENTS(anonymous); i++) {
		if (g_str_has_prefix(path, anonymous[i]))
			return false;
	}
	return path[0] == '/';
}

struct dso *dsos_add(struct dsos *dsos, const struct machine *machine, const struct map_record *map)
{
	struct dso wanted = {
		.id = dsos->all->len,
		.machine = machine,
		.path = (char *)map->path,
		.build_id = map->build_id,
		.is_vdso = g_str_equal(map->path, "[vdso]") && map->start > UINT32_MAX,
		.major = map->major,
		.minor = map->minor,
		.inode = map->inode,
		.generation = map->generation,
	};
	struct dso *dso = g_hash_table_lookup(dsos->known, &wanted);

	if (!dso) {
		dso = g_memdup2(&wanted, sizeof(wanted));
		dso->path = g_strdup(map->path);
		dso->is_file = is_file(map->path);
		g_ptr_array_add(dsos->all, dso);
		g_hash_table_add(dsos->known, dso);
	}
	/* A loader first maps the whole span of a file and then each segment, so the latest map is the
	 * telling one. */
	if (map->executable) {
		dso->code_off = map->file_off;
		dso->code_size = map->size;
	}
	return dso;
}

struct build_id dso_build_id(const struct dso *dso, const struct metadata *metadata)
{
	return dso->build_id.size || !dso->machine
		       ? dso->build_id
		       : metadata_build_id(metadata, dso->machine->pid, dso->path);
}
