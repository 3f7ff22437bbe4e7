/* What the BPF program and the recorder tell each other. Both compile this file. */
#pragma once

#include "guest/linux/task_offsets.h"

enum {
	CAPTURE_PAGE = 4096,
	CAPTURE_SEGMENT_SIZE = 16384, /* A whole kernel stack, and as much of a program's. */
	CAPTURE_SEGMENTS = 4,
	CAPTURE_SLOTS = 4,
	CAPTURE_CODE_SIZE = 16,
	CAPTURE_RAM_RANGES = 16,

	EXIT_STACKS_A_SECOND = 2000, /* For each vCPU. Past it they are held in the kernel. */
	HELD_CAPTURES = 16, /* On a exit ring, which is one vCPU's. */
	HELD_SEGMENT_SIZE = 2048,
	HELD_BYTES = 3 * HELD_SEGMENT_SIZE,

	/* KVM's numbers for the registers. */
	KVM_REG_SP = 4,
	KVM_REG_BP = 5,
	KVM_REG_IP = 16,
	KVM_REGISTERS,

	/* Linux's struct pt_regs, which is its ABI. */
	SAVED_REGS_SIZE = 168,
	SAVED_REGS_SP = 152,
};

enum sampler_mode {
	SAMPLER_FULL,
	SAMPLER_NO_SP, /* Without the registers that Intel keeps in the VMCS. */
	SAMPLER_COMPARE, /* A blind capture, and then a full one. */
};

struct sampler_settings {
	__u32 mode;
	__u32 is_amd, has_npt;
	__u32 only_known; /* Read nothing of the VMs that have no struct guest_settings. */
	__u32 only_traced; /* And the threads that have no perf event of their own. */
	__u32 only_nesting; /* Capture nothing, but list the samples of nested guests. */
	__u32 at_exits, is_running;
	__u64 perf_ring_size; /* On each CPU. */
};

struct nested_sample {
	__u64 time_ns;
	__u32 cpu, tid;
};

/* By the hypervisor's pid. */
struct guest_settings {
	__u64 generation; /* Tells its boots apart. */
	__u64 top_table_gpa, jiffies_gpa;
	__u64 direct_start, direct_end; /* Where the kernel maps all of its RAM. */
	__u32 levels, stack_size, stack_padding;
	struct task_offsets offsets;
	struct ram_range {
		__u64 start, end;
	} ranges[CAPTURE_RAM_RANGES]; /* The hypervisor's ordinary memory. */
};

/* Leads to the address of a vCPU's per-CPU area. */
struct vcpu_key {
	__u32 pid, apic_id;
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
};

struct capture_task {
	__u64 mm, mm_ctx_id, mm_tlb_gen, mm_exec_vm;
	__u64 stack_top, irq_stack_top; /* The second is 0 unless it is in use. */
	__u32 pid, tid;
	char comm[16];
};

/* The pieces' bytes follow it, one after another. */
struct capture {
	__u64 time_ns, generation;
	__u64 fault_address; /* CR2 */
	__u64 jiffies;
	__u32 pid, tid, cpu, flags;
	__u64 registers[KVM_REGISTERS];
	__u8 code[CAPTURE_CODE_SIZE]; /* At the program counter, in a guest that is not known as Linux. */
	struct capture_task task;
	struct capture_slot {
		__u64 gpa, hva, size;
	} slots[CAPTURE_SLOTS]; /* The memory slots that were used. */
	struct capture_segment {
		__u64 gva, size;
	} segments[CAPTURE_SEGMENTS];
	__u32 segment_count, size;
};

/* A CPU's room for building one. The page at the end lets the verifier see that every copy fits. */
struct capture_scratch {
	__u64 last_table, last_gva, last_gpa, last_size; /* The latest translation. */
	__u64 vm;
	__u64 segment_size;
	__u32 levels, next_slot;
	__u64 failed_reads;
	struct capture capture;
	__u8 bytes[CAPTURE_SEGMENTS * CAPTURE_SEGMENT_SIZE + CAPTURE_PAGE];
};

/* By the tid of a vCPU. */
struct exit_rate_limit {
	__u64 next_ns; /* When it may send a stack again. */
	__u64 held; /* How many it has held so far. */
	__u64 over_rate, no_room, unknown; /* The exits whose stacks were not sent, by cause. */
	__u32 pid, unused;
	__u32 exit_ring; /* From 1, or 0. */
	__u32 latest_is_held;
};

/* Its flags are 0 once it has been sent. */
struct held_capture {
	struct capture capture;
	__u8 bytes[HELD_BYTES];
};

static inline __u32 held_place(__u32 exit_ring, __u64 number)
{
	return (exit_ring - 1) * HELD_CAPTURES + (__u32)(number % HELD_CAPTURES);
}
