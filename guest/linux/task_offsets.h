/* Where a Linux guest keeps its current task and that task's parts. The BPF program compiles this too. */
#pragma once

#include <linux/types.h>

/* The per-CPU ones count from a CPU's offset, the others from the start of their structure. */
struct task_offsets {
	__u64 cpu_self, cpu_task, cpu_irq_stack, cpu_irq_stack_used;
	__u32 task_tid, task_pid, task_comm, task_mm, task_stack;
	__u32 mm_page_table, mm_id, mm_flushes, mm_code_pages, mm_stack_start;
};
