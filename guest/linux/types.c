#include "guest/linux/types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

enum {
	MAX_ANONYMOUS_DEPTH = 4
};

struct linux_types {
	struct findings *findings;
	void (*fetch)(void *context);
	void *context;
	struct btf *btf; /* Or NULL. */
	GHashTable *structures; /* Their ids by their names, since libbpf looks through all types for each. */
};

struct linux_types *linux_types_create(struct findings *findings, void (*fetch)(void *context), void *context)
{
	struct linux_types types = { findings, fetch, context,
				     .structures =
					     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };

	return g_memdup2(&types, sizeof(types));
}

void linux_types_destroy(struct linux_types *types)
{
	btf__free(types->btf);
	g_hash_table_unref(types->structures);
	g_free(types);
}

struct error *linux_types_load(struct linux_types *types, GBytes *btf)
{
	libbpf_set_print(NULL);
	types->btf = btf__new(g_bytes_get_data(btf, NULL), (uint32_t)g_bytes_get_size(btf));
	return types->btf ? NULL : error_new("its BTF cannot be read");
}

static const struct btf_type *resolve(const struct btf *types, int id)
{
	id = id > 0 ? btf__resolve_type(types, (uint32_t)id) : -1;
	return id > 0 ? btf__type_by_id(types, (uint32_t)id) : NULL;
}

/* The member's type, or -1. *@offset is in bits. Anonymous structures and unions are searched too. */
static int find_member(const struct btf *types, int id, const char *name, int depth, int *members_left,
		       uint32_t *offset)
{
	const struct btf_type *type = resolve(types, id);

	if (type && btf_is_array(type))
		type = resolve(types, (int)btf_array(type)->type);
	for (int i = 0; type && btf_is_composite(type) && i < btf_vlen(type) && --*members_left > 0; i++) {
		const struct btf_member *member = &btf_members(type)[i];
		int found = !g_strcmp0(name, btf__name_by_offset(types, member->name_off)) ? (int)member->type
											   : -1;
		if (!member->name_off && depth < MAX_ANONYMOUS_DEPTH)
			found = find_member(types, (int)member->type, name, depth + 1, members_left, offset);
		if (found > 0) {
			*offset += btf_member_bit_offset(type, (uint32_t)i);
			return found;
		}
	}
	return -1;
}

static int find_structure(const struct linux_types *types, const char *name)
{
	void *id;

	if (!g_hash_table_lookup_extended(types->structures, name, NULL, &id)) {
		id = GINT_TO_POINTER(btf__find_by_name_kind(types->btf, name, BTF_KIND_STRUCT));
		g_hash_table_insert(types->structures, g_strdup(name), id);
	}
	return GPOINTER_TO_INT(id);
}

static int follow(const struct linux_types *types, const char *path, uint32_t *offset)
{
	g_auto(GStrv) names = g_strsplit(path, ".", -1);
	int id = find_structure(types, names[0]), members_left = 1 << 16;

	*offset = 0;
	for (char **name = names + 1; *name; name++)
		id = find_member(types->btf, id, *name, 0, &members_left, offset);
	return id;
}

static uint32_t find_bit_offset(const struct linux_types *types, const char *paths)
{
	g_auto(GStrv) spellings = g_strsplit(paths, "|", -1);
	uint32_t offset;

	for (char **path = spellings; *path; path++) {
		if (follow(types, *path, &offset) > 0)
			return offset;
	}
	return NO_OFFSET;
}

static uint32_t find_size(const struct linux_types *types, const char *path)
{
	int id = follow(types, path, &(uint32_t){ 0 });
	int64_t size = id > 0 ? btf__resolve_size(types->btf, (uint32_t)id) : -1;

	return size < 0 ? NO_OFFSET : (uint32_t)size;
}

static uint32_t find_constant(const struct linux_types *types, const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, ".", 2);
	const struct btf_type *type =
		resolve(types->btf, btf__find_by_name_kind(types->btf, names[0], BTF_KIND_ENUM));

	for (int i = 0; type && i < btf_vlen(type); i++) {
		if (!g_strcmp0(names[1], btf__name_by_offset(types->btf, btf_enum(type)[i].name_off)))
			return (uint32_t)btf_enum(type)[i].val;
	}
	return NO_OFFSET;
}

static uint32_t find_per_cpu_offset(const struct linux_types *types, const char *name)
{
	int variable = btf__find_by_name_kind(types->btf, name, BTF_KIND_VAR);
	int id = btf__find_by_name_kind(types->btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(types->btf, (uint32_t)id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		if ((int)btf_var_secinfos(section)[i].type == variable)
			return btf_var_secinfos(section)[i].offset;
	}
	return NO_OFFSET;
}

static uint32_t answer(struct linux_types *types, const char *kind, const char *subject,
		       uint32_t (*find)(const struct linux_types *types, const char *subject))
{
	uint64_t found;

	if (findings_get_number(types->findings, kind, subject, &found))
		return (uint32_t)found;
	if (!types->btf)
		types->fetch(types->context);
	if (!types->btf)
		return NO_OFFSET;
	found = find(types, subject);
	findings_put_number(types->findings, kind, subject, found);
	return (uint32_t)found;
}

uint32_t linux_types_bit_offset(struct linux_types *types, const char *paths)
{
	return answer(types, "offset", paths, find_bit_offset);
}

uint32_t linux_types_offset(struct linux_types *types, const char *paths)
{
	uint32_t bits = linux_types_bit_offset(types, paths);

	return bits == NO_OFFSET ? NO_OFFSET : bits / 8;
}

uint32_t linux_types_size(struct linux_types *types, const char *path)
{
	uint32_t size = answer(types, "size", path, find_size);

	return size == NO_OFFSET ? 0 : size;
}

uint32_t linux_types_constant(struct linux_types *types, const char *path)
{
	return answer(types, "constant", path, find_constant);
}

uint32_t linux_types_per_cpu_offset(struct linux_types *types, const char *name)
{
	return answer(types, "per-cpu", name, find_per_cpu_offset);
}
