/* Where a Linux guest keeps its current task and that task's parts. The BPF program compiles this too. */
#pragma once

#include <linux/types.h>

/* The per-CPU ones count from a CPU's offset, the others from the start of their structure. */
struct task_offsets {
	__u64 this_cpu_off, current_task, hardirq_stack_ptr, hardirq_stack_inuse;
	__u32 task_pid, task_tgid, task_comm, task_mm, task_stack;
	__u32 mm_pgd, mm_ctx_id, mm_tlb_gen, mm_exec_vm, mm_start_stack;
};
