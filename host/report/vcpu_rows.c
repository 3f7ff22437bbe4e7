#include "host/report/vcpu_rows.h"

#include "host/base/text.h"

#define LEAST_PERCENT 1.0

enum {
	MOST_RIVALS = 3
};

static void row_clear(void *pointer)
{
	g_array_unref(((struct vcpu_row *)pointer)->rivals);
}

static struct named_rival name_rival(const struct rival *rival)
{
	const struct thread *thread = rival->thread;
	const struct machine *vm = thread ? thread_vm(thread) : NULL;

	if (!thread || !thread->tid)
		return (struct named_rival){ thread ? RIVAL_IDLE : RIVAL_UNKNOWN, .ns = rival->ns };
	return vm ? (struct named_rival){ RIVAL_VM, vm->label, vm->pid, rival->ns }
		  : (struct named_rival){ RIVAL_TASK, thread->comm, thread->process->pid, rival->ns };
}

static void add_rivals(struct intern *places, uint32_t row, GArray *named, const GArray *rivals)
{
	for (size_t i = 0; i < rivals->len; i++) {
		struct named_rival rival = name_rival(&g_array_index(rivals, struct rival, i));
		uint64_t key[] = { (uintptr_t)rival.name,
				   intern_pair(row << 2 | rival.kind, (uint32_t)rival.pid) };
		uint64_t *place = intern_value(places, intern_add(places, key));
		if (*place)
			g_array_index(named, struct named_rival, *place - 1).ns += rival.ns;
		else
			*place = g_array_append_val(named, rival)->len;
	}
}

static int compare_rivals(const void *left, const void *right)
{
	const struct named_rival *a = left, *b = right;
	return (a->ns < b->ns) - (a->ns > b->ns);
}

static int compare_rows(const void *left, const void *right)
{
	const struct vcpu_row *a = left, *b = right;
	return a->vm->label != b->vm->label ? strverscmp(a->vm->label, b->vm->label)
					    : (a->vcpu > b->vcpu) - (a->vcpu < b->vcpu);
}

GArray *vcpu_rows_create(const struct pipeline *pipeline, const struct filter *filter, bool by_vm)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct vcpu_row));
	SCOPED(intern_deinit) struct intern keys;
	SCOPED(intern_deinit) struct intern places;

	g_array_set_clear_func(rows, row_clear);
	intern_init(&keys, 2, 0);
	intern_init(&places, 2, 1);
	for (size_t i = 0; i < pipeline->exits->vcpus->len; i++) {
		const struct vcpu_time *time = &((const struct vcpu *)pipeline->exits->vcpus->pdata[i])->time;
		const struct thread *thread = time->thread;
		struct vcpu_row added = { thread_vm(thread), by_vm ? NO_VCPU : thread->vcpu,
					  .knows_quotas = true };
		if (!added.vm || !vcpu_time_total(time) || !filter_accepts_thread(filter, pipeline, thread))
			continue;
		uint32_t nameless = !by_vm && thread->vcpu == NO_VCPU ? (uint32_t)thread->tid : 0;
		uint32_t id = intern_add(&keys, (uint64_t[]){ (uintptr_t)added.vm->label,
							      intern_pair(nameless, (uint32_t)added.vcpu) });
		if (id == rows->len) {
			added.rivals = g_array_new(FALSE, FALSE, sizeof(struct named_rival));
			g_array_append_val(rows, added);
		}
		struct vcpu_row *row = &g_array_index(rows, struct vcpu_row, id);
		const struct quota_thread *quota = quotas_find(&pipeline->exits->quotas, thread->tid);
		row->knows_quotas &= quota || !time->ns[STATE_WAITING];
		if (quota && time->ns[STATE_THROTTLED] && quota->throttler && quota->throttler->path)
			row->throttler = quota->throttler;
		row->threads++;
		row->elapsed_ns += vcpu_time_total(time);
		for (int state = 0; state < STATE_COUNT; state++)
			row->ns[state] += time->ns[state];
		add_rivals(&places, id, row->rivals, time->rivals);
	}
	for (size_t i = 0; i < rows->len; i++)
		g_array_sort(g_array_index(rows, struct vcpu_row, i).rivals, compare_rivals);
	g_array_sort(rows, compare_rows);
	return rows;
}

static const char *named_rival_text(const struct pipeline *pipeline, const struct vcpu_row *row,
				    const struct named_rival *rival)
{
	if (rival->kind == RIVAL_TASK)
		return names_format(pipeline->names, "%s (pid %d)", rival->name, rival->pid);
	if (rival->kind == RIVAL_VM)
		return rival->name == row->vm->label
			       ? "its own VM's threads"
			       : names_format(pipeline->names, "the VM %s", rival->name);
	return rival->kind == RIVAL_IDLE ? "an idle CPU's wake-up" : "tasks that are not known";
}

static void append_rivals(GString *text, const struct vcpu_row *row, const struct pipeline *pipeline)
{
	g_string_append(text, " waited");
	for (size_t i = 0; i < MIN(row->rivals->len, MOST_RIVALS); i++) {
		const struct named_rival *rival = &g_array_index(row->rivals, struct named_rival, i);
		if (!i || vcpu_row_percent(row, rival->ns) >= LEAST_PERCENT / 2)
			g_string_append_printf(text, "%s %.1f%% %sbehind %s", i ? "," : "",
					       vcpu_row_percent(row, rival->ns), i ? "" : "of its time ",
					       named_rival_text(pipeline, row, rival));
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
	GString *text = g_string_new(row->vm->label);
	if (row->vcpu != NO_VCPU)
		g_string_append_printf(text, "'s vCPU %d", row->vcpu);
	if (row->throttler && throttled >= LEAST_PERCENT)
		g_string_append_printf(
			text, " was throttled %.1f%% of its time by the cgroup %s, which has %s in each %s%s",
			throttled, row->throttler->path, text_duration(row->throttler->quota_ns).text,
			text_duration(row->throttler->period_ns).text, waited ? ", and" : "");
	if (waited)
		append_rivals(text, row, pipeline);
	return g_string_free(g_string_append_c(text, '.'), FALSE);
}
