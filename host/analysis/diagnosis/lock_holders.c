#include "host/analysis/diagnosis/lock_holders.h"

enum {
	MOST_CANDIDATES = 64,
};

struct preemption {
	struct vm_costs *vm;
	const struct vcpu_span *span;
	double stalled_ns;
};

static bool function_spins(const char *name)
{
	static const char *const parts[] = { "_lock_slowpath", "_spin_on_owner", "osq_lock",
					     "_optimistic_spin" };
	bool any = false;

	for (size_t i = 0; name && i < G_N_ELEMENTS(parts); i++)
		any |= strstr(name, parts[i]) && (i || strstr(name, "queued_"));
	return any;
}

/* @known has the answer for each location so far, plus one. */
static bool location_spins(const struct pipeline *pipeline, GByteArray *known, uint32_t location)
{
	while (known->len <= location)
		g_byte_array_append(known, &(uint8_t){ 0 }, 1);
	if (!known->data[location]) {
		const struct frame *frame = names_frame(pipeline->names, location);
		known->data[location] =
			1 + (frame->mode == MODE_GUEST_KERNEL && function_spins(frame->symbol));
	}
	return known->data[location] - 1;
}

/* A paravirtual lock halts below its slow path, and interrupts come on top of it. */
static bool is_spinning(const struct pipeline *pipeline, GByteArray *known, const struct attributed *at)
{
	bool spins = location_spins(pipeline, known, at->location);

	for (uint32_t stack = at->callers; stack != NO_STACK && !spins;
	     stack = stacks_caller(&pipeline->stacks, stack))
		spins = location_spins(pipeline, known, stacks_location(&pipeline->stacks, stack));
	return spins;
}

/* The first function beyond the lock's own. */
static uint32_t find_lock_s_caller(const struct pipeline *pipeline, GByteArray *known, struct attributed at)
{
	while (!location_spins(pipeline, known, at.location)) {
		at.location = stacks_location(&pipeline->stacks, at.callers);
		at.callers = stacks_caller(&pipeline->stacks, at.callers);
	}
	return pipeline_beyond_locks(pipeline, &at);
}

static int compare_preemptions(const void *left, const void *right)
{
	const struct preemption *a = left, *b = right;

	if (a->vm != b->vm)
		return a->vm->vm->id < b->vm->vm->id ? -1 : 1;
	return (a->span->end_ns > b->span->end_ns) - (a->span->end_ns < b->span->end_ns);
}

/* A vCPU that is woken from its idle loop holds no lock. */
static GArray *list_preemptions(const struct all_costs *costs, GByteArray *known, const GArray *spans)
{
	GArray *preemptions = g_array_new(FALSE, FALSE, sizeof(struct preemption));

	for (size_t i = 0; i < spans->len; i++) {
		const struct vcpu_span *span = &g_array_index(spans, struct vcpu_span, i);
		struct vm_costs *vm = all_costs_find(costs, &span->at);
		if (vm && names_frame(costs->pipeline->names, span->at.location)->mode == MODE_GUEST_KERNEL &&
		    (!span->is_halt || is_spinning(costs->pipeline, known, &span->at)))
			g_array_append_vals(preemptions, &(struct preemption){ vm, span }, 1);
	}
	g_array_sort(preemptions, compare_preemptions);
	return preemptions;
}

/* Returns how much of @spin is explained. */
static double charge_preemptions(GArray *preemptions, struct vm_costs *vm, const struct vcpu_span *spin)
{
	struct preemption *all = (struct preemption *)preemptions->data;
	const struct preemption start = { vm, &(struct vcpu_span){ .end_ns = spin->start_ns } };
	double weight = spin->is_halt ? 1 : vm->sample_weight, stalled_ns = 0;
	uint64_t reach_ns = spin->start_ns;
	guint low = 0;

	for (guint high = preemptions->len; low < high;) {
		guint middle = (low + high) / 2;
		if (compare_preemptions(&all[middle], &start) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (guint i = low; i < MIN(preemptions->len, low + MOST_CANDIDATES) && all[i].vm == vm; i++) {
		uint64_t from_ns = MAX(reach_ns, all[i].span->start_ns),
			 to_ns = MIN(spin->end_ns, all[i].span->end_ns);
		if (from_ns >= to_ns || all[i].span->at.thread == spin->at.thread)
			continue;
		all[i].stalled_ns += weight * (double)(to_ns - from_ns);
		stalled_ns += weight * (double)(to_ns - from_ns);
		reach_ns = to_ns;
	}
	return stalled_ns;
}

void lock_holders_find(struct all_costs *costs, const struct evidence *evidence)
{
	const struct pipeline *pipeline = costs->pipeline;
	g_autoptr(GByteArray) known = g_byte_array_new();
	g_autoptr(GArray) preemptions = list_preemptions(costs, known, evidence->preemptions);

	for (size_t i = 0; preemptions->len && i < evidence->activities->len; i++) {
		const struct vcpu_span *spin = &g_array_index(evidence->activities, struct vcpu_span, i);
		struct vm_costs *vm =
			is_spinning(pipeline, known, &spin->at) ? all_costs_find(costs, &spin->at) : NULL;
		double ns = vm ? charge_preemptions(preemptions, vm, spin) : 0;
		if (!vm || !ns)
			continue;
		const char *who = costs_who(costs, &spin->at);
		ranking_add(&vm->stalls,
			    (const char *[]){ who,
					      names_function(pipeline->names,
							     find_lock_s_caller(pipeline, known, spin->at)),
					      NULL },
			    ns, 1);
		if (spin->is_halt)
			vm->halted_stalls_ns += ns;
		else
			ranking_add(&vm->code,
				    (const char *[]){ who, names_function(pipeline->names, spin->at.location),
						      NULL },
				    -ns, 0);
	}
	for (size_t i = 0; i < preemptions->len; i++) {
		const struct preemption *preemption = &g_array_index(preemptions, struct preemption, i);
		const struct vcpu_span *span = preemption->span;
		if (preemption->stalled_ns)
			ranking_add(
				&preemption->vm->holders,
				(const char *[]){ names_function(pipeline->names, span->at.location), NULL },
				MIN(preemption->stalled_ns, (double)(span->end_ns - span->start_ns)), 1);
	}
}
