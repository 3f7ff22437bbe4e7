#include "guest/linux/types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

enum {
	MAX_ANONYMOUS_DEPTH = 4
};

struct error *linux_types_create(const void *bytes, size_t size, struct btf **ret)
{
	libbpf_set_print(NULL);
	*ret = btf__new(bytes, (uint32_t)size);
	return *ret ? NULL : error_new("its BTF cannot be read");
}

void btf_destroy(struct btf *types)
{
	btf__free(types);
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

static int follow(const struct btf *types, const char *path, uint32_t *offset)
{
	g_auto(GStrv) names = g_strsplit(path, ".", -1);
	int id = btf__find_by_name_kind(types, names[0], BTF_KIND_STRUCT), members_left = 1 << 16;

	*offset = 0;
	for (char **name = names + 1; *name; name++)
		id = find_member(types, id, *name, 0, &members_left, offset);
	return id;
}

uint32_t linux_types_offset(const struct btf *types, const char *paths)
{
	g_auto(GStrv) spellings = g_strsplit(paths, "|", -1);
	uint32_t offset;

	for (char **path = spellings; *path; path++) {
		if (follow(types, *path, &offset) > 0)
			return offset / 8;
	}
	return NO_OFFSET;
}

uint32_t linux_types_bit_offset(const struct btf *types, const char *path)
{
	uint32_t offset;

	return follow(types, path, &offset) > 0 ? offset : NO_OFFSET;
}

uint32_t linux_types_size(const struct btf *types, const char *path)
{
	int id = follow(types, path, &(uint32_t){ 0 });
	int64_t size = id > 0 ? btf__resolve_size(types, (uint32_t)id) : 0;

	return (uint32_t)MAX(size, 0);
}

uint32_t linux_types_constant(const struct btf *types, const char *enumeration, const char *name)
{
	const struct btf_type *type =
		resolve(types, btf__find_by_name_kind(types, enumeration, BTF_KIND_ENUM));

	for (int i = 0; type && i < btf_vlen(type); i++) {
		if (!g_strcmp0(name, btf__name_by_offset(types, btf_enum(type)[i].name_off)))
			return (uint32_t)btf_enum(type)[i].val;
	}
	return NO_OFFSET;
}

uint32_t linux_types_per_cpu_offset(const struct btf *types, const char *name)
{
	int variable = btf__find_by_name_kind(types, name, BTF_KIND_VAR);
	int id = btf__find_by_name_kind(types, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(types, (uint32_t)id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		if ((int)btf_var_secinfos(section)[i].type == variable)
			return btf_var_secinfos(section)[i].offset;
	}
	return NO_OFFSET;
}
