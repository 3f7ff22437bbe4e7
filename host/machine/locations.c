#include "host/machine/locations.h"

#include "host/machine/guest_elf.h"
#include "host/machine/injected.h"
#include "host/machine/kvm_threads.h"
#include "host/perfdata/chain.h"

/* A key is the address, the file offset and a word of: dso:32 kernel:19 level:8 space:3 kind:2. */
enum {
	KEY_WORDS = sizeof(struct location_key) / sizeof(uint64_t),
	KERNEL_SHIFT = 13,
	LEVEL_SHIFT = 5,
	SPACE_SHIFT = 2,
	SPACE_MASK = 7,
	KIND_MASK = 3,
	LONGEST_CAPTURE_NS = 5000000,
};

/* The limit is checked every few records, and one record adds only a few kernels. */
_Static_assert(MAX_KERNELS + 10000 < 1 << (32 - KERNEL_SHIFT), "a kernel's id fits its bits of a key");

void locations_init(struct locations *locations, struct machines *machines)
{
	*locations = (struct locations){ .machines = machines };
	intern_init(&locations->table, KEY_WORDS, 1);
}

void locations_deinit(struct locations *locations)
{
	intern_deinit(&locations->table);
}

/* Looks in the guest's own maps, and then in the hypervisor's, whose code a test program runs. */
static const struct mapping *find_in_guest(struct locations *locations, struct machine *guest,
					   struct thread *thread, uint64_t address, enum location_kind kind)
{
	if (thread->guest_task)
		return addr_space_find(
			guest_task_space(thread->guest_task, &locations->machines->dsos, guest), address);
	struct thread *own = guest->is_injected ? NULL : threads_find(&guest->threads, thread->process->pid);
	const struct mapping *map = own ? addr_space_find(&own->process->space, address) : NULL;

	if (map && map->dso)
		return map;
	map = addr_space_find(&thread->process->space, address);
	return map->executable || kind == LOCATION_DATA ? map : NULL;
}

/*
 * The kernel writes an exec's COMM record once it has dropped the old maps, but keeps the old user registers
 * until the exec is done.
 */
static inline const struct mapping *find_in_process(struct process *process, uint64_t address)
{
	const struct mapping *map = addr_space_find(&process->space, address);

	if (!process->is_in_exec)
		return map;
	process->is_in_exec = !map->dso;
	return map->dso ? map : addr_space_find(&process->origin->space, address);
}

struct cursor thread_user_chain(const struct thread *thread)
{
	struct cursor words = { 0 };

	if (thread->user_chain)
		user_chain_note_decode(thread->user_chain, &(int32_t){ 0 }, &words);
	return words;
}

static const struct mapping *find_in_host_runtime(struct machines *machines, const struct thread *thread,
						  uint64_t address)
{
	struct cursor words = thread_user_chain(thread);
	const struct guest_task *task = guest_tasks_find(&machines->guest_tasks, chain_task(&words));

	return task ? addr_space_find(guest_task_space(task, &machines->dsos, machines->host), address)
		    : NULL;
}

static const struct mapping *find_ksymbols(struct kernel *kernel, uint64_t address)
{
	return address >= kernel->ksymbols_start && address <= kernel->ksymbols_last
		       ? addr_space_find(&kernel->ksymbols, address)
		       : NULL;
}

static inline __attribute__((always_inline)) void find_in_space(struct locations *locations,
								struct thread *thread, enum space space,
								uint64_t address, enum location_kind kind,
								struct location_key *ret)
{
	struct machine *machine = space_is_guest(space)
					  ? machines_guest_of(locations->machines, thread->process)
					  : locations->machines->host;
	uint64_t inside = address - (kind == LOCATION_RETURN);
	const struct mapping *map = NULL;

	if (G_UNLIKELY(locations->machines->has_guest_elf) && space_is_guest(space) &&
	    !space_is_mark(space) && !thread->guest_task &&
	    guest_elf_find(locations->machines, machine, inside))
		map = guest_elf_find(locations->machines, machine, inside);
	else if (space == SPACE_HOST_USER && thread->user_chain && address_is_of_runtime(address))
		map = find_in_host_runtime(locations->machines, thread, address);
	else if (space == SPACE_HOST_USER)
		map = kind == LOCATION_DATA ? addr_space_find(&thread->process->space, inside)
					    : find_in_process(thread->process, inside);
	else if (space == SPACE_HOST_KERNEL || (space_is_guest(space) && address_is_high(address)))
		map = find_ksymbols(machine->kernel, inside);
	else if (space_is_guest(space))
		map = find_in_guest(locations, machine, thread, inside, kind);
	uint32_t dso = map ? map->dso : space == SPACE_FOREIGN ? DSO_FOREIGN : DSO_UNKNOWN;
	bool in_own_file = (space == SPACE_HOST_USER || thread->guest_task) && map && map->is_of_file &&
			   kind < LOCATION_DATA;
	uint32_t kernel = space == SPACE_HOST_USER || space >= SPACE_EXIT ? 0 : machine->kernel->id;

	machine->kernel->sampled = true;
	bool is_unmapped = dso == DSO_UNKNOWN && space == SPACE_HOST_USER && kind == LOCATION_RETURN;
	ret->words[0] =
		(in_own_file && !locations->keep_addresses) || (is_unmapped && locations->merge_unmapped)
			? 0
			: address;
	ret->words[1] = map && dso ? mapping_file_off(map, address)
				   : (space == SPACE_GUEST_KERNEL || space == SPACE_GUEST_USER) &&
					     thread->guest_task && !address_is_high(address);
	ret->words[2] = intern_pair(dso, kernel << KERNEL_SHIFT | space << SPACE_SHIFT | kind);
}

/* With a constant space, the compiler drops most of the branches. */
static inline __attribute__((always_inline)) void find(struct locations *locations, struct thread *thread,
						       enum space space, uint64_t address,
						       enum location_kind kind, struct location_key *ret)
{
	if (space == SPACE_HOST_USER)
		find_in_space(locations, thread, SPACE_HOST_USER, address, kind, ret);
	else if (space == SPACE_HOST_KERNEL)
		find_in_space(locations, thread, SPACE_HOST_KERNEL, address, kind, ret);
	else if (space == SPACE_GUEST_KERNEL)
		find_in_space(locations, thread, SPACE_GUEST_KERNEL, address, kind, ret);
	else
		find_in_space(locations, thread, space, address, kind, ret);
}

void locations_find(struct locations *locations, struct thread *thread, enum space space, uint64_t address,
		    enum location_kind kind, struct location_key *ret)
{
	find(locations, thread, space, address, kind, ret);
}

static bool kernel_has(struct kernel *kernel, uint64_t address)
{
	return (address >= kernel->text_start && address < kernel->text_end) ||
	       addr_space_find(&kernel->modules, address)->dso;
}

/* Returns false unless @address is in memory that directly follows a map of a file. */
static bool locate_behind_file(struct locations *locations, struct thread *thread, uint64_t address,
			       struct location_key *ret)
{
	const struct dsos *dsos = &locations->machines->dsos;
	const struct mapping *map = addr_space_find(&thread->process->space, address);

	if (!map->dso || dsos_at(dsos, map->dso)->kind != DSO_MEMORY)
		return false;
	map = addr_space_find(&thread->process->space, map->start - 1);
	if (dsos_at(dsos, map->dso)->kind != DSO_FILE)
		return false;
	*ret = (struct location_key){ { address, mapping_file_off(map, address),
					intern_pair(map->dso, SPACE_HOST_USER << SPACE_SHIFT |
								      LOCATION_BEHIND_FILE) } };
	return true;
}

void locations_find_modeless(struct locations *locations, struct thread *thread, enum space space,
			     uint64_t address, enum location_kind kind, struct location_key *ret)
{
	struct kernel *host = locations->machines->host->kernel;

	if (space_is_guest(space)) {
		/* The last branches before a guest's sample can be the host's way into it. */
		struct kernel *own = machines_guest_of(locations->machines, thread->process)->kernel;
		if (kind != LOCATION_DATA && own->text_end && !kernel_has(own, address) &&
		    address_is_high(address) && kernel_has(host, address))
			space = SPACE_HOST_KERNEL;
	} else if (addr_space_find(&thread->process->space, address)->dso) {
		space = SPACE_HOST_USER;
	} else {
		space = address_is_high(address) || (host->text_start && kernel_has(host, address))
				? SPACE_HOST_KERNEL
				: SPACE_HOST_USER;
	}
	if (space != SPACE_HOST_USER || kind != LOCATION_DATA ||
	    !locate_behind_file(locations, thread, address, ret))
		locations_find(locations, thread, space, address, kind, ret);
}

enum space location_key_space(const struct location_key *key)
{
	return (enum space)(key->words[2] >> SPACE_SHIFT & SPACE_MASK);
}

struct location_key location_key_of_loop(uint32_t iterations, uint32_t cycles)
{
	return (struct location_key){ { MARK_LOOP, intern_pair(iterations, cycles),
					SPACE_HOST_MARK << SPACE_SHIFT } };
}

void locations_add(struct locations *locations, const struct location_key *keys, size_t count,
		   uint32_t *ret_ids)
{
	intern_add_batch(&locations->table, (const uint64_t *)keys, count, ret_ids);
}

void locations_add_samples(struct locations *locations, const struct location_key *keys, size_t count,
			   uint32_t *ret_ids)
{
	locations_add(locations, keys, count, ret_ids);
	for (size_t i = 0; i < count; i++)
		intern_row(&locations->table, ret_ids[i])[KEY_WORDS]++;
}

uint32_t locations_add_sample(struct locations *locations, const struct location_key *key)
{
	uint32_t id = intern_add_sized(&locations->table, key->words, KEY_WORDS);

	intern_row(&locations->table, id)[KEY_WORDS]++;
	return id;
}

uint32_t locations_add_level(struct locations *locations, uint32_t location, unsigned level)
{
	const uint64_t *row = intern_row(&locations->table, location);
	uint64_t others = row[2] & ~((uint64_t)MAX_INLINE_LEVEL << LEVEL_SHIFT);

	return intern_add(&locations->table, (uint64_t[]){ row[0], row[1], others | level << LEVEL_SHIFT });
}

static inline enum space space_of(const struct record *sample)
{
	bool inside = sample->origin.machine_pid;
	unsigned cpumode = record_cpumode(sample);

	if (cpumode == PERF_RECORD_MISC_USER)
		return inside ? SPACE_GUEST_USER : SPACE_HOST_USER;
	if (cpumode == PERF_RECORD_MISC_KERNEL)
		return inside ? SPACE_GUEST_KERNEL : SPACE_HOST_KERNEL;
	if (cpumode_is_guest(cpumode))
		return cpumode == PERF_RECORD_MISC_GUEST_USER ? SPACE_GUEST_USER : SPACE_GUEST_KERNEL;
	if (cpumode == PERF_RECORD_MISC_HYPERVISOR)
		return SPACE_FOREIGN;
	return inside				    ? SPACE_GUEST_KERNEL
	       : address_is_high(sample->sample.ip) ? SPACE_HOST_KERNEL
						    : SPACE_HOST_USER;
}

enum space sample_space(const struct record *sample)
{
	return space_of(sample);
}

/*
 * Finds the process that a kernel thread such as vhost-PID serves. That waits for its first sample, since the
 * thread may be described before that process.
 */
static void find_served(const struct threads *threads, struct thread *thread)
{
	int32_t tid = comm_served_tid(thread->comm);
	const struct thread *served = tid > 0 ? threads_find(threads, tid) : NULL;

	thread->served = served ? served->process : NULL;
}

static inline uint64_t find_leaf(const struct machines *machines, const struct thread *thread,
				 const struct record *sample)
{
	if (!thread->guest_task && !thread->user_chain)
		return sample->sample.ip;
	struct cursor words = thread->user_chain ? thread_user_chain(thread) : sample->sample.callchain;
	return guest_tasks_leaf(&machines->guest_tasks, &words, sample->sample.ip);
}

/* A note whose own sample was lost or left out is far older than the next. */
static void take_user_chain(struct thread *thread, const struct record *sample)
{
	const struct note *note = TAKE(thread->next_user_chain);

	thread->user_chain = note && sample->time_ns - note->time_ns < LONGEST_CAPTURE_NS &&
					     !cpumode_is_guest(record_cpumode(sample))
				     ? note
				     : NULL;
}

static inline const struct guest_task *find_task(const struct machines *machines, const struct thread *thread,
						 const struct record *sample)
{
	uint64_t number = machines->guest_tasks.has_any ? chain_task(&sample->sample.callchain) : 0;

	if (!number)
		return NULL;
	return thread->guest_task && thread->guest_task->number == number
		       ? thread->guest_task
		       : guest_tasks_find(&machines->guest_tasks, number);
}

G_GNUC_NO_INLINE static void find_guest_sample(struct locations *locations, const struct record *sample,
					       struct thread *thread, enum space space,
					       struct location_key *ret)
{
	if (!thread->guest_task)
		thread->guest_task = injected_task(locations->machines, sample, thread);
	machine_note_activity(machines_guest_of(locations->machines, thread->process), sample->time_ns);
	if (sample->sample.ip == CONTEXT_NESTED || chain_is_nested(&sample->sample.callchain))
		locations_find(locations, thread, SPACE_MARK, CONTEXT_NESTED, LOCATION_EXACT, ret);
	else
		find(locations, thread, space, find_leaf(locations->machines, thread, sample), LOCATION_EXACT,
		     ret);
}

struct thread *locations_find_sample(struct locations *locations, const struct record *sample,
				     struct location_key *ret)
{
	struct threads *threads = &locations->machines->host->threads;
	struct thread *thread = G_UNLIKELY(sample->origin.machine_pid)
					? injected_host_thread(locations->machines, sample)
					: threads_get(threads, sample->pid, sample->tid, sample->cpu);
	enum space space = space_of(sample);

	if (G_UNLIKELY(!thread->sampled))
		find_served(threads, thread);
	thread->sampled = true;
	if (G_UNLIKELY(thread->next_user_chain || thread->user_chain))
		take_user_chain(thread, sample);
	if (space != SPACE_HOST_KERNEL)
		thread->process->is_in_exec = false;
	thread->guest_task = find_task(locations->machines, thread, sample);
	if (space_is_guest(space))
		find_guest_sample(locations, sample, thread, space, ret);
	else
		find(locations, thread, space, find_leaf(locations->machines, thread, sample), LOCATION_EXACT,
		     ret);
	return thread;
}

struct location locations_at(const struct locations *locations, uint32_t id)
{
	const uint64_t *row = intern_row(&locations->table, id);

	return (struct location){
		.address = row[0],
		.file_off = row[1],
		.dso = location_key_dso(locations_key(locations, id)),
		.kernel = machines_kernel(locations->machines, (uint32_t)row[2] >> KERNEL_SHIFT),
		.space = location_key_space(locations_key(locations, id)),
		.kind = (enum location_kind)(row[2] & KIND_MASK),
		.level = row[2] >> LEVEL_SHIFT & MAX_INLINE_LEVEL,
		.samples = row[KEY_WORDS],
	};
}
