#include "host/machine/dso.h"

#include "host/machine/machines.h"
#include "host/perfdata/chain.h"

static guint dso_hash(const void *pointer)
{
	const struct dso *dso = pointer;
	return g_str_hash(dso->path) ^ (guint)(dso->inode + dso->generation) ^ g_direct_hash(dso->machine) ^
	       dso->build_id.bytes[0];
}

static gboolean dso_equal(const void *left, const void *right)
{
	const struct dso *a = left, *b = right;

	return a->machine == b->machine && a->inode == b->inode && a->generation == b->generation &&
	       a->kind == b->kind && a->major == b->major && a->minor == b->minor &&
	       !memcmp(a->build_id.bytes, b->build_id.bytes, BUILD_ID_MAX) && g_str_equal(a->path, b->path);
}

static void dso_destroy(void *pointer)
{
	struct dso *dso = pointer;

	symtab_destroy(dso->stored.symbols);
	g_slist_free(dso->earlier_mappers);
	g_free(dso->path);
	g_free(dso);
}

void dsos_init(struct dsos *dsos)
{
	*dsos = (struct dsos){ g_ptr_array_new_with_free_func(dso_destroy),
			       g_hash_table_new(dso_hash, dso_equal) };
	dsos_add(dsos, NULL, &(struct map_record){ .path = "[unknown]" });
	dsos_add(dsos, NULL, &(struct map_record){ .path = "[hypervisor]" });
	dsos_add(dsos, NULL, &(struct map_record){ .path = TRAMPOLINE_NAME });
}

void dsos_deinit(struct dsos *dsos)
{
	g_hash_table_unref(dsos->known);
	g_ptr_array_unref(dsos->all);
}

static enum dso_kind kind_of(const struct map_record *map)
{
	static const char *const anonymous[] = { "//anon",  "/dev/zero", "/anon_hugepage", "/SYSV",
						 "/memfd:", "[heap]",	 "[stack",	   "[anon" };

	if (address_is_of_runtime(map->start))
		return DSO_RUNTIME;
	if (g_str_equal(map->path, "[vdso]"))
		return map->start > UINT32_MAX ? DSO_VDSO : DSO_VDSO32;
	for (size_t i = 0; i < G_N_ELEMENTS(anonymous); i++) {
		if (g_str_has_prefix(map->path, anonymous[i]))
			return map->executable ? DSO_JIT : DSO_MEMORY;
	}
	return map->path[0] == '/' ? DSO_FILE : DSO_MEMORY;
}

static struct dso *find_or_add(struct dsos *dsos, const struct dso *wanted)
{
	struct dso *dso = g_hash_table_lookup(dsos->known, wanted);

	if (!dso) {
		dso = g_memdup2(wanted, sizeof(*wanted));
		dso->id = dsos->all->len;
		dso->path = g_strdup(wanted->path);
		g_ptr_array_add(dsos->all, dso);
		g_hash_table_add(dsos->known, dso);
	}
	return dso;
}

struct dso *dsos_add(struct dsos *dsos, const struct machine *machine, const struct map_record *map)
{
	struct dso wanted = { .machine = machine, .path = (char *)map->path, .kind = kind_of(map) };

	if (wanted.kind == DSO_JIT) {
		wanted.generation = (uint32_t)map->pid;
	} else {
		wanted.build_id = map->build_id;
		wanted.major = map->major;
		wanted.minor = map->minor;
		wanted.inode = map->inode;
		wanted.generation = map->generation;
	}
	struct dso *dso = find_or_add(dsos, &wanted);
	/*
	 * A loader first maps the whole span of a file and then each segment, so the latest executable map is
	 * the code.
	 */
	if (map->executable) {
		dso->code_off = map->file_off;
		dso->code_size = map->size;
	}
	return dso;
}

struct dso *dsos_add_kernel_code(struct dsos *dsos, const struct machine *machine,
				 const struct ksymbol_record *symbol)
{
	return find_or_add(dsos, &(struct dso){ .machine = machine,
						.path = (char *)symbol->name,
						.kind = symbol->kind == PERF_RECORD_KSYMBOL_TYPE_BPF
								? DSO_BPF
								: DSO_KSYMBOL });
}

bool dsos_have_bpf_program(const struct dsos *dsos, const struct machine *machine, const char *name)
{
	return g_hash_table_contains(
		dsos->known, &(struct dso){ .machine = machine, .path = (char *)name, .kind = DSO_BPF });
}

struct mapping dso_mapping(const struct dso *dso, const struct map_record *map)
{
	uint64_t file_off = dso->kind == DSO_JIT ? map->start : dso_is_vdso(dso) ? 0 : map->file_off;

	return (struct mapping){ map->start,	  range_end(map->start, map->size),
				 file_off,	  dso->id,
				 map->executable, dso->kind == DSO_FILE };
}

struct build_id dso_build_id(const struct dso *dso, const struct metadata *metadata)
{
	return dso->build_id.size || !dso->machine
		       ? dso->build_id
		       : metadata_build_id(metadata, dso->machine->pid, dso->path);
}
