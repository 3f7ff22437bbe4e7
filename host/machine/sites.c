#include "host/machine/sites.h"

#include "host/machine/kvm_threads.h"
#include "host/perfdata/chain.h"

/* A key is the address, the file offset and a word of: dso:32 kernel:28 space:3 is_return:1. */
enum {
	KEY_WORDS = sizeof(struct site_key) / sizeof(uint64_t),
	KERNEL_SHIFT = 4,
	SPACE_SHIFT = 1,
	SPACE_MASK = 7,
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
					   uint64_t address)
{
	if (thread->guest_task)
		return guest_task_find_map(thread->guest_task, &sites->machines->dsos, guest, address);
	struct thread *own = threads_find(&guest->threads, thread->process->pid);
	const struct mapping *map = own ? addr_space_find(&own->process->space, address) : NULL;

	if (map && map->dso)
		return map;
	map = addr_space_find(&thread->process->space, address);
	return map->executable ? map : NULL;
}

void sites_locate(struct sites *sites, struct thread *thread, enum space space, uint64_t address,
		  bool is_return, struct site_key *ret)
{
	struct machine *machine = sites->machines->host;
	const struct mapping *map = NULL;

	if (space == SPACE_HOST_USER) {
		map = addr_space_find(&thread->process->space, address - is_return);
	} else if (space_is_guest(space)) {
		machine = machines_guest_of(sites->machines, thread->process);
		map = address_is_high(address) ? NULL
					       : find_in_guest(sites, machine, thread, address - is_return);
	}
	uint32_t dso = map ? map->dso : space == SPACE_FOREIGN ? DSO_FOREIGN : DSO_UNKNOWN;
	bool in_own_file = (space == SPACE_HOST_USER || thread->guest_task) && dso &&
			   dsos_at(&sites->machines->dsos, dso)->is_file;
	uint32_t kernel = space == SPACE_HOST_USER || space == SPACE_EXIT ? 0 : machine->kernel->id;

	machine->kernel->sampled = true;
	ret->words[0] = in_own_file && !sites->keep_addresses ? 0 : address;
	ret->words[1] = map && dso ? mapping_file_off(map, address) : 0;
	ret->words[2] = intern_pair(dso, kernel << KERNEL_SHIFT | space << SPACE_SHIFT | is_return);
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

static enum space sample_space(const struct record *sample)
{
	switch (record_cpumode(sample)) {
	case PERF_RECORD_MISC_KERNEL:
		return SPACE_HOST_KERNEL;
	case PERF_RECORD_MISC_USER:
		return SPACE_HOST_USER;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return SPACE_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return SPACE_GUEST_USER;
	case PERF_RECORD_MISC_HYPERVISOR:
		return SPACE_FOREIGN;
	default:
		return address_is_high(sample->sample.ip) ? SPACE_HOST_KERNEL : SPACE_HOST_USER;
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
	struct thread *thread = threads_get(threads, sample->pid, sample->tid, sample->cpu);
	enum space space = sample_space(sample);

	if (!thread->sampled)
		find_served(threads, thread);
	thread->sampled = true;
	thread->guest_task = sample->sample.callchain.size
				     ? guest_tasks_find(&sites->machines->guest_tasks,
							chain_task(&sample->sample.callchain))
				     : NULL;
	if (space_is_guest(space))
		machine_note_activity(machines_guest_of(sites->machines, thread->process), sample->time_ns);
	if (space_is_guest(space) && chain_is_nested(&sample->sample.callchain))
		sites_locate(sites, thread, SPACE_MARK, CONTEXT_NESTED, false, ret);
	else
		sites_locate(sites, thread, space, sample->sample.ip, false, ret);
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
		.is_return = row[2] & 1,
		.samples = row[KEY_WORDS],
	};
}
