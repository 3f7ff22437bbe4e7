#include "host/record/targets/target_filter.h"

#include "host/base/clock.h"
#include "host/record/cgroup_names.h"
#include "host/record/targets/held_records.h"
#include "host/record/targets/preemptors.h"
#include "host/record/trace_fields.h"

#define DESCRIPTION_PATIENCE_NS (2 * SECOND_NS)

struct target_filter {
	struct target_filter_parts parts;
	struct trace_fields *fields; /* By event. */
	GHashTable *described; /* The pids whose names and maps go to the file. */
	GHashTable *arrivals; /* The time of the first sample, by pid, of this drain's new targets. */
	struct held_records *held; /* These three are NULL where they are not needed. */
	struct preemptors *preemptors;
	struct cgroup_names *cgroups;
	uint64_t round_held_until_ns;
};

static bool is_vcpu(void *context, int32_t tid)
{
	return vm_watch_has_vcpu(((struct target_filter *)context)->parts.watch, tid);
}

static bool is_described(void *context, int32_t pid)
{
	return g_hash_table_contains(((struct target_filter *)context)->described, GINT_TO_POINTER(pid));
}

/* A target that has had no sample yet is not described, and is no unrecorded VM either. */
static void meet_preemptor(void *context, int32_t pid, uint64_t time_ns)
{
	struct target_filter *filter = context;

	if (!vm_watch_is_target(filter->parts.watch, pid))
		synthesizer_add_unrecorded_vm(filter->parts.synthesizer, pid, time_ns);
}

struct target_filter *target_filter_create(const struct target_filter_parts *parts)
{
	struct target_filter *filter = g_new(struct target_filter, 1);
	const struct event *first = event_list_at(parts->events, 0);
	bool follows_scheduler = false;

	*filter = (struct target_filter){
		.parts = *parts,
		.fields = g_new(struct trace_fields, parts->events->events->len),
		.described = g_hash_table_new(NULL, NULL),
		.arrivals = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.held = parts->target->only_vms ? held_records_create() : NULL,
		.cgroups = first->attr.cgroup ? cgroup_names_create(first) : NULL,
	};
	for (uint32_t i = 0; i < parts->events->events->len; i++) {
		filter->fields[i] = trace_fields_find(event_list_at(parts->events, i));
		follows_scheduler |= event_list_at(parts->events, i)->is_host_wide;
	}
	if (follows_scheduler && (parts->target->only_vms || parts->target->tids->len))
		filter->preemptors = preemptors_create(
			first, &(struct preemptor_hooks){ is_vcpu, is_described, meet_preemptor, filter });
	return filter;
}

void target_filter_destroy(struct target_filter *filter)
{
	g_free(filter->fields);
	g_hash_table_unref(filter->described);
	g_hash_table_unref(filter->arrivals);
	g_clear_pointer(&filter->held, held_records_destroy);
	g_clear_pointer(&filter->preemptors, preemptors_destroy);
	g_clear_pointer(&filter->cgroups, cgroup_names_destroy);
	g_free(filter);
}

void target_filter_start(struct target_filter *filter)
{
	const struct resolved_target *target = filter->parts.target;
	const GArray *candidates = target->only_vms ? target->vms : target->pids;
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int32_t));

	for (size_t i = 0; i < candidates->len; i++) {
		int32_t pid = g_array_index(candidates, int32_t, i);
		if (target->only_vms && !vm_watch_has(filter->parts.watch, pid))
			continue;
		g_array_append_val(pids, pid);
		g_hash_table_add(filter->described, GINT_TO_POINTER(pid));
	}
	synthesizer_start(filter->parts.synthesizer, target->only_vms || pids->len ? pids : NULL);
}

bool target_filter_may_have(const struct target_filter *filter, int32_t pid)
{
	return !filter->parts.target->tids->len ||
	       g_hash_table_contains(filter->described, GINT_TO_POINTER(pid));
}

static void note_arrival(struct target_filter *filter, int32_t pid, uint64_t time_ns)
{
	uint64_t *first_ns = g_hash_table_lookup(filter->arrivals, GINT_TO_POINTER(pid));

	if (first_ns)
		*first_ns = MIN(*first_ns, time_ns);
	else if (pid > 0 && !is_described(filter, pid))
		g_hash_table_insert(filter->arrivals, GINT_TO_POINTER(pid),
				    g_memdup2(&time_ns, sizeof(time_ns)));
}

static void take_scheduler_sample(struct target_filter *filter, const struct trace_fields *fields,
				  const struct record *sample, uint8_t *bytes)
{
	int32_t tid = (int32_t)field_read(fields->tid, &sample->sample.raw);
	uint32_t cpu = (uint32_t)field_read(fields->cpu, &sample->sample.raw);

	(fields->kind == TRACES_WAKEUP ? preemptors_add_wakeup : preemptors_add_migration)(
		filter->preemptors, sample->time_ns, tid, cpu);
	if (!is_vcpu(filter, tid))
		trace_fields_withhold(fields, sample, bytes);
}

static void take_sample(struct target_filter *filter, const struct record *sample, uint8_t *bytes)
{
	if (sample->event->index >= filter->parts.events->events->len)
		return;
	const struct trace_fields *fields = &filter->fields[sample->event->index];
	if (sample->event->is_host_wide) {
		if (filter->preemptors && fields->kind != TRACES_OTHER)
			take_scheduler_sample(filter, fields, sample, bytes);
		return;
	}
	if (fields->kind == TRACES_IO && !filter->parts.keeps_io_values &&
	    !test_programs_has(filter->parts.test_programs, sample->pid))
		trace_fields_withhold(fields, sample, bytes);
	if (filter->held && !is_described(filter, sample->pid)) {
		note_arrival(filter, sample->pid, sample->time_ns);
		note_arrival(filter, vm_watch_served(filter->parts.watch, sample->pid), sample->time_ns);
	}
	if (filter->cgroups && sample->event->attr.sample_type & PERF_SAMPLE_CGROUP)
		cgroup_names_use(filter->cgroups, record_extras(sample)->cgroup);
}

/* A host-wide event repeats what the events on the target's own threads tell. */
static bool pass_description(struct target_filter *filter, int32_t pid, const struct record *record,
			     const uint8_t *bytes, size_t size)
{
	if (filter->preemptors && (filter->held || record->event->is_host_wide))
		preemptors_add_record(filter->preemptors, record);
	if (record->event->is_host_wide)
		return false;
	if (!filter->held) {
		if (filter->preemptors)
			g_hash_table_add(filter->described, GINT_TO_POINTER(pid));
		return true;
	}
	if (record->type == PERF_RECORD_FORK && record->task.tid == pid &&
	    !vm_watch_is_target(filter->parts.watch, pid))
		g_hash_table_remove(filter->described, GINT_TO_POINTER(pid));
	if (is_described(filter, pid))
		return true;
	held_records_add(filter->held, pid, record, bytes, size);
	return false;
}

bool target_filter_pass(struct target_filter *filter, const struct record *record, uint8_t *bytes,
			size_t size)
{
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(filter, record, bytes);
		return true;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return pass_description(filter, record->map.pid, record, bytes, size);
	case PERF_RECORD_COMM:
		return pass_description(filter, record->comm.pid, record, bytes, size);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return pass_description(filter, record->task.pid, record, bytes, size);
	case PERF_RECORD_NAMESPACES:
		return pass_description(filter, record->namespaces.pid, record, bytes, size);
	case PERF_RECORD_CGROUP:
		if (filter->cgroups)
			cgroup_names_add(filter->cgroups, &record->cgroup);
		return false;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (filter->preemptors)
			preemptors_add_record(filter->preemptors, record);
		return record->event->is_host_wide || !filter->held ||
		       vm_watch_is_target(filter->parts.watch, record->pid);
	default:
		return true;
	}
}

/* What a new target's records say, then what /proc says, then the notes about it, then its first sample. */
static void describe_arrival(struct target_filter *filter, int32_t pid, uint64_t first_ns, GByteArray *out)
{
	g_hash_table_add(filter->described, GINT_TO_POINTER(pid));
	if (held_records_release(filter->held, pid, first_ns - 2, out))
		return;
	synthesizer_add_description(filter->parts.synthesizer, pid, first_ns - 1);
	filter->round_held_until_ns = now_ns() + DESCRIPTION_PATIENCE_NS;
}

void target_filter_end_drain(struct target_filter *filter, GByteArray *out)
{
	GHashTableIter arrivals;
	void *pid, *first_ns;

	g_hash_table_iter_init(&arrivals, filter->arrivals);
	while (g_hash_table_iter_next(&arrivals, &pid, &first_ns))
		describe_arrival(filter, GPOINTER_TO_INT(pid), *(uint64_t *)first_ns, out);
	g_hash_table_remove_all(filter->arrivals);
	if (filter->held)
		held_records_expire(filter->held, now_ns());
	if (filter->preemptors)
		preemptors_end_drain(filter->preemptors, out);
	if (filter->cgroups)
		cgroup_names_end_drain(filter->cgroups, out);
}

bool target_filter_holds_round(const struct target_filter *filter)
{
	return synthesizer_owes_descriptions(filter->parts.synthesizer) &&
	       now_ns() < filter->round_held_until_ns;
}
