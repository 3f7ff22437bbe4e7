#include "guest/linux/threads/thread_listing.h"

#include "guest/linux/threads/kernel_log.h"
#include "guest/linux/threads/thread_layout.h"
#include "host/base/clock.h"

#define HUNG_NS (120 * SECOND_NS) /* As the kernel's own hung_task_timeout_secs. */

enum {
	LOG_RECORDS = 60,
	READINGS = 3, /* Of a thread that keeps waking. */
	TAINT_DIE = 7,
	TAINT_SOFTLOCKUP = 14,
};

struct jiffies_reading jiffies_read(const struct thread_tools *tools)
{
	uint64_t jiffies = 0;

	guest_ram_read(tools->reader->ram, tools->reader->info->jiffies_gpa, &jiffies, sizeof(jiffies));
	return (struct jiffies_reading){ jiffies, tools->guest->link->now_ns };
}

struct symptoms {
	bool wants_cpu, has_hung_task;
};

static void give_thread(const struct thread_tools *tools, const GArray *clocks, struct task_state listed,
			bool wants_stacks, struct symptoms *symptoms)
{
	struct blocked_thread blocked = { .has_woken = true };
	struct page_hints hints = { 0 };
	struct task_state thread;

	for (int i = 0; i < READINGS && blocked.has_woken; i++) {
		thread = task_state_read(tools->reader, listed.task.gva);
		if (!thread.task.gva || thread.start_time != listed.start_time || thread.state == 'X')
			return;
		page_walker_flush(&tools->reader->kernel_space);
		blocked_thread_read(tools, &thread, wants_stacks ? DEPTH_WHOLE : DEPTH_KERNEL, &hints,
				    &blocked);
	}
	uint64_t parent_pid =
		linux_reader_word(tools->reader, thread.parent_gva + tools->reader->info->task.task_tgid);
	struct wait_result result = { blocked.kind ? task_state_waited_ns(clocks, &thread) : 0,
				      wait_details_pack((struct wait_details){ blocked.kind, thread.state,
									       (int32_t)parent_pid }),
				      blocked.has_woken };
	symptoms->wants_cpu |= thread.state == 'R';
	symptoms->has_hung_task |= thread.state == 'D' && result.period_ns >= HUNG_NS;
	guest_put_result(tools->guest, RESULT_WAIT, &result, sizeof(result), blocked.chain.words,
			 blocked.chain.count * sizeof(uint64_t));
}

static enum guest_health find_health(const struct thread_tools *tools, struct jiffies_reading earlier,
				     struct symptoms symptoms)
{
	const struct thread_layout *layout = tools->reader->info->threads;
	struct jiffies_reading now = jiffies_read(tools);
	uint64_t taints =
		layout->tainted_mask_gva ? linux_reader_word(tools->reader, layout->tainted_mask_gva) : 0;
	int32_t panic_cpu;

	if (linux_reader_read(tools->reader, layout->panic_cpu_gva, &panic_cpu, sizeof(panic_cpu)) &&
	    panic_cpu >= 0)
		return HEALTH_PANICKED;
	if (symptoms.wants_cpu && now.jiffies == earlier.jiffies &&
	    now.time_ns - earlier.time_ns >= STILL_CLOCK_NS)
		return HEALTH_STOPPED;
	if (taints >> TAINT_SOFTLOCKUP & 1)
		return HEALTH_LOCKED_UP;
	return symptoms.has_hung_task	 ? HEALTH_HUNG_TASK
	       : taints >> TAINT_DIE & 1 ? HEALTH_OOPSED
					 : HEALTH_WELL;
}

void thread_listing_give(const struct thread_tools *tools, struct jiffies_reading earlier, bool wants_stacks)
{
	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct task_state));
	g_autoptr(GArray) clocks = task_clocks_read(tools->reader);
	struct symptoms symptoms = { 0 };

	if (!task_list_read(tools->reader, threads))
		warnings_add(&tools->guest->warnings, "its list of threads could not be read to the end, so "
						      "some are missing");
	for (size_t i = 0; i < threads->len; i++)
		give_thread(tools, clocks, g_array_index(threads, struct task_state, i), wants_stacks,
			    &symptoms);
	uint32_t health = find_health(tools, earlier, symptoms);
	g_autoptr(GString) log = kernel_log_read(tools->reader, LOG_RECORDS);
	guest_put_result(tools->guest, RESULT_HEALTH, &health, sizeof(health), log ? log->str : "",
			 log ? log->len + 1 : 1);
}
