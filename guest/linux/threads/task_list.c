#include "guest/linux/threads/task_list.h"

#include "guest/linux/threads/thread_layout.h"
#include "host/base/cursor.h"

enum {
	TASK_INTERRUPTIBLE = 0x1,
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_STOPPED = 0x4,
	TASK_TRACED = 0x8,
	EXIT_DEAD = 0x10,
	EXIT_ZOMBIE = 0x20,
	TASK_PARKED = 0x40,
	TASK_DEAD = 0x80,
	TASK_NOLOAD = 0x400,
	TASK_RTLOCK_WAIT = 0x1000,
	TASK_FROZEN = 0x8000,
	PF_KTHREAD = 0x200000,
	PID_MAX_LIMIT = 1 << 22,
	WALKS = 3,
};

static char state_letter(uint32_t state, uint32_t exit_state)
{
	static const struct {
		uint32_t bits;
		char letter;
	} letters[] = { { EXIT_ZOMBIE, 'Z' },
			{ EXIT_DEAD | TASK_DEAD, 'X' },
			{ TASK_PARKED, 'P' },
			{ TASK_TRACED, 't' },
			{ TASK_STOPPED, 'T' },
			{ TASK_NOLOAD, 'I' },
			{ TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT | TASK_FROZEN, 'D' },
			{ TASK_INTERRUPTIBLE, 'S' } };

	for (size_t i = 0; i < G_N_ELEMENTS(letters); i++) {
		if ((state | exit_state) & letters[i].bits)
			return letters[i].letter;
	}
	return 'R';
}

static struct list_links links_at(const struct cursor *bytes, uint32_t offset)
{
	return (struct list_links){ cursor_peek_u64(bytes, offset, 0),
				    cursor_peek_u64(bytes, offset + sizeof(uint64_t), 0) };
}

static struct task_state decode(const struct linux_kernel_info *info, uint64_t gva,
				const struct cursor *bytes)
{
	const struct thread_layout *at = info->threads;
	uint64_t stack = cursor_peek_u64(bytes, info->task.task_stack, 0);
	struct task_state thread = {
		.task = { gva, cursor_peek_u64(bytes, info->task.task_thread_pointer, 0),
			  cursor_peek_u64(bytes, info->task.task_mm, 0),
			  .cgroups = cursor_peek_u64(bytes, info->task.task_cgroups, 0),
			  .stack_top = stack ? stack + info->stack_size - info->stack_padding : 0,
			  .pid = cursor_peek_u32(bytes, info->task.task_tgid, 0),
			  .tid = cursor_peek_u32(bytes, info->task.task_pid, 0) },
		.start_time = cursor_peek_u64(bytes, at->start_time, 0),
		.switches = cursor_peek_u64(bytes, at->nvcsw, 0) + cursor_peek_u64(bytes, at->nivcsw, 0),
		.saved_sp = cursor_peek_u64(bytes, info->process.saved_sp, 0),
		.exec_start = cursor_peek_u64(bytes, at->exec_start, 0),
		.signal_gva = cursor_peek_u64(bytes, at->signal, 0),
		.parent_gva = cursor_peek_u64(bytes, at->real_parent, 0),
		.in_processes = links_at(bytes, at->tasks),
		.in_threads = links_at(bytes, at->thread_node),
		.cpu = cursor_peek_u32(bytes, at->cpu, 0),
		.state = state_letter(cursor_peek_u32(bytes, at->state, 0),
				      cursor_peek_u32(bytes, at->exit_state, 0)),
		.is_on_cpu = bytes->data[at->on_cpu],
		.in_iowait = bytes->data[at->in_iowait / 8] >> at->in_iowait % 8 & 1,
		.is_kernel_thread = cursor_peek_u32(bytes, at->flags, 0) & PF_KTHREAD,
	};

	memcpy(thread.task.comm, bytes->data + info->task.task_comm, sizeof(thread.task.comm));
	bool is_task = thread.task.pid - 1 < PID_MAX_LIMIT && thread.task.tid - 1 < PID_MAX_LIMIT &&
		       thread.signal_gva >= info->direct_start;
	return is_task ? thread : (struct task_state){ 0 };
}

void task_states_read(struct linux_reader *reader, const uint64_t *gvas, size_t count, struct task_state *ret)
{
	const struct linux_kernel_info *info = reader->info;
	size_t size = info->threads->task_size;
	g_autofree uint64_t *gpas = g_new(uint64_t, count + 1);
	g_autofree uint8_t *bytes = g_malloc(size * count + 1);

	for (size_t i = 0; i < count; i++)
		gpas[i] = gvas[i] - info->direct_start;
	guest_ram_read_many(reader->ram, gpas, count, size, bytes);
	for (size_t i = 0; i < count; i++) {
		struct cursor one = cursor_make(bytes + i * size, size, false);
		ret[i] = decode(info, gvas[i], &one);
	}
}

struct task_state task_state_read(struct linux_reader *reader, uint64_t gva)
{
	struct task_state thread;

	task_states_read(reader, &gva, 1, &thread);
	return thread;
}

bool task_state_read_with_pages(struct linux_reader *reader, uint64_t gva, const struct page_hints *hints,
				struct task_state *ret)
{
	const struct linux_kernel_info *info = reader->info;
	size_t size = info->threads->task_size;
	g_autofree uint8_t *bytes = g_malloc(2 * size);
	struct cursor before = cursor_make(bytes, size, false),
		      after = cursor_make(bytes + size, size, false);

	guest_ram_keep_hinted(reader->ram, hints,
			      &(struct witness){ gva - info->direct_start, size, bytes, bytes + size });
	struct task_state later = decode(info, gva, &after);
	*ret = decode(info, gva, &before);
	return task_state_has_stayed(ret, &later);
}

/* A thread's count of switches grows before it gives up its CPU. */
bool task_state_has_stayed(const struct task_state *before, const struct task_state *after)
{
	return after->task.gva && !before->is_on_cpu && !after->is_on_cpu &&
	       before->start_time == after->start_time && before->switches == after->switches &&
	       before->saved_sp == after->saved_sp;
}

/* The list of processes, or that of one process's threads. */
struct task_walk {
	uint64_t signal_gva, head_gva;
	uint32_t offset;
};

static struct task_walk walk_of(const struct thread_layout *at, uint64_t signal_gva)
{
	return signal_gva ? (struct task_walk){ signal_gva, signal_gva + at->thread_head, at->thread_node }
			  : (struct task_walk){ 0, at->init_task_gva + at->tasks, at->tasks };
}

static bool is_on_list(const struct task_walk *walk, const struct task_state *thread)
{
	return thread->task.gva && (!walk->signal_gva || thread->signal_gva == walk->signal_gva);
}

static struct list_links links_in(const struct task_walk *walk, const struct task_state *thread)
{
	return walk->signal_gva ? thread->in_threads : thread->in_processes;
}

/* A task that has left its list keeps its link to the next one, until it is freed. */
static bool walk_once(struct linux_reader *reader, const struct task_walk *walk, GArray *found)
{
	g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);

	for (uint64_t entry = linux_reader_word(reader, walk->head_gva); entry != walk->head_gva;) {
		struct task_state thread = task_state_read(reader, entry - walk->offset);
		if (!is_on_list(walk, &thread) || found->len >= MOST_GUEST_THREADS ||
		    !g_hash_table_add(met, GSIZE_TO_POINTER(entry)))
			return false;
		g_array_append_val(found, thread);
		entry = links_in(walk, &thread).next;
	}
	return true;
}

static bool walk_list(struct linux_reader *reader, uint64_t signal_gva, GArray *found)
{
	struct task_walk walk = walk_of(reader->info->threads, signal_gva);
	guint start = found->len;

	for (int i = 0; i < WALKS && found->len < MOST_GUEST_THREADS; i++) {
		if (walk_once(reader, &walk, g_array_set_size(found, start)))
			return true;
	}
	return false;
}

/* A process whose list falls apart has mostly ended. */
static bool add_threads(struct linux_reader *reader, const GArray *leaders, GArray *threads)
{
	bool is_whole = true;

	for (size_t i = 0; i < leaders->len && threads->len < MOST_GUEST_THREADS; i++) {
		const struct task_state *leader = &g_array_index(leaders, struct task_state, i);
		uint64_t head_gva = walk_of(reader->info->threads, leader->signal_gva).head_gva;
		if (leader->in_threads.next == head_gva && leader->in_threads.prev == head_gva) {
			g_array_append_vals(threads, leader, 1);
		} else if (!walk_list(reader, leader->signal_gva, threads)) {
			struct task_state now = task_state_read(reader, leader->task.gva);
			is_whole &= now.start_time != leader->start_time || now.state == 'X';
		}
	}
	return is_whole && threads->len < MOST_GUEST_THREADS;
}

bool task_list_read(struct linux_reader *reader, GArray *threads)
{
	g_autoptr(GArray) leaders = g_array_new(FALSE, FALSE, sizeof(struct task_state));
	bool is_whole = walk_list(reader, 0, leaders);

	return add_threads(reader, leaders, threads) && is_whole;
}

/* The kernel adds to the end of both lists. */
bool task_list_read_new(struct linux_reader *reader, uint64_t signal_gva, struct known_tasks known,
			GArray *threads)
{
	g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct task_state));
	struct task_walk walk = walk_of(reader->info->threads, signal_gva);
	uint64_t later = 0, entry = linux_reader_word(reader, walk.head_gva + sizeof(uint64_t));

	while (entry != walk.head_gva) {
		struct task_state thread = task_state_read(reader, entry - walk.offset);
		if (!is_on_list(&walk, &thread) || found->len == MOST_GUEST_THREADS ||
		    (later && links_in(&walk, &thread).next != later))
			return false;
		if (known.has(known.context, &thread))
			break;
		g_array_append_val(found, thread);
		later = entry;
		entry = links_in(&walk, &thread).prev;
	}
	if (signal_gva)
		g_array_append_vals(threads, found->data, found->len);
	else
		add_threads(reader, found, threads);
	return true;
}

GArray *task_clocks_read(struct linux_reader *reader)
{
	const struct linux_kernel_info *info = reader->info;
	GArray *clocks = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t latest = 0;

	for (size_t i = 0; i < info->cpus->len; i++) {
		uint64_t rq = g_array_index(info->cpus, struct cpu_area, i).offset + info->threads->runqueues;
		uint64_t clock = linux_reader_word(reader, rq + info->threads->rq_clock);
		g_array_append_vals(
			clocks,
			&(uint64_t){ linux_reader_word(reader, rq + info->threads->rq_clock_task) - clock },
			1);
		latest = MAX(latest, clock);
	}
	for (size_t i = 0; i < clocks->len; i++)
		g_array_index(clocks, uint64_t, i) += latest;
	return clocks;
}

uint64_t task_state_waited_ns(const GArray *clocks, const struct task_state *thread)
{
	uint64_t now = thread->cpu < clocks->len ? g_array_index(clocks, uint64_t, thread->cpu) : 0;

	return thread->exec_start && !thread->is_on_cpu ? now - MIN(now, thread->exec_start) : 0;
}
