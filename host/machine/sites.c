#include "host/machine/sites.h"

#include "host/machine/injected.h"
#include "host/machine/kvm_threads.h"
#include "host/perfdata/chain.h"

/* A key is the address, the file offset and a word of: dso:32 kernel:19 level:8 space:3 kind:2. */
enum {
	KEY_WORDS = sizeof(struct site_key) / sizeof(uint64_t),
	KERNEL_SHIFT = 13,
	LEVEL_SHIFT = 5,
	SPACE_SHIFT = 2,
	SPACE_MASK = 7,
	KIND_MASK = 3,
};

void sites_init(struct sites *sites, struct machines *machines)
{
	*sites = (struct sites){ .machines = machines };
	intern_init(&sites->table, KEY_WORDS, 1);
}

void sites_deinit(struct sites *sites)
{
	intern_deinit(&sites->table);
}

/* A guest's own maps come first. Failing those, it may be running its hypervisor's code. */
static const struct mapping *find_in_guest(struct sites *sites, struct machine *guest, struct thread *thread,
					   uint64_t address, enum site_kind kind)
{
	if (thread->guest_task)
		return addr_space_find(guest_task_space(thread->guest_task, &sites->machines->dsos, guest),
				       address);
	struct thread *own = guest->is_injected ? NULL : threads_find(&guest->threads, thread->process->pid);
	const struct mapping *map = own ? addr_space_find(&own->process->space, address) : NULL;

	if (map && map->dso)
		return map;
	map = addr_space_find(&thread->process->space, address);
	return map->executable || kind == SITE_DATA ? map : NULL;
}

/* The kernel tells of an exec when it has dropped the old maps,
 * but keeps the old registers until it is done. */
static const struct mapping *find_in_process(struct process *process, uint64_t address)
{
	const struct mapping *map = addr_space_find(&process->space, address);

	if (!process->is_in_exec)
		return map;
	process->is_in_exec = !map->dso;
	return map->dso ? map : addr_space_find(&process->origin->space, address);
}

static const struct mapping *find_made_code(struct kernel *kernel, uint64_t address)
{
	return address >= kernel->made_start && address <= kernel->made_last
		       ? addr_space_find(&kernel->made_code, address)
		       : NULL;
}

void sites_locate(struct sites *sites, struct thread *thread, enum space space, uint64_t address,
		  enum site_kind kind, struct site_key *ret)
{
	struct machine *machine = space_is_guest(space) ? machines_guest_of(sites->machines, thread->process)
							: sites->machines->host;
	uint64_t inside = address - (kind == SITE_RETURN);
	const struct mapping *map = NULL;

	if (space == SPACE_HOST_USER)
		map = kind == SITE_DATA ? addr_space_find(&thread->process->space, inside)
					: find_in_process(thread->process, inside);
	else if (space == SPACE_HOST_KERNEL || (space_is_guest(space) && address_is_high(address)))
		map = find_made_code(machine->kernel, inside);
	else if (space_is_guest(space))
		map = find_in_guest(sites, machine, thread, inside, kind);
	uint32_t dso = map ? map->dso : space == SPACE_FOREIGN ? DSO_FOREIGN : DSO_UNKNOWN;
	bool in_own_file = (space == SPACE_HOST_USER || thread->guest_task) && dso && kind < SITE_DATA &&
			   dsos_at(&sites->machines->dsos, dso)->kind == DSO_FILE;
	uint32_t kernel = space == SPACE_HOST_USER || space >= SPACE_EXIT ? 0 : machine->kernel->id;

	machine->kernel->sampled = true;
	bool is_stray = dso == DSO_UNKNOWN && space == SPACE_HOST_USER && kind == SITE_RETURN;
	ret->words[0] =
		(in_own_file && !sites->keep_addresses) || (is_stray && sites->merge_strays) ? 0 : address;
	ret->words[1] = map && dso ? mapping_file_off(map, address)
				   : (space == SPACE_GUEST_KERNEL || space == SPACE_GUEST_USER) &&
					     thread->guest_task && !address_is_high(address);
	ret->words[2] = intern_pair(dso, kernel << KERNEL_SHIFT | space << SPACE_SHIFT | kind);
}

static bool kernel_has(struct kernel *kernel, uint64_t address)
{
	return (address >= kernel->text_start && address < kernel->text_end) ||
	       addr_space_find(&kernel->modules, address)->dso;
}

/* Returns false unless @address is in memory that directly follows a map of a file. */
static bool locate_behind_file(struct sites *sites, struct thread *thread, uint64_t address,
			       struct site_key *ret)
{
	const struct dsos *dsos = &sites->machines->dsos;
	const struct mapping *map = addr_space_find(&thread->process->space, address);

	if (!map->dso || dsos_at(dsos, map->dso)->kind != DSO_MEMORY)
		return false;
	map = addr_space_find(&thread->process->space, map->start - 1);
	if (dsos_at(dsos, map->dso)->kind != DSO_FILE)
		return false;
	*ret = (struct site_key){ { address, mapping_file_off(map, address),
				    intern_pair(map->dso,
						SPACE_HOST_USER << SPACE_SHIFT | SITE_BEHIND_FILE) } };
	return true;
}

void sites_locate_modeless(struct sites *sites, struct thread *thread, enum space space, uint64_t address,
			   enum site_kind kind, struct site_key *ret)
{
	struct kernel *host = sites->machines->host->kernel;

	if (space_is_guest(space)) {
		/* The last branches before a guest's sample can be the host's way into it. */
		struct kernel *own = machines_guest_of(sites->machines, thread->process)->kernel;
		if (kind != SITE_DATA && own->text_end && !kernel_has(own, address) &&
		    address_is_high(address) && kernel_has(host, address))
			space = SPACE_HOST_KERNEL;
	} else if (addr_space_find(&thread->process->space, address)->dso) {
		space = SPACE_HOST_USER;
	} else {
		space = address_is_high(address) || (host->text_start && kernel_has(host, address))
				? SPACE_HOST_KERNEL
				: SPACE_HOST_USER;
	}
	if (space != SPACE_HOST_USER || kind != SITE_DATA || !locate_behind_file(sites, thread, address, ret))
		sites_locate(sites, thread, space, address, kind, ret);
}

struct site_key site_key_of_loop(uint32_t iterations, uint32_t cycles)
{
	return (struct site_key){ { MARK_LOOP, intern_pair(iterations, cycles),
				    SPACE_HOST_MARK << SPACE_SHIFT } };
}

void sites_add(struct sites *sites, const struct site_key *keys, size_t count, uint32_t *ret_ids)
{
	intern_add_batch(&sites->table, (const uint64_t *)keys, count, ret_ids);
}

void sites_add_samples(struct sites *sites, const struct site_key *keys, size_t count, uint32_t *ret_ids)
{
	sites_add(sites, keys, count, ret_ids);
	for (size_t i = 0; i < count; i++)
		++*intern_value(&sites->table, ret_ids[i]);
}

uint32_t sites_add_level(struct sites *sites, uint32_t site, unsigned level)
{
	const uint64_t *row = intern_row(&sites->table, site);
	uint64_t others = row[2] & ~((uint64_t)MAX_INLINE_LEVEL << LEVEL_SHIFT);

	return intern_add(&sites->table, (uint64_t[]){ row[0], row[1], others | level << LEVEL_SHIFT });
}

enum space sample_space(const struct record *sample)
{
	bool inside = sample->origin.machine_pid;

	switch (record_cpumode(sample)) {
	case PERF_RECORD_MISC_KERNEL:
		return inside ? SPACE_GUEST_KERNEL : SPACE_HOST_KERNEL;
	case PERF_RECORD_MISC_USER:
		return inside ? SPACE_GUEST_USER : SPACE_HOST_USER;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return SPACE_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return SPACE_GUEST_USER;
	case PERF_RECORD_MISC_HYPERVISOR:
		return SPACE_FOREIGN;
	default:
		return inside				    ? SPACE_GUEST_KERNEL
		       : address_is_high(sample->sample.ip) ? SPACE_HOST_KERNEL
							    : SPACE_HOST_USER;
	}
}

/* Done at the first sample, since a helper may be described before the thread that it serves. */
static void find_served(const struct threads *threads, struct thread *thread)
{
	int32_t tid = comm_served_tid(thread->comm);
	const struct thread *served = tid > 0 ? threads_find(threads, tid) : NULL;

	thread->served = served ? served->process : NULL;
}

struct thread *sites_locate_sample(struct sites *sites, const struct record *sample, struct site_key *ret)
{
	struct threads *threads = &sites->machines->host->threads;
	struct thread *thread = sample->origin.machine_pid
					? injected_host_thread(sites->machines, sample)
					: threads_get(threads, sample->pid, sample->tid, sample->cpu);
	enum space space = sample_space(sample);

	if (!thread->sampled)
		find_served(threads, thread);
	thread->sampled = true;
	if (space != SPACE_HOST_KERNEL)
		thread->process->is_in_exec = false;
	thread->guest_task = sample->sample.callchain.size
				     ? guest_tasks_find(&sites->machines->guest_tasks,
							chain_task(&sample->sample.callchain))
				     : NULL;
	if (space_is_guest(space) && !thread->guest_task)
		thread->guest_task = injected_task(sites->machines, sample, thread);
	if (space_is_guest(space))
		machine_note_activity(machines_guest_of(sites->machines, thread->process), sample->time_ns);
	if (space_is_guest(space) &&
	    (sample->sample.ip == CONTEXT_NESTED || chain_is_nested(&sample->sample.callchain)))
		sites_locate(sites, thread, SPACE_MARK, CONTEXT_NESTED, SITE_EXACT, ret);
	else
		sites_locate(sites, thread, space, sample->sample.ip, SITE_EXACT, ret);
	return thread;
}

struct site sites_at(const struct sites *sites, uint32_t id)
{
	const uint64_t *row = intern_row(&sites->table, id);

	return (struct site){
		.address = row[0],
		.file_off = row[1],
		.dso = (uint32_t)(row[2] >> 32),
		.kernel = machines_kernel(sites->machines, (uint32_t)row[2] >> KERNEL_SHIFT),
		.space = (enum space)(row[2] >> SPACE_SHIFT & SPACE_MASK),
		.kind = (enum site_kind)(row[2] & KIND_MASK),
		.level = row[2] >> LEVEL_SHIFT & MAX_INLINE_LEVEL,
		.samples = row[KEY_WORDS],
	};
}
