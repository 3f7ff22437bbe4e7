#include "host/output/json_values.h"
#include "host/output/ps/ps.h"
#include "host/perfdata/guest_waits.h"

struct listed_thread {
	struct attributed at;
	int32_t vm_pid;
	struct wait_details details;
	uint64_t waited_ns;
	const struct guest_task *task;
};

GArray *ps_threads_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct listed_thread));
}

struct error *ps_add_threads(void *threads, const struct sample_batch *batch)
{
	const struct record *sample = batch->last;

	if (sample && batch->last_thread->guest_task)
		g_array_append_vals(threads,
				    &(struct listed_thread){ batch->samples[batch->count - 1], sample->pid,
							     wait_details_unpack(sample->sample.address),
							     sample->sample.period,
							     batch->last_thread->guest_task },
				    1);
	return NULL;
}

static int compare_threads(const void *left, const void *right)
{
	const struct guest_task *a = ((const struct listed_thread *)left)->task,
				*b = ((const struct listed_thread *)right)->task;

	return a->pid != b->pid ? (a->pid > b->pid ? 1 : -1) : (a->tid > b->tid) - (a->tid < b->tid);
}

static json_t *describe_stack(struct pipeline *pipeline, struct attributed at, GPtrArray *unnamed)
{
	g_autoptr(GArray) locations = pipeline_whole_stack(pipeline, at);
	json_t *stack = json_array();

	for (size_t i = 0; i < locations->len; i++) {
		uint32_t location = g_array_index(locations, uint32_t, i);
		const struct frame *frame = names_frame(pipeline->names, location);
		if (frame->unresolved_reason && !g_ptr_array_find(unnamed, frame->unresolved_reason, NULL))
			g_ptr_array_add(unnamed, (void *)frame->unresolved_reason);
		json_array_append_new(stack, json_pack("{ss ss? ss?}", "symbol",
						       names_symbol(pipeline->names, location), "dso",
						       frame->is_mark ? NULL : frame->dso, "mode",
						       frame->is_mark ? NULL : mode_name(frame->mode)));
	}
	return stack;
}

static json_t *describe_thread(struct pipeline *pipeline, const struct listed_thread *thread,
			       const struct ps_request *request)
{
	const struct guest_task *task = thread->task;
	bool waits = thread->details.kind;
	char state[] = { g_ascii_isalpha(thread->details.state) ? thread->details.state : '?', '\0' };
	json_t *object = json_pack(
		"{si si si ss ss ss? ss? ss? ss? so? ss?}", "pid", task->pid, "tid", task->tid, "ppid",
		thread->details.parent_pid, "state", state, "comm", task->comm, "exe", task->exe, "cgroup",
		task->cgroup, "container", task->container, "wait",
		waits ? wait_kind_name(thread->details.kind) : NULL, "waited_ns",
		waits ? json_count(thread->waited_ns) : NULL, "function",
		waits ? names_symbol(pipeline->names, pipeline_beyond_locks(pipeline, &thread->at)) : NULL);

	if (request->stacks)
		json_object_set_new(object, "stack",
				    waits ? describe_stack(pipeline, thread->at, request->unnamed)
					  : json_array());
	return object;
}

static json_t *describe_guest(struct pipeline *pipeline, const struct listed_guest *guest,
			      const GArray *threads, const struct ps_request *request)
{
	static const char *const healths[HEALTH_STATES] = { "well",	   "oops",    "hung-task",
							    "soft-lockup", "stopped", "panic" };
	const struct machine *vm = machines_get(pipeline->machines, guest->pid);
	json_t *list = json_array(),
	       *log = guest->is_listed && (request->log || guest->health) ? json_array() : NULL;

	for (size_t i = 0; i < threads->len; i++) {
		const struct listed_thread *thread = &g_array_index(threads, struct listed_thread, i);
		if (thread->vm_pid == guest->pid && filter_accepts(request->filter, pipeline, &thread->at))
			json_array_append_new(list, describe_thread(pipeline, thread, request));
	}
	for (char **line = guest->log; log && *line; line++)
		json_array_append_new(log, json_string(*line));
	return json_pack("{ss si ss? ss? so so?}", "vm", vm->label, "pid", guest->pid, "health",
			 guest->is_listed ? healths[guest->health] : NULL, "problem",
			 guest->is_listed ? NULL
			 : vm->problem	  ? vm->problem
					  : "its threads cannot be listed",
			 "threads", list, "log", log);
}

json_t *ps_describe(struct pipeline *pipeline, GArray *threads, const struct ps_request *request)
{
	json_t *guests = json_array();

	g_array_sort(threads, compare_threads);
	for (size_t i = 0; i < request->guests->len; i++)
		json_array_append_new(guests,
				      describe_guest(pipeline,
						     &g_array_index(request->guests, struct listed_guest, i),
						     threads, request));
	return guests;
}
