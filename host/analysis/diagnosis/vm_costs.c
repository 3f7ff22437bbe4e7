#include "host/analysis/diagnosis/vm_costs.h"

#include "host/analysis/diagnosis/lock_holders.h"
#include "host/perfdata/event_names.h"

enum {
	LEAST_WEIGHED_SAMPLES = 100
};

static void vm_costs_destroy(void *pointer)
{
	struct vm_costs *vm = pointer;
	struct ranking *rankings[] = { &vm->code,	   &vm->switching, &vm->exits,	 &vm->msr_exits,
				       &vm->memory_faults, &vm->stalls,	   &vm->holders, &vm->faulters };

	for (size_t i = 0; i < G_N_ELEMENTS(rankings); i++)
		ranking_deinit(rankings[i]);
	for (int kind = 0; kind < WAIT_KINDS; kind++)
		ranking_deinit(&vm->waits[kind]);
	g_free(vm);
}

struct vm_costs *all_costs_find(const struct all_costs *costs, const struct attributed *at)
{
	return g_hash_table_lookup(costs->by_machine, pipeline_vm(costs->pipeline, at));
}

const char *costs_who(const struct all_costs *costs, const struct attributed *at)
{
	const struct guest_task *task = pipeline_task(costs->pipeline, at);
	struct names *names = costs->pipeline->names;

	if (!task)
		return names_format(names, "the guest");
	if (task->container)
		return names_format(names, "%s in the container %.12s", task->comm, task->container);
	return task->cgroup && strcmp(task->cgroup, "/") != 0
		       ? names_format(names, "%s in %s", task->comm, task->cgroup)
		       : task->comm;
}

/* Code with no name is known by its file, if at all. */
static const char *function_of(const struct all_costs *costs, uint32_t location)
{
	const char *name = names_function(costs->pipeline->names, location);

	return g_str_equal(name, "[unknown]") ? "code with no name" : name;
}

/* The VM of a bucket of its guest's code under @clock, or NULL. *@clock starts as NULL. */
static struct vm_costs *find_sampled(const struct all_costs *costs, const struct bucket *bucket,
				     const struct event **clock)
{
	const struct pipeline *pipeline = costs->pipeline;
	const struct event *event = pipeline_event(pipeline, bucket->sample.event);

	*clock = !*clock && event_is_clock(event->name) ? event : *clock;
	return event == *clock && space_is_guest(
					  locations_at(&pipeline->locations, bucket->sample.location).space)
		       ? all_costs_find(costs, &bucket->sample)
		       : NULL;
}

static void weigh_samples(struct all_costs *costs, const struct profile *samples)
{
	g_autofree struct counts *sums = g_new0(struct counts, costs->pipeline->machines->all->len);
	const struct event *clock = NULL;

	for (size_t i = 0; i < samples->buckets->len; i++) {
		const struct vm_costs *vm = find_sampled(costs, profile_bucket(samples, i), &clock);
		if (vm)
			counts_add(&sums[vm->vm->id], profile_bucket(samples, i)->counts);
	}
	for (size_t i = 0; i < costs->vms->len; i++) {
		struct vm_costs *vm = costs->vms->pdata[i];
		struct counts sum = sums[vm->vm->id];
		bool is_measured = vm->vcpus && vm->vcpus->ns[STATE_GUEST] &&
				   sum.samples >= LEAST_WEIGHED_SAMPLES && sum.period;
		vm->sample_weight = is_measured ? (double)vm->vcpus->ns[STATE_GUEST] / (double)sum.period : 1;
	}
}

static bool is_switching(const struct pipeline *pipeline, const struct attributed *at)
{
	bool any = names_frame(pipeline->names, at->location)->is_lock;

	for (uint32_t stack = at->callers; stack != NO_STACK && !any;
	     stack = stacks_caller(&pipeline->stacks, stack))
		any = names_frame(pipeline->names, stacks_location(&pipeline->stacks, stack))->is_lock;
	return any;
}

static void add_samples(struct all_costs *costs, const struct profile *samples)
{
	const struct event *clock = NULL;

	for (size_t i = 0; i < samples->buckets->len; i++) {
		const struct bucket *bucket = profile_bucket(samples, i);
		const struct guest_task *task = pipeline_task(costs->pipeline, &bucket->sample);
		struct vm_costs *vm = find_sampled(costs, bucket, &clock);
		if (!vm)
			continue;
		double ns = (double)bucket->counts.period * vm->sample_weight;
		if (task && !task->tid) {
			vm->idle_task_ns += ns;
			continue;
		}
		const char *who = costs_who(costs, &bucket->sample);
		ranking_add(&vm->code,
			    (const char *[]){ who, function_of(costs, bucket->sample.location), NULL }, ns,
			    bucket->counts.samples);
		if (vm->vcpus && vcpu_row_has_halt_storm(vm->vcpus) &&
		    is_switching(costs->pipeline, &bucket->sample))
			ranking_add(&vm->switching, (const char *[]){ who, NULL }, ns,
				    bucket->counts.samples);
	}
}

/* The program's call says more than where the kernel sleeps. */
static const char *waiting_function(const struct all_costs *costs, const struct attributed *at)
{
	const struct pipeline *pipeline = costs->pipeline;

	for (uint32_t stack = at->callers; stack != NO_STACK;
	     stack = stacks_caller(&pipeline->stacks, stack)) {
		const struct frame *frame =
			names_frame(pipeline->names, stacks_location(&pipeline->stacks, stack));
		if (frame->mode == MODE_GUEST_USER && !frame->is_mark) {
			if (frame->symbol)
				return frame->symbol;
			break;
		}
	}
	return function_of(costs, pipeline_beyond_locks(pipeline, at));
}

static void add_waits(struct all_costs *costs, const struct profile *waits)
{
	for (size_t i = 0; i < waits->buckets->len; i++) {
		const struct bucket *bucket = profile_bucket(waits, i);
		struct vm_costs *vm = all_costs_find(costs, &bucket->sample);
		uint64_t kind = details_get(&costs->pipeline->details, bucket->sample.details, DETAIL_WAIT);
		if (vm)
			ranking_add(&vm->waits[kind],
				    (const char *[]){ costs_who(costs, &bucket->sample),
						      waiting_function(costs, &bucket->sample), NULL },
				    (double)bucket->counts.period, bucket->counts.samples);
	}
}

/* Past some thousands a second, exits have no stacks or tasks. Those count for their kind alone. */
static void add_exits(struct all_costs *costs, const struct evidence *evidence)
{
	const struct pipeline *pipeline = costs->pipeline;
	const struct key *target = key_find("target");

	for (size_t i = 0; i < evidence->exits.buckets->len; i++) {
		const struct exit_bucket *bucket = exit_profile_bucket(&evidence->exits, i);
		struct cause cause = causes_at(&pipeline->exits->context.causes, bucket->at.cause);
		struct vm_costs *vm = all_costs_find(costs, &bucket->at);
		if (!vm || bucket->is_halt || cause.reason->is_asynchronous)
			continue;
		bool is_fault =
			!cause.access.device &&
			g_hash_table_contains(evidence->memory_faults, GUINT_TO_POINTER(bucket->at.cause));
		const char *kind =
			cause.access.device
				? names_format(pipeline->names, "%s exits (%s)", cause.reason->name,
					       target->value(pipeline, &bucket->at))
				: names_format(pipeline->names, "%s exits", cause.reason->name);
		bool is_known = bucket->at.task || !pipeline->machines->guest_tasks.has_any ||
				vm->vm->is_test_program;
		const char *who = is_known ? costs_who(costs, &bucket->at) : NULL,
			   *function = function_of(costs, bucket->at.location);
		ranking_add(is_fault				? &vm->memory_faults
			    : cause.access.device == DEVICE_MSR ? &vm->msr_exits
								: &vm->exits,
			    (const char *[]){ kind, who, function, NULL },
			    (double)(bucket->figures.total_ns - bucket->figures.waited_ns),
			    bucket->figures.count);
		if (is_fault && is_known)
			ranking_add(&vm->faulters, (const char *[]){ who, function, NULL },
				    (double)bucket->figures.count, bucket->figures.count);
	}
}

static void add_vms(struct all_costs *costs, const struct filter *filter)
{
	g_autoptr(GPtrArray) machines = machines_in_order(costs->pipeline->machines);

	for (size_t i = 0; i < machines->len; i++) {
		const struct machine *vm = machines->pdata[i];
		if (machine_is_host(vm) || (!vm->is_recorded && vm->first_sample_ns == UINT64_MAX) ||
		    !filter_accepts_vm(filter, vm->label, vm->pid))
			continue;
		g_ptr_array_add(costs->vms, g_memdup2(&(struct vm_costs){ vm, .has_waits = vm->has_waits },
						      sizeof(struct vm_costs)));
		g_hash_table_insert(costs->by_machine, (void *)vm, costs->vms->pdata[costs->vms->len - 1]);
	}
	for (size_t i = 0; costs->vcpu_rows && i < costs->vcpu_rows->len; i++) {
		const struct vcpu_row *row = &g_array_index(costs->vcpu_rows, struct vcpu_row, i);
		struct vm_costs *vm = g_hash_table_lookup(costs->by_machine, row->vm);
		if (vm)
			vm->vcpus = row;
	}
}

void all_costs_init(struct all_costs *costs, struct pipeline *pipeline, struct evidence *evidence,
		    const struct filter *filter)
{
	SCOPED(filter_deinit) struct filter everything;

	filter_init(&everything);
	*costs = (struct all_costs){ pipeline,
				     pipeline->exits ? vcpu_rows_create(pipeline, &everything, true) : NULL,
				     g_ptr_array_new_with_free_func(vm_costs_destroy),
				     g_hash_table_new(NULL, NULL) };
	profile_select(&evidence->samples, pipeline, NULL, &everything);
	profile_select(&evidence->waits, pipeline, NULL, &everything);
	add_vms(costs, filter);
	weigh_samples(costs, &evidence->samples);
	add_samples(costs, &evidence->samples);
	add_waits(costs, &evidence->waits);
	add_exits(costs, evidence);
	lock_holders_find(costs, evidence);
}

void all_costs_deinit(struct all_costs *costs)
{
	g_clear_pointer(&costs->vcpu_rows, g_array_unref);
	g_ptr_array_unref(costs->vms);
	g_hash_table_unref(costs->by_machine);
}
