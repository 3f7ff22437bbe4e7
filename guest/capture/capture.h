/* What the BPF program and the recorder tell each other. Both compile this file. */
#pragma once

#include "guest/capture/python_capture.h"

enum {
	CAPTURE_PAGE = 4096,
	CAPTURE_SEGMENT_SIZE = 16384, /* A whole kernel stack, and as much of a program's. */
	CAPTURE_SEGMENTS = 8,
	CAPTURE_PYTHON_FRAMES = 256,
	CAPTURE_PYTHON_SIZE = CAPTURE_PYTHON_FRAMES * 32,
	CAPTURE_BYTES = 5 * CAPTURE_SEGMENT_SIZE + CAPTURE_PYTHON_SIZE,
	CAPTURE_SLOTS = 4,
	CAPTURE_REGISTERS = 32,
	CAPTURE_CODE_SIZE = 16,
	CAPTURE_UCALL_SIZE = 1536,
	MOST_LISTED_SLOTS = 1000,
	MARKED_FRAMES = 128, /* There are fewer. */

	EXIT_STACKS_A_SECOND = 2000, /* For each vCPU. Past it they are held in the kernel. */
	GLIMPSES_A_SECOND = 20, /* Of where a guest with no operating system runs, for a verdict. */
	HELD_CAPTURES = 16, /* In each vCPU's ring of recent exits. */
	HELD_SEGMENT_SIZE = 2048,
	HELD_BYTES = 5 * HELD_SEGMENT_SIZE,
};

#define HOST_SETTINGS ((__u32)-1) /* The pid under which a struct guest_settings has the host's pythons. */

enum sampler_mode {
	SAMPLER_FULL,
	SAMPLER_NO_SP, /* As on a host whose KVM does not show the guest's SP and IP. */
	SAMPLER_COMPARE, /* A capture without the SP, and then a full one. */
};

struct kvm_features {
	__u32 shows_sp; /* KVM always has a guest's SP and IP while it is interrupted. */
	__u32 has_nested_paging;
	__u64 address_mask; /* The bits of the host's return addresses that no signature takes. */
};

/* Constant once the program is loaded. */
struct sampler_settings {
	__u32 mode;
	__u32 only_known; /* Read nothing of the VMs that have no struct guest_settings. */
	__u32 only_traced; /* Capture no exit of a thread that has no perf event of its own. */
	__u32 only_marks; /* Capture nothing, but list each struct marked_sample. */
	__u32 only_slots; /* Load only the program that lists memory slots. */
	__u32 at_exits;
	__u32 at_notable_exits; /* Without @at_exits: only those that a verdict needs. */
	__u32 at_runs; /* At each KVM_RUN and its return. */
	__u64 counted_ns; /* Unless it is 0, exits of at most this time are counted: see exit_counter.h. */
	__u64 perf_ring_size; /* On each CPU. */
	__u64 page_bits; /* The host's. bpf_sampler.c sets it. */
};

/* One of KVM's memory slots. */
struct memory_slot {
	__u64 gpa, hva, size;
	__u32 pid; /* The hypervisor's. */
	__u32 flags; /* As given to KVM_SET_USER_MEMORY_REGION. */
};

/* The registers that lead to a kernel's page table, as KVM last saved them of a VM's first vCPU. Or zeros. */
struct vcpu_paging {
	__u64 table, control;
};

/* The shape of a guest's page tables. With no levels, each address is its own. */
struct paging_shape {
	__u8 levels, page_bits;
	__u8 address_bits; /* 0 if the top table is as large as the others. */
	__u8 has_wide_frames; /* Its entries have the format for 52-bit physical addresses. */
};

/* What perf does not say of a sample that it calls a guest's. The words of the host's call chain may follow.
 */
struct marked_sample {
	__u64 time_ns;
	__u64 host_ip; /* 0 unless it is really the host's. */
	__u32 tid;
	__u16 cpu, is_nested;
};

/* The per-CPU ones count from a struct cpu_area's offset, the others from the start of their structure. */
struct task_offsets {
	__u64 this_cpu_off, current_task, hardirq_stack_ptr, hardirq_stack_inuse, irq_count;
	__u32 task_pid, task_tgid, task_comm, task_mm, task_stack, task_cgroups, task_thread_pointer;
	__u32 dfl_cgrp, cgroup_kn, kn_id;
	__u32 mm_pgd, mm_ctx_id, mm_changes, mm_exec_vm, mm_start_stack;
	__u32 task_cpu;
	__u32 sizeof_saved_regs, saved_regs_record; /* Of struct pt_regs, where it has a frame record. */
};

/*
 * How to find the current task of a guest's kernel, by the hypervisor's pid. Nothing here need be trusted:
 * every value leads to a guest-physical address, which is looked up in that VM's own memory slots.
 */
struct guest_settings {
	__u64 generation; /* Tells the guest's boots apart. */
	__u64 top_table_gpa, jiffies_gpa;
	__u64 direct_start, direct_end; /* Where the kernel maps all of its RAM. */
	struct paging_shape paging;
	__u32 stack_size, stack_padding;
	__u32 has_tasks; /* If not, the kernel's stack is found by the registers. */
	struct task_offsets offsets;
	struct python_process pythons[MOST_PYTHONS];
};

/* Leads to the address of a vCPU's per-CPU area. The id is a struct cpu_area's. */
struct vcpu_key {
	__u32 pid, vcpu_id;
};

enum capture_flag {
	CAPTURE_HAS_SP = 1,
	CAPTURE_HAS_TASK = 2,
	CAPTURE_NESTED = 4,
	CAPTURE_HAS_CODE = 8,
	CAPTURE_FOR_COMPARISON = 16,
	CAPTURE_AT_EXIT = 32,
	CAPTURE_BRIEF = 64,
	CAPTURE_IS_LINUX = 128, /* The VM has a struct guest_settings. */
	CAPTURE_ENCRYPTED = 256,
	CAPTURE_NOT_LONG_MODE = 512,
	CAPTURE_OVER_RATE = 1024, /* It was held for the vCPU's rate of exits, and not for a full ring. */
	CAPTURE_HAS_IP = 2048,
	CAPTURE_NOTABLE = 1 << 12, /* At an exit that is owed no stack of its own. */
	/* Kinds of exit, of a guest that is not known as Linux. */
	CAPTURE_UCALL = 1 << 13,
	CAPTURE_HALT = 1 << 14,
	CAPTURE_TRIPLE_FAULT = 1 << 15,
	CAPTURE_FAILURE_EXIT = 1 << 16, /* It has asked its hypervisor to end with a status of failure. */
	/* Nothing of the guest's memory is in it. It tells which vCPU a thread runs, and may tell an MSR. */
	CAPTURE_AT_RUN = 1 << 17,
	CAPTURE_MSR_READ = 1 << 18,
	CAPTURE_MSR_WRITE = 1 << 19,
	CAPTURE_AT_END = 1 << 20, /* Of a hypervisor. It has no vCPU, but a status as wait() gives it. */
	CAPTURE_HAS_PYTHON = 1 << 21, /* Its process is among the guest's pythons. */
	CAPTURE_OF_HOST = 1 << 22, /* Of one of the host's own Python processes, and of no guest. */
	CAPTURE_EXCEPTION_LOOP = 1 << 23, /* It runs at a vector that has no code, and so takes it again. */
};

struct capture_task {
	__u64 gva, thread_pointer;
	__u64 mm, mm_ctx_id, mm_exec_vm, mm_start_stack;
	__u64 mm_changes; /* It changes when a map is replaced. */
	__u64 cgroups, cgroup_id; /* Its struct css_set, or 0; and the id of that one's unified cgroup. */
	__u64 stack_top, irq_stack_top; /* The second is 0 unless it is in use. */
	__u32 pid, tid;
	char comm[16];
};

struct vcpu_identity {
	__u64 vm; /* No two VMs of one process have the same. */
	__u64 id;
};

/* Its struct python_frames follow it, and then the bytes of its segments. */
struct capture {
	__u64 time_ns, generation;
	__u64 ip; /* 0 without CAPTURE_HAS_IP. */
	__u64 fault_address; /* Of the guest's last page fault. */
	__u64 jiffies;
	__u64 operand; /* The address of a ucall, at which a segment starts; an MSR; or a status. */
	struct vcpu_identity vcpu;
	struct capture_exit {
		__u32 reason, reason_class, interruption, error;
		__u64 info1, info2;
	} exit; /* As kvm_exit has them. */
	__u32 pid, tid, cpu, flags;
	__u64 registers[CAPTURE_REGISTERS]; /* guest/arch knows which is which. */
	__u64 code_address; /* In a guest that is not known as Linux: where it runs, or ran earlier. */
	__u8 code[CAPTURE_CODE_SIZE];
	struct capture_task task;
	struct capture_segment {
		__u64 gva, size;
	} segments[CAPTURE_SEGMENTS];
	__u32 segment_count, python_frames;
	__u64 size; /* Of all that follows. */
};

/* A CPU's buffer for building a capture. The page at the end lets the verifier see that every copy fits. */
struct capture_scratch {
	__u64 last_table, last_gva, last_gpa, last_size; /* The latest translation. */
	__u64 vm;
	__u64 segment_size;
	struct paging_shape paging;
	__u32 next_slot;
	__u64 failed_reads;
	struct python_walk {
		__u64 table, frame, c_frame, code, stamp;
	} python;
	struct memory_slot slots[CAPTURE_SLOTS], found_slot; /* Those that were used, and the latest. */
	struct capture capture;
	__u8 bytes[CAPTURE_BYTES + CAPTURE_PAGE];
};

/* By the tid of a vCPU. */
struct exit_rate_limit {
	__u64 next_ns; /* When the vCPU may send a stack again. */
	__u64 held; /* How many captures it has held so far. */
	__u64 over_rate, no_room, unknown; /* The exits whose stacks were not sent, by cause. */
	__u64 next_glimpse_ns, notable_ip; /* The second is that of the last notable exit. */
	__u64 ucall_ns, ucall_ip; /* Of a ucall that is held until its stack pointer is known, or 0. */
	struct vcpu_identity vcpu; /* As the recorder was last told. */
	__u32 pid, ucall_flags;
	__u32 exit_ring; /* From 1, or 0. */
	__u32 latest_is_held;
};

/* A capture in a vCPU's ring of recent exits. Its flags are 0 once it has been sent. */
struct held_capture {
	struct capture capture;
	__u8 bytes[HELD_BYTES];
};

/* Stands for mm_changes where a kernel has no such counter: it changes about four times a second. */
static inline __u64 changes_by_time(__u64 time_ns)
{
	return time_ns >> 28;
}

static inline __u32 held_place(__u32 exit_ring, __u64 number)
{
	return (exit_ring - 1) * HELD_CAPTURES + (__u32)(number % HELD_CAPTURES);
}
