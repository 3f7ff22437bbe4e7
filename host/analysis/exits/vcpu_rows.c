#include "host/analysis/exits/vcpu_rows.h"

#include "host/base/text.h"

#define LEAST_PERCENT 1.0

enum {
	MOST_PREEMPTORS = 3,
	STORM_HALTS = 100,
	STORM_HALTS_A_SECOND = 100,
	STORM_PERCENT = 2,
};

static void row_clear(void *pointer)
{
	g_array_unref(((struct vcpu_row *)pointer)->preemptors);
}

static struct named_preemptor name_preemptor(const struct preemptor *preemptor)
{
	const struct thread *thread = preemptor->thread;
	const struct machine *vm = thread ? thread_vm(thread) : NULL;

	if (!thread || !thread->tid)
		return (struct named_preemptor){ thread ? PREEMPTOR_IDLE : PREEMPTOR_UNKNOWN,
						 .ns = preemptor->ns };
	return vm ? (struct named_preemptor){ PREEMPTOR_VM, vm->label, vm->pid, preemptor->ns }
		  : (struct named_preemptor){ PREEMPTOR_TASK, thread->comm, thread->process->pid,
					      preemptor->ns };
}

static void add_preemptors(struct intern *indexes, uint32_t row, GArray *named, const GArray *preemptors)
{
	for (size_t i = 0; i < preemptors->len; i++) {
		struct named_preemptor preemptor =
			name_preemptor(&g_array_index(preemptors, struct preemptor, i));
		uint64_t key[] = { (uintptr_t)preemptor.name,
				   intern_pair(row << 2 | preemptor.kind, (uint32_t)preemptor.pid) };
		uint64_t *index_plus_one = intern_value(indexes, intern_add(indexes, key));
		if (*index_plus_one)
			g_array_index(named, struct named_preemptor, *index_plus_one - 1).ns += preemptor.ns;
		else
			*index_plus_one = g_array_append_val(named, preemptor)->len;
	}
}

static int compare_preemptors(const void *left, const void *right)
{
	const struct named_preemptor *a = left, *b = right;
	return (a->ns < b->ns) - (a->ns > b->ns);
}

static int compare_rows(const void *left, const void *right)
{
	const struct vcpu_row *a = left, *b = right;
	return a->label != b->label ? strverscmp(a->label, b->label)
				    : (a->vcpu > b->vcpu) - (a->vcpu < b->vcpu);
}

GArray *vcpu_rows_create(const struct pipeline *pipeline, const struct filter *filter, bool by_vm)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct vcpu_row));
	SCOPED(intern_deinit) struct intern keys;
	SCOPED(intern_deinit) struct intern indexes;

	g_array_set_clear_func(rows, row_clear);
	intern_init(&keys, 2, 0);
	intern_init(&indexes, 2, 1);
	for (size_t i = 0; i < pipeline->exits->vcpus->len; i++) {
		const struct vcpu_time *time = &((const struct vcpu *)pipeline->exits->vcpus->pdata[i])->time;
		const struct thread *thread = time->thread;
		struct vcpu_row added = { thread_vm(thread), NULL, by_vm ? NO_VCPU : thread->vcpu,
					  .knows_quotas = true };
		if (!added.vm || !vcpu_time_total(time) || !filter_accepts_thread(filter, pipeline, thread))
			continue;
		added.label = by_vm ? added.vm->label : pipeline_vm_label(pipeline, added.vm, thread);
		uint32_t nameless = !by_vm && thread->vcpu == NO_VCPU ? (uint32_t)thread->tid : 0;
		uint32_t id = intern_add(&keys, (uint64_t[]){ (uintptr_t)added.label,
							      intern_pair(nameless, (uint32_t)added.vcpu) });
		if (id == rows->len) {
			added.preemptors = g_array_new(FALSE, FALSE, sizeof(struct named_preemptor));
			g_array_append_val(rows, added);
		}
		struct vcpu_row *row = &g_array_index(rows, struct vcpu_row, id);
		const struct quota_thread *quota = quotas_find(&pipeline->exits->quotas, thread->tid);
		row->knows_quotas &= quota || !time->ns[STATE_WAITING];
		if (quota && time->ns[STATE_THROTTLED] && quota->throttler && quota->throttler->path)
			row->throttler = quota->throttler;
		const struct pairing *pairing =
			&((const struct vcpu *)pipeline->exits->vcpus->pdata[i])->pairing;
		row->short_halts += pairing->short_halts;
		row->short_halts_ns += pairing->short_halts_ns;
		row->longest_ns = MAX(row->longest_ns, vcpu_time_total(time));
		row->threads++;
		row->elapsed_ns += vcpu_time_total(time);
		for (int state = 0; state < STATE_COUNT; state++)
			row->ns[state] += time->ns[state];
		add_preemptors(&indexes, id, row->preemptors, time->preemptors);
	}
	for (size_t i = 0; i < rows->len; i++)
		g_array_sort(g_array_index(rows, struct vcpu_row, i).preemptors, compare_preemptors);
	g_array_sort(rows, compare_rows);
	return rows;
}

bool vcpu_row_has_halt_storm(const struct vcpu_row *row)
{
	return row->short_halts >= STORM_HALTS &&
	       row->short_halts_ns >= row->longest_ns / 100 * STORM_PERCENT &&
	       (double)row->short_halts * 1e9 >= STORM_HALTS_A_SECOND * (double)row->longest_ns;
}

const char *vcpu_row_name_preemptor(const struct vcpu_row *row, const struct named_preemptor *preemptor,
				    const struct pipeline *pipeline)
{
	if (preemptor->kind == PREEMPTOR_TASK)
		return names_format(pipeline->names, "%s (pid %d)", preemptor->name, preemptor->pid);
	if (preemptor->kind == PREEMPTOR_VM)
		return preemptor->name == row->vm->label
			       ? "its own VM's threads"
			       : names_format(pipeline->names, "the VM %s", preemptor->name);
	return preemptor->kind == PREEMPTOR_IDLE ? "an idle CPU's wake-up" : "tasks that are not known";
}

static void append_preemptors(GString *text, const struct vcpu_row *row, const struct pipeline *pipeline)
{
	g_string_append(text, " waited");
	for (size_t i = 0; i < MIN(row->preemptors->len, MOST_PREEMPTORS); i++) {
		const struct named_preemptor *preemptor =
			&g_array_index(row->preemptors, struct named_preemptor, i);
		if (!i || vcpu_row_percent(row, preemptor->ns) >= LEAST_PERCENT / 2)
			g_string_append_printf(text, "%s %.1f%% %sbehind %s", i ? "," : "",
					       vcpu_row_percent(row, preemptor->ns), i ? "" : "of its time ",
					       vcpu_row_name_preemptor(row, preemptor, pipeline));
	}
	if (!row->knows_quotas)
		g_string_append(text, ", or for a CPU quota, which this recording cannot tell apart");
}

char *vcpu_row_explain_waiting(const struct vcpu_row *row, const struct pipeline *pipeline)
{
	double throttled = row->throttler ? vcpu_row_percent(row, row->ns[STATE_THROTTLED]) : 0;
	bool waited = vcpu_row_percent(row, row->ns[STATE_WAITING]) >= LEAST_PERCENT;

	if (throttled < LEAST_PERCENT && !waited)
		return NULL;
	GString *text = g_string_new(row->label);
	if (row->vcpu != NO_VCPU)
		g_string_append_printf(text, "'s vCPU %d", row->vcpu);
	if (row->throttler && throttled >= LEAST_PERCENT)
		g_string_append_printf(
			text, " was throttled %.1f%% of its time by the cgroup %s, which has %s in each %s%s",
			throttled, row->throttler->path, text_duration(row->throttler->quota_ns).text,
			text_duration(row->throttler->period_ns).text, waited ? ", and" : "");
	if (waited)
		append_preemptors(text, row, pipeline);
	return g_string_free(g_string_append_c(text, '.'), FALSE);
}
