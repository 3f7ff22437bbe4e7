/* The files that a recording's maps name, each with a dense id. The table owns them. */
#pragma once

#include "host/perfdata/metadata.h"
#include "host/perfdata/record.h"
#include "host/symbols/symtab.h"

struct machine;

/* The ids that every table starts with. */
enum {
	DSO_UNKNOWN,
	DSO_FOREIGN, /* Code of a hypervisor below the host. */
};

/* What a recording keeps of a file, so that it needs no copy of it. */
struct stored_file {
	struct symtab *symbols; /* Those that were sampled, by file offset. NULL if the file is not stored. */
	uint64_t bias; /* From file offset to link-time address. */
	const char *gap; /* Why its other addresses had no name. */
};

struct dso {
	uint32_t id;
	const struct machine *machine; /* Whose file it is. */
	char *path; /* As recorded. */
	bool is_file; /* The path is not a word for anonymous memory, the stack or the like. */
	struct build_id build_id;
	bool is_vdso; /* The 64-bit one, which is the same file in every process. */
	uint32_t major, minor;
	uint64_t inode, generation;
	struct stored_file stored;
	uint64_t code_off, code_size; /* Its latest executable map. */
};

struct dsos {
	GPtrArray *all;
	GHashTable *known;
};

void dsos_init(struct dsos *dsos);
void dsos_deinit(struct dsos *dsos);

/* Files with one path differ by build id, or by device, inode and generation. */
struct dso *dsos_add(struct dsos *dsos, const struct machine *machine, const struct map_record *map);

/* From its map record, or else from the recording's table. */
struct build_id dso_build_id(const struct dso *dso, const struct metadata *metadata);

static inline const struct dso *dsos_at(const struct dsos *dsos, uint32_t id)
{
	return g_ptr_array_index(dsos->all, id);
}
