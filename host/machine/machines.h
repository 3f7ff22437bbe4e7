/*
 * The registry of the host and its guests, as the records so far describe them. It owns all that it points
 * to, and forgets nothing that a sample may refer to. Names are worked out at the end, in host/names.
 */
#pragma once

#include "host/machine/dso.h"
#include "host/machine/guest_tasks.h"
#include "host/machine/saved_text.h"
#include "host/machine/text_pokes.h"
#include "host/machine/threads.h"
#include "host/perfdata/metadata.h"
#include "host/symbols/kernel/kernel_symbols.h"

/*
 * A machine's kernel for as long as its addresses keep their meaning: a reboot, or a module that is loaded
 * over another, starts a new one.
 */
struct kernel {
	uint32_t id;
	struct machine *machine;
	bool sampled;
	/* From map records. */
	uint64_t text_start, text_end; /* Both 0 without a map. */
	const char *anchor; /* "_text", "_stext" or NULL. */
	uint64_t anchor_address;
	struct build_id build_id;
	struct addr_space modules;
	struct addr_space ksymbols; /* Generated code, and aliases of the entry trampoline. */
	uint64_t ksymbols_start, ksymbols_last; /* Bounds of all that @ksymbols has ever held. */
	/* From a note, or NULL. */
	const struct kernel_symbols *recorded;
};

struct guest_cpu {
	int32_t host_tid; /* 0 until it is known. */
	struct thread *placeholder; /* Stands in for the host's thread until @host_tid is known, or NULL. */
	bool has_current;
	int32_t current_pid, current_tid; /* The guest's own thread, by the records made inside it. */
};

/* A guest lives as long as its hypervisor's process: a pid that is used again is another machine. */
struct machine {
	uint32_t id;
	int32_t pid; /* HOST_PID, DEFAULT_GUEST_PID or the hypervisor's. */
	const char *vm_name; /* As the hypervisor was given it, or NULL. */
	const char *uuid, *vm_id, *display_name; /* Its other names, or NULL. */
	const struct process *hypervisor; /* NULL for the host and the default guest. */
	const char *label; /* What reports call it. Set by machines_label(). */
	const char *problem; /* Why the recorder found no kernel symbols, or NULL. */
	bool is_test_program; /* It runs its hypervisor's code, at the hypervisor's addresses. */
	bool may_be_test_program; /* --guest-code would make it a test program. */
	bool has_test_program_s_code; /* Its worker has found the hypervisor's bytes in it. */
	const struct dso *elf; /* The file that it is, or NULL: see guest_elf.h. */
	struct addr_space elf_code;
	bool has_waits; /* Its threads were followed, for --off-cpu. */
	bool is_recorded; /* It was among the recorder's targets. */
	uint64_t first_sample_ns, last_sample_ns;
	struct kernel *kernel;
	struct threads threads;
	GHashTable *vcpus; /* struct guest_cpu, by index. */
	bool is_injected; /* perf inject has merged in records that were made inside it. */
	struct text_pokes text_pokes;
	struct saved_text saved_text;
	GArray *devices; /* See devices.h. Or NULL, like the next. */
	GPtrArray *disk_notes; /* Borrowed, in time order. */
};

struct machines_options {
	/* A pool to share with other registries, so that equal texts have one address. Or NULL. */
	GStringChunk *strings;
	GHashTable *symtabs; /* From symtab_pool_create(), to share with other registries. Or NULL. */
	bool keep_maps; /* Of processes that have ended. */
	bool stable_names; /* No name has a pid or an address in it, so that they match between recordings. */
};

struct machines {
	const struct metadata *metadata; /* Borrowed. */
	struct machine *host, *default_guest;
	GTree *by_pid; /* Every machine, ordered by pid and then by age. */
	GPtrArray *all, *kernels; /* By id. */
	struct dsos dsos;
	struct guest_tasks guest_tasks;
	GStringChunk *strings;
	GHashTable *symbol_tables; /* From notes, by their number. */
	GPtrArray *recorded_kernels;
	GHashTable *cgroups; /* Printable paths, by id. */
	struct machines_options options;
	bool has_guest_elf;
};

struct machines *machines_create(const struct metadata *metadata, const struct machines_options *options);
void machines_destroy(struct machines *machines);
DEFINE_RELEASE(machines)

/* The guest of a hypervisor, made if need be. */
struct machine *machines_guest_of(struct machines *machines, struct process *hypervisor);
/* The machine that a record's @pid stands for, made if need be. */
struct machine *machines_get(struct machines *machines, int32_t pid);

/* NULL for an index that no VM can have. */
struct guest_cpu *machine_vcpu(struct machine *guest, int32_t index);
/*
 * The host's @thread runs this vCPU from now on, by KVM's own word. Returns the thread that stands for it
 * meanwhile. A @vm_number of 0 leaves that as it is.
 */
struct thread *machines_run_vcpu(struct machines *machines, struct thread *thread, uint32_t vm_number,
				 int32_t id);
/* Says that the host's @thread runs a vCPU of its process's guest. */
void machines_set_vcpu(struct machines *machines, struct thread *thread, int32_t index);

/* The kernel to apply a change to: the machine's own, or a new copy if samples already refer to that. */
struct kernel *machines_change_kernel(struct machines *machines, struct machine *machine);

/* Gives every machine its label, once all records are in. */
void machines_label(struct machines *machines);

/* The machines in pid order, from the host. The caller frees the array. */
GPtrArray *machines_in_order(const struct machines *machines);

static inline bool machine_is_host(const struct machine *machine)
{
	return machine->pid == HOST_PID;
}

static inline void machine_note_activity(struct machine *guest, uint64_t time_ns)
{
	guest->first_sample_ns = MIN(guest->first_sample_ns, time_ns);
	guest->last_sample_ns = time_ns;
}

static inline struct kernel *machines_kernel(const struct machines *machines, uint32_t id)
{
	return g_ptr_array_index(machines->kernels, id);
}

static inline struct build_id kernel_build_id(const struct kernel *kernel)
{
	return kernel->recorded && kernel->recorded->text.build_id.size ? kernel->recorded->text.build_id
									: kernel->build_id;
}
