/* Where a running Linux kernel keeps its threads, its run queues and its log. */
#pragma once

#include "guest/linux/survey.h"

struct thread_layout {
	uint64_t init_task_gva, runqueues, schedule_gva;
	uint64_t total_forks_gva, panic_cpu_gva, tainted_mask_gva, prb_gva; /* Each may be 0. */
	uint32_t task_size; /* As much of a struct task_struct as is used. */
	/* Members' offsets in bytes. The optional ones may be NO_OFFSET. */
	uint32_t state, exit_state, flags, on_cpu, cpu, nvcsw, nivcsw, exec_start, start_time;
	uint32_t tasks, thread_node, signal, real_parent, thread_head;
	uint32_t in_iowait; /* In bits. */
	uint32_t rq_clock, rq_clock_task;
	struct log_offsets {
		uint32_t count_bits, descs, infos, head_id, size_bits, data; /* struct printk_ringbuffer */
		uint32_t state_var, begin, next, ts_nsec, text_len;
		uint32_t sizeof_desc, sizeof_info; /* 0 before Linux 5.10. */
	} log;
	GArray *marks; /* See wait_kinds.h. */
};

struct linux_kernel_info;

/* @info has its tasks. */
struct error *thread_layout_create(const struct kernel_survey *survey, const struct linux_kernel_info *info,
				   struct thread_layout **ret);
void thread_layout_destroy(struct thread_layout *layout);
DEFINE_RELEASE(thread_layout)
