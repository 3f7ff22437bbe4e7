#include "host/machine/threads.h"

#include "host/base/text.h"

/* How long after its exit a process can still be sampled, with a wide margin. */
#define LATE_SAMPLE_NS 2000000000ULL

enum {
	MOST_RECENT_THREADS = 4096
};

static void process_destroy(void *pointer)
{
	addr_space_clear(&((struct process *)pointer)->space);
	g_free(pointer);
}

void threads_init(struct threads *threads, GStringChunk *strings)
{
	*threads = (struct threads){
		.strings = strings,
		.all = g_ptr_array_new_with_free_func(g_free),
		.all_processes = g_ptr_array_new_with_free_func(process_destroy),
		.by_tid = g_hash_table_new(NULL, NULL),
		.by_pid = g_hash_table_new(NULL, NULL),
		.recent = g_new0(struct recent_thread, 1),
	};
	intern_init(&threads->by_vcpu, 2, 1);
}

void threads_deinit(struct threads *threads)
{
	g_free(threads->recent);
	g_queue_clear(&threads->exited);
	intern_deinit(&threads->by_vcpu);
	g_hash_table_unref(threads->by_tid);
	g_hash_table_unref(threads->by_pid);
	g_ptr_array_unref(threads->all);
	g_ptr_array_unref(threads->all_processes);
}

static struct process *process_create(struct threads *threads, int32_t pid, struct process *origin)
{
	struct process *process = g_new0(struct process, 1);

	process->pid = pid;
	process->origin = origin;
	process->mount_namespace = origin ? origin->mount_namespace : 0;
	g_ptr_array_add(threads->all_processes, process);
	if (pid != -1)
		g_hash_table_insert(threads->by_pid, GINT_TO_POINTER(pid), process);
	return process;
}

struct process *threads_process(struct threads *threads, int32_t pid)
{
	struct process *process = g_hash_table_lookup(threads->by_pid, GINT_TO_POINTER(pid));
	return process ? process : process_create(threads, pid, NULL);
}

static void mark_exited(struct thread *thread)
{
	if (thread && !thread->exited) {
		thread->exited = true;
		thread->process->live_threads--;
	}
}

/* Also frees the maps of processes that exited more than LATE_SAMPLE_NS ago. */
static void retire(struct threads *threads, struct process *process, uint64_t time_ns)
{
	process->exit_ns = time_ns;
	g_queue_push_tail(&threads->exited, process);
	for (struct process *oldest; (oldest = g_queue_peek_head(&threads->exited));) {
		if (oldest->exit_ns + LATE_SAMPLE_NS > time_ns)
			break;
		if (!oldest->live_threads && !threads->keeps_maps)
			addr_space_clear(&oldest->space);
		g_queue_pop_head(&threads->exited);
	}
}

static struct thread *make_current(struct threads *threads, int32_t key, struct thread *thread)
{
	mark_exited(threads_find(threads, key));
	thread->exited = false;
	thread->process->live_threads++;
	g_hash_table_insert(threads->by_tid, GINT_TO_POINTER(key), thread);
	if (threads->recent_mask < MIN(4 * g_hash_table_size(threads->by_tid), MOST_RECENT_THREADS - 1)) {
		threads->recent_mask = 2 * threads->recent_mask + 1;
		g_free(threads->recent);
		threads->recent = g_new0(struct recent_thread, threads->recent_mask + 1);
	}
	threads_recent(threads, key)->thread = NULL;
	return thread;
}

/* Puts a copy of @model in the place of whichever thread had @key. */
static struct thread *thread_create(struct threads *threads, int32_t key, const struct thread *model)
{
	struct thread *thread = g_memdup2(model, sizeof(*model));

	thread->id = thread->first_id = threads->all->len;
	thread->merged_thread = 0;
	thread->sampled = false;
	if (!thread->named) {
		char placeholder[16];
		g_snprintf(placeholder, sizeof(placeholder), ":%d", thread->tid);
		thread->comm = text_intern(threads->strings, thread->tid ? placeholder : "swapper");
	}
	g_ptr_array_add(threads->all, thread);
	return make_current(threads, key, thread);
}

struct thread *threads_find(const struct threads *threads, int32_t tid)
{
	return g_hash_table_lookup(threads->by_tid, GINT_TO_POINTER(tid));
}

struct thread *threads_find_or_create(struct threads *threads, int32_t key, int32_t pid, int32_t tid)
{
	struct thread *thread = threads_find(threads, key);

	if (thread && thread->process->pid == -1 && pid != -1) {
		thread->process = threads_process(threads, pid);
		thread->process->live_threads += !thread->exited;
	} else if (!thread || (pid != -1 && thread->process->pid != pid)) {
		struct thread model = { .tid = tid,
					.vcpu = NO_VCPU,
					.process = threads_process(threads, pid) };
		thread = thread_create(threads, key, &model);
	}
	*threads_recent(threads, key) = (struct recent_thread){ key, thread->process->pid, thread };
	return thread;
}

struct thread *threads_add_nameless(struct threads *threads, struct process *process, const char *comm)
{
	struct thread *thread = g_new(struct thread, 1);

	*thread = (struct thread){ .id = threads->all->len,
				   .tid = process->pid,
				   .vcpu = NO_VCPU,
				   .named = true,
				   .comm = text_intern(threads->strings, comm),
				   .process = process };
	g_ptr_array_add(threads->all, thread);
	return thread;
}

struct thread *threads_rename(struct threads *threads, const struct comm_record *comm, bool exec,
			      uint64_t time_ns)
{
	struct thread *thread = threads_get(threads, comm->pid, comm->tid, NO_CPU);
	struct thread model = *thread;

	model.comm = text_intern(threads->strings, comm->comm);
	model.named = true;
	if (exec) {
		mark_exited(thread);
		retire(threads, thread->process, time_ns);
		model.process = process_create(threads, comm->pid, thread->process);
		model.process->is_in_exec = true;
		model.process->served = thread->process->served;
		model.vcpu = NO_VCPU;
		model.vm_number = 0;
		model.has_run = false;
	}
	if (comm->pid == comm->tid)
		model.process->comm = model.comm;
	if (exec || (thread->sampled && thread->named && thread->comm != model.comm))
		return thread_create(threads, comm->tid, &model);
	*thread = model;
	return thread;
}

static uint64_t *id_for_vcpu(struct threads *threads, uint32_t first_id, uint32_t vm_number, int32_t vcpu_id)
{
	uint64_t key[] = { first_id, intern_pair(vm_number, (uint32_t)vcpu_id) };

	return intern_value(&threads->by_vcpu, intern_add(&threads->by_vcpu, key));
}

struct thread *threads_switch_vcpu(struct threads *threads, struct thread *thread, uint32_t vm_number,
				   int32_t vcpu_id)
{
	*id_for_vcpu(threads, thread->first_id, thread->vm_number, thread->vcpu_id) = thread->id + 1ULL;
	uint64_t known = *id_for_vcpu(threads, thread->first_id, vm_number, vcpu_id);
	if (known)
		return make_current(threads, thread->tid, threads->all->pdata[known - 1]);
	struct thread *other = thread_create(threads, thread->tid, thread);
	other->first_id = thread->first_id;
	return other;
}

void threads_fork(struct threads *threads, const struct task_record *task, bool running)
{
	if (running) {
		threads_get(threads, task->pid, task->tid, NO_CPU);
		return;
	}
	const struct thread *parent = threads_get(threads, task->parent_pid, task->parent_tid, NO_CPU);
	struct thread child = {
		.tid = task->tid, .vcpu = NO_VCPU, .named = parent->named, .comm = parent->comm
	};

	if (task->pid == task->tid && task->pid != task->parent_pid) {
		child.process = process_create(threads, task->pid, parent->process);
		child.process->comm = parent->named ? parent->comm : NULL;
		child.process->space = addr_space_copy(&parent->process->space);
	} else {
		child.process = threads_process(threads, task->pid);
	}
	thread_create(threads, task->tid, &child);
}

void threads_exit(struct threads *threads, const struct task_record *task, uint64_t time_ns)
{
	struct thread *thread = threads_find(threads, task->tid);

	mark_exited(thread);
	if (thread && !thread->process->live_threads)
		retire(threads, thread->process, time_ns);
}
