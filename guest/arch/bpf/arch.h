/*
 * Each architecture's bpf folder has these parts of the sampler, and the build names the folder as ARCH:
 *
 * - host_types.h: its members of the host kernel's types
 * - host_state.h: a VM's devices, a thread's registers, and whose a sample is
 * - paging.h: gva_to_gpa()
 * - vcpu_state.h: a vCPU's registers
 * - linux_stacks.h: a Linux guest's current task and its stacks
 * - bare_stacks.h: any other guest's stack
 * - notable_exits.h: KVM's tracepoints, and the exits that a verdict is made from
 */
#pragma once

#define QUOTED(path) #path
#define EXPANDED(path) QUOTED(path)
/* clang-format off */
#define ARCH_PART(name) EXPANDED(guest/arch/ARCH/bpf/name) /* NOLINT(bugprone-macro-parentheses): a path. */
/* clang-format on */
