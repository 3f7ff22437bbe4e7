#include "guest/linux/threads/wait_kinds.h"

#include "guest/linux/linux_arch.h"
#include "guest/linux/threads/thread_layout.h"

#include <linux/futex.h>

/* A mark is an enum wait_kind, or one of these. */
enum {
	MARK_SCHEDULER = WAIT_KINDS,
	MARK_FUTEX,
	MARK_REMOTE_FILES,
	MARKS,

	CONTENDED_MUTEX = 2, /* The word of a mutex with waiters in glibc, Go and Rust. */
	LARGEST_TID = 1 << 22,
};

/* A name that ends with '*' is a prefix. */
static const char *const marked_functions[MARKS] = {
	[WAITS_FOR_DISK] =
		"io_schedule io_schedule_timeout blk_io_schedule submit_bio_wait wait_for_completion_io "
		"wait_for_completion_io_timeout balance_dirty_pages wb_wait_for_completion "
		"jbd2_log_wait_commit "
		"wait_transaction_locked xfs_buf_iowait xfs_log_force xfs_log_force_seq xlog_wait_on_iclog "
		"xlog_grant_head_wait wait_current_trans wait_for_commit wait_log_commit "
		"btrfs_start_ordered_extent*",
	[WAITS_FOR_LOCK] =
		"__mutex_lock __mutex_lock_slowpath __ww_mutex_lock rwsem_down_read_slowpath "
		"rwsem_down_write_slowpath percpu_rwsem_wait __down __down_common rt_mutex_slowlock* "
		"__rt_mutex_slowlock* rtlock_slowlock* rwbase_write_lock __rwbase_read_lock futex_lock_pi "
		"locks_lock_inode_wait do_lock_file_wait fcntl_setlk do_semtimedop __do_semtimedop "
		"__lock_sock",
	[WAITS_FOR_NETWORK] =
		"sk_wait_data sk_stream_wait_memory sock_recvmsg sock_sendmsg __sock_sendmsg sock_read_iter "
		"sock_write_iter __sys_recvfrom __sys_sendto ____sys_recvmsg ____sys_sendmsg __sys_connect "
		"rpc_wait_bit_killable p9_client_rpc",
	[WAITS_FOR_TIMER] = "do_nanosleep hrtimer_nanosleep alarm_timer_nsleep msleep msleep_interruptible "
			    "usleep_range* timerfd_read*",
	[WAITS_FOR_PIPE] = "pipe_read pipe_write anon_pipe_read anon_pipe_write pipe_wait_readable "
			   "pipe_wait_writable fifo_open",
	[WAITS_FOR_PAGING] = "kvm_async_pf_task_wait_schedule",
	[WAITS_FOR_EVENT] =
		"ep_poll do_epoll_wait do_sys_poll do_select core_sys_select inet_csk_accept unix_accept "
		"do_accept "
		"do_wait kernel_wait4 do_sigtimedwait __do_sys_rt_sigtimedwait sigsuspend "
		"__do_sys_pause n_tty_read eventfd_read inotify_read signalfd_read* devkmsg_read "
		"do_syslog read_events io_cqring_wait __do_sys_io_uring_enter io_wq_worker io_sq_thread "
		"futex_wait_multiple",
	[MARK_SCHEDULER] = "__schedule schedule schedule_timeout schedule_hrtimeout_range* "
			   "schedule_preempt_disabled preempt_schedule*",
	[MARK_FUTEX] = "futex_wait __futex_wait futex_wait_queue futex_wait_queue_me",
	[MARK_REMOTE_FILES] = "nfs_* nfs4_* cifs_* ceph_* v9fs_*",
};

/* It holds up to the next one. */
struct wait_mark {
	uint64_t gva, mark;
};

struct patterns {
	GHashTable *names; /* To their marks, like the next. */
	GHashTable *prefixes;
	uint64_t prefix_lengths; /* A bit for each. */
};

static void add_patterns(struct patterns *patterns, unsigned mark)
{
	g_auto(GStrv) words = g_strsplit(marked_functions[mark] ? marked_functions[mark] : "", " ", -1);

	for (char **word = words; *word; word++) {
		size_t length = strcspn(*word, "*");
		patterns->prefix_lengths |= (*word)[length] ? UINT64_C(1) << length : 0;
		g_hash_table_insert((*word)[length] ? patterns->prefixes : patterns->names,
				    g_strndup(*word, length), GUINT_TO_POINTER(mark));
	}
}

/* The compiler adds endings such as ".isra.0" to its copies of a function. */
static unsigned mark_of(const struct patterns *patterns, const char *symbol)
{
	char name[64];

	g_strlcpy(name, symbol, sizeof(name));
	size_t length = strcspn(name, ".");
	name[length] = '\0';
	void *mark = g_hash_table_lookup(patterns->names, name);
	for (; length && !mark; name[--length] = '\0') {
		if (patterns->prefix_lengths >> length & 1)
			mark = g_hash_table_lookup(patterns->prefixes, name);
	}
	return GPOINTER_TO_UINT(mark);
}

/* Among a function's aliases, one with a mark comes last. */
static int compare_marks(const void *left, const void *right)
{
	const struct wait_mark *a = left, *b = right;

	return a->gva != b->gva ? (a->gva > b->gva ? 1 : -1) : (int)a->mark - (int)b->mark;
}

/* Only where the mark changes. The kernel's functions and the modules' do not mingle. */
static void add_marks(const struct kallsyms_list *kallsyms, GArray *marks, const void *patterns)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct wait_mark));

	for (size_t i = 0; i < kallsyms->entries->len; i++) {
		const struct kallsyms_entry *entry = kallsyms_list_at(kallsyms, i);
		if (kallsyms_entry_is_code(entry) && !kallsyms_entry_is_label(entry))
			g_array_append_vals(
				all, &(struct wait_mark){ entry->address, mark_of(patterns, entry->name) },
				1);
	}
	g_array_sort(all, compare_marks);
	for (size_t i = 0, last = MARKS; i < all->len; i++) {
		const struct wait_mark *next = &g_array_index(all, struct wait_mark, i);
		g_array_append_vals(marks, next, next->mark != last);
		last = next->mark;
	}
}

GArray *wait_marks_create(struct linux_image *image)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) prefixes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GArray *marks = g_array_new(FALSE, FALSE, sizeof(struct wait_mark));
	struct patterns patterns = { names, prefixes };

	for (unsigned mark = 0; mark < MARKS; mark++)
		add_patterns(&patterns, mark);
	linux_image_digest(image, "wait marks", add_marks, &patterns, marks);
	g_array_sort(marks, compare_marks);
	return marks;
}

static unsigned mark_at(const GArray *marks, const struct kernel_frame *frame)
{
	uint64_t gva = frame->pc - !frame->exact;
	guint low = 0;

	for (guint high = marks->len; low < high;) {
		guint middle = (low + high) / 2;
		if (g_array_index(marks, struct wait_mark, middle).gva <= gva)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? (unsigned)g_array_index(marks, struct wait_mark, low - 1).mark : 0;
}

/*
 * The kernel cannot tell a mutex from a condition variable, but the value that a thread expects does. musl's
 * mutexes have the top bit set beside a thread's id, or a small number.
 */
static enum wait_kind futex_kind(const struct linux_kernel_info *info, const struct kernel_stack *stack)
{
	uint64_t value;

	if (stack->end != STACK_FROM_USER ||
	    !registers_get(&stack->user, info->arch->linux_arch->third_argument, &value))
		return WAITS_FOR_OTHER;
	return (uint32_t)value == CONTENDED_MUTEX || ((uint32_t)value ^ FUTEX_WAITERS) - 1 < LARGEST_TID
		       ? WAITS_FOR_LOCK
		       : WAITS_FOR_EVENT;
}

enum wait_kind wait_kind_find(const struct linux_kernel_info *info, const struct task_state *thread,
			      const struct kernel_stack *stack)
{
	unsigned first = 0;

	if (thread->is_on_cpu || thread->state == 'Z' || thread->state == 'X')
		return WAITS_FOR_NOTHING;
	if (thread->state == 'R')
		return WAITS_FOR_VCPU;
	if (thread->is_kernel_thread && thread->state != 'D')
		return WAITS_IDLY;
	for (size_t i = 0; i < stack->count; i++) {
		unsigned mark = mark_at(info->threads->marks, &stack->frames[i]);
		if (mark == MARK_REMOTE_FILES && (!first || first == WAITS_FOR_DISK))
			return WAITS_FOR_NETWORK;
		if (!first && mark != MARK_SCHEDULER)
			first = mark;
	}
	if (first == MARK_FUTEX)
		return futex_kind(info, stack);
	if (first)
		return (enum wait_kind)first;
	return thread->in_iowait && thread->state == 'D' ? WAITS_FOR_DISK : WAITS_FOR_OTHER;
}

size_t wait_scheduler_frames(const struct linux_kernel_info *info, const struct kernel_stack *stack)
{
	size_t count = 0;

	while (count + 1 < stack->count &&
	       mark_at(info->threads->marks, &stack->frames[count]) == MARK_SCHEDULER)
		count++;
	return count;
}
