/* The files that a recording's maps name, each with a dense id. The table owns them. */
#pragma once

#include "host/machine/addr_space.h"
#include "host/perfdata/metadata.h"
#include "host/perfdata/record.h"
#include "host/symbols/symtab.h"

struct machine;
struct process;
struct task_file;

/* The ids that every table starts with. */
enum {
	DSO_UNKNOWN,
	DSO_FOREIGN, /* Code of a hypervisor below the host. */
	DSO_TRAMPOLINE, /* A CPU's alias of the kernel's entry code. Its offsets are the addresses of the one
			   copy. */
};

/* What a recording keeps of a file, so that it needs no copy of it. */
struct stored_file {
	struct symtab *symbols; /* Those that were sampled, by file offset. NULL if the file is not stored. */
	uint64_t bias; /* From file offset to link-time address. */
	const char *unresolved_reason; /* Why its other addresses had no name. */
};

enum dso_kind {
	DSO_MEMORY, /* Anonymous memory, the stack or the like. */
	DSO_FILE,
	DSO_JIT, /* Executable memory of one process. Its offsets are run-time addresses. */
	DSO_RUNTIME, /* A guest's source file or JIT map. Its offsets are those of RUNTIME_ADDRESSES. */
	DSO_VDSO, /* The 64-bit one, which is the same file in every process. */
	DSO_VDSO32,
	DSO_BPF, /* A program in the kernel. Its path is its name. */
	DSO_KSYMBOL, /* Other code that the kernel has generated, likewise. */
};

struct dso {
	uint32_t id;
	const struct machine *machine; /* Whose file it is. */
	char *path; /* As recorded. */
	enum dso_kind kind;
	struct build_id build_id;
	uint32_t major, minor;
	uint64_t inode, generation; /* For DSO_JIT the generation is the pid. */
	struct stored_file stored;
	const struct task_file *task_file; /* Or NULL. */
	uint64_t code_off, code_size; /* Its latest executable map. */
	const struct process *mapper; /* The latest process that mapped it, or NULL. */
	GSList *earlier_mappers;
	bool is_guest_elf; /* A file of the host's that a guest is. */
	bool is_given; /* By a flag, so the user vouches for it. */
};

static inline bool dso_is_vdso(const struct dso *dso)
{
	return dso->kind == DSO_VDSO || dso->kind == DSO_VDSO32;
}

static inline bool dso_is_kernel_code(const struct dso *dso)
{
	return dso->kind == DSO_BPF || dso->kind == DSO_KSYMBOL;
}

struct dsos {
	GPtrArray *all;
	GHashTable *known;
};

void dsos_init(struct dsos *dsos);
void dsos_deinit(struct dsos *dsos);

/* Files with one path differ by build id, or by device, inode and generation. */
struct dso *dsos_add(struct dsos *dsos, const struct machine *machine, const struct map_record *map);

struct dso *dsos_add_kernel_code(struct dsos *dsos, const struct machine *machine,
				 const struct ksymbol_record *symbol);
bool dsos_have_bpf_program(const struct dsos *dsos, const struct machine *machine, const char *name);

/* What a process's space holds for @map, which @dso was made from. */
struct mapping dso_mapping(const struct dso *dso, const struct map_record *map);

/* From its map record, or else from the recording's table. */
struct build_id dso_build_id(const struct dso *dso, const struct metadata *metadata);

static inline const struct dso *dsos_at(const struct dsos *dsos, uint32_t id)
{
	return g_ptr_array_index(dsos->all, id);
}
