#include "guest/linux/threads/blocked.h"

#include "guest/linux/threads/thread_layout.h"
#include "guest/runtimes/runtimes.h"
#include "guest/unwind/user_stacks.h"

enum {
	MOST_STACK_PAGES = 8,
	READINGS = 3,
};

struct stack_copy {
	uint8_t bytes[MOST_STACK_PAGES * GUEST_PAGE];
	struct stack_memory memory;
};

/* From @start up to @end, or to the first page that is not mapped. */
static void copy_stack(struct page_walker *space, uint64_t start, uint64_t end, struct stack_copy *ret)
{
	uint64_t gpas[MOST_STACK_PAGES] = { 0 }, first = start - start % GUEST_PAGE, reach = first;
	size_t count = 0;

	for (; count < MOST_STACK_PAGES && reach < end; reach += GUEST_PAGE) {
		struct translation page = page_walker_translate(space, reach);
		if (!page.present)
			break;
		gpas[count++] = page.gpa;
	}
	guest_ram_keep_many(space->ram, gpas, count);
	for (size_t i = 0; i < count; i++)
		guest_ram_read(space->ram, gpas[i], ret->bytes + i * GUEST_PAGE, GUEST_PAGE);
	reach = MIN(reach, end);
	ret->memory = (struct stack_memory){ reach > start,
					     { { start, reach - start, ret->bytes + (start - first) } } };
}

static bool has_frames(const struct task_state *thread)
{
	return !thread->is_on_cpu && thread->state != 'Z' && thread->state != 'X' && thread->task.stack_top;
}

static void read_kernel_stack(const struct thread_tools *tools, const struct task_state *thread,
			      struct kernel_stack *ret)
{
	uint64_t top = thread->task.stack_top;
	struct stack_copy copy;

	ret->count = 0;
	ret->end = STACK_CUT;
	if (!has_frames(thread) || top - thread->saved_sp > tools->reader->info->stack_size)
		return;
	copy_stack(&tools->reader->kernel_space, thread->saved_sp, top, &copy);
	kernel_unwinder_unwind_blocked(tools->unwinder, &copy.memory, thread->saved_sp, top, ret);
}

/* Completes @task as the BPF program would. Returns the gva of its page table, or 0. */
static uint64_t read_task(struct linux_reader *reader, uint64_t time_ns, struct capture_task *task)
{
	const struct task_offsets *at = &reader->info->task;

	if (task->cgroups) {
		uint64_t cgroup = linux_reader_word(reader, task->cgroups + at->dfl_cgrp);
		task->cgroup_id = linux_reader_word(
			reader, linux_reader_word(reader, cgroup + at->cgroup_kn) + at->kn_id);
	}
	if (task->mm) {
		task->mm_ctx_id = linux_reader_word(reader, task->mm + at->mm_ctx_id);
		task->mm_changes = at->mm_changes == NO_OFFSET
					   ? changes_by_time(time_ns)
					   : linux_reader_word(reader, task->mm + at->mm_changes);
		task->mm_exec_vm = linux_reader_word(reader, task->mm + at->mm_exec_vm);
		task->mm_start_stack = linux_reader_word(reader, task->mm + at->mm_start_stack);
	}
	return task->mm ? linux_reader_word(reader, task->mm + at->mm_pgd) : 0;
}

/* The main thread's arguments and environment lie above its first frame, and are left alone. */
static void copy_user_stack(const struct linux_reader *reader, const struct capture_task *task,
			    uint64_t table_gva, const struct registers *registers, struct stack_copy *ret)
{
	const struct linux_kernel_info *info = reader->info;
	uint64_t sp = registers->values[info->arch->sp_register];
	g_autofree struct page_walker *space = g_new(struct page_walker, 1);

	page_walker_init(space, reader->ram, info->arch->paging,
			 linux_kernel_info_user_table(info, table_gva));
	copy_stack(space, sp, sp <= task->mm_start_stack ? task->mm_start_stack : UINT64_MAX, ret);
}

/* The first frame that is shown has the address of its call, which is where a sample's own address lies. */
static void add_kernel_frames(const struct linux_kernel_info *info, const struct kernel_stack *stack,
			      struct chain *chain)
{
	for (size_t first = wait_scheduler_frames(info, stack), i = first; i < stack->count; i++) {
		if (i == first || stack->frames[i].exact)
			chain_add(chain, PERF_CONTEXT_GUEST_KERNEL);
		chain_add(chain, stack->frames[i].pc - (i == first && !stack->frames[i].exact));
	}
}

static bool has_woken(const struct thread_tools *tools, const struct task_state *thread)
{
	struct task_state now = task_state_read(tools->reader, thread->task.gva);

	return !task_state_has_stayed(thread, &now);
}

/* A thread that waits all through a recording, other than for a lock, is taken to wait for work. */
static bool only_idles(const struct task_state *thread, enum wait_kind kind)
{
	return kind != WAITS_FOR_LOCK && kind != WAITS_FOR_VCPU && thread->state != 'D';
}

/* A process's maps can be read later, but its interpreter's frames only while the thread stays. */
static GArray *read_runtime_frames(const struct thread_tools *tools, const struct task_state *thread,
				   struct address_space *space, const struct capture *capture)
{
	struct runtimes *runtimes = tools->guest->runtimes;

	if (!runtimes_observe_blocked(runtimes, space, capture))
		return NULL;
	guest_ram_keep_pages(tools->reader->ram, true);
	GArray *frames = runtimes_read_frames(runtimes, space, capture->task.thread_pointer);
	guest_ram_keep_pages(tools->reader->ram, false);
	if (has_woken(tools, thread))
		g_array_append_vals(g_array_set_size(frames, 0),
				    &(struct runtime_frame){ CONTEXT_CUT, BEYOND_THE_STACK }, 1);
	return frames;
}

static void add_user_frames(const struct thread_tools *tools, const struct task_state *thread,
			    const struct capture *capture, struct user_sample sample, struct chain *chain)
{
	g_autoptr(GArray) frames =
		sample.space ? read_runtime_frames(tools, thread, sample.space, capture) : NULL;

	sample.frames = frames ? (const struct runtime_frame *)frames->data : NULL;
	sample.frame_count = frames ? frames->len : 0;
	user_stacks_unwind(tools->guest->user_stacks, &sample, chain);
}

/* All that must be read while the thread stays where it is. */
struct reading {
	struct task_state thread;
	struct capture capture;
	enum wait_kind kind;
	struct kernel_stack stack;
	bool has_user;
	struct stack_copy user;
};

static void read_stacks(const struct thread_tools *tools, const struct task_state *thread,
			enum stack_depth depth, struct reading *ret)
{
	ret->thread = *thread;
	ret->capture = (struct capture){ tools->guest->link->now_ns, .task = thread->task };
	read_kernel_stack(tools, thread, &ret->stack);
	ret->kind = wait_kind_find(tools->reader->info, thread, &ret->stack);
	if (depth == DEPTH_UNLESS_IDLE && ret->kind && only_idles(thread, ret->kind)) {
		ret->kind = WAITS_IDLY;
		ret->capture.task.mm = 0;
	}
	uint64_t table_gva = read_task(tools->reader, ret->capture.time_ns, &ret->capture.task);
	ret->has_user = ret->stack.end == STACK_FROM_USER && depth != DEPTH_KERNEL && table_gva;
	if (ret->has_user)
		copy_user_stack(tools->reader, &ret->capture.task, table_gva, &ret->stack.user, &ret->user);
}

/*
 * Returns false if the thread was not in a wait like @thread's throughout. A reading leaves hints, with which
 * the next is one round trip: too short for most threads to wake in, however busy the recorder is.
 */
static bool try_reading(const struct thread_tools *tools, const struct task_state *thread,
			enum stack_depth depth, struct page_hints *hints, struct reading *ret)
{
	struct guest_ram *ram = tools->reader->ram;
	struct task_state now;
	bool has_stayed = task_state_read_with_pages(tools->reader, thread->task.gva, hints, &now) &&
			  now.start_time == thread->start_time && now.state == thread->state;

	read_stacks(tools, has_stayed ? &now : thread, depth, ret);
	if (has_stayed || ram->went_beyond_hints)
		*hints = guest_ram_hints(ram);
	return has_stayed && (!ram->went_beyond_hints || !has_woken(tools, &now));
}

void blocked_thread_read(const struct thread_tools *tools, const struct task_state *thread,
			 enum stack_depth depth, struct page_hints *hints, struct blocked_thread *ret)
{
	const struct linux_kernel_info *info = tools->reader->info;
	struct address_space *space;
	struct reading read;

	ret->has_woken = !try_reading(tools, thread, depth, hints, &read) && has_frames(thread);
	for (int i = 1; i < READINGS && ret->has_woken; i++)
		ret->has_woken = !try_reading(tools, thread, depth, hints, &read);
	guest_ram_keep_pages(tools->reader->ram, false);
	read.stack.count = ret->has_woken ? 0 : read.stack.count;
	ret->kind = ret->has_woken ? wait_kind_find(info, thread, &read.stack) : read.kind;
	uint32_t task = processes_observe(tools->processes, &read.capture, &space);

	ret->chain.count = 0;
	add_kernel_frames(info, &read.stack, &ret->chain);
	if (!read.stack.count)
		chain_add_cut_leaf(&ret->chain, PERF_CONTEXT_GUEST_KERNEL, info->threads->schedule_gva);
	else if (read.has_user)
		add_user_frames(tools, &read.thread, &read.capture,
				(struct user_sample){ space, read.stack.user, read.user.memory,
						      read.capture.time_ns },
				&ret->chain);
	else if (read.stack.end != STACK_OUTERMOST)
		chain_add(&ret->chain, CONTEXT_CUT);
	chain_add(&ret->chain, CONTEXT_TASK);
	chain_add(&ret->chain, task);
}
