/*
 * Notes 3, 4, 7, 15 and 21: a VM's name, its threads, and why its kernel has no symbols. docs/format.md has
 * the layouts. @pid is the hypervisor's, except for a helper. Whoever receives a note owns it. A *_decode()
 * returns false for a damaged payload.
 */
#pragma once

#include "host/perfdata/notes/note.h"

/* Each may be NULL. */
struct vm_names {
	const char *name, *uuid, *id, *display_name;
};

struct note *machine_note_vm(int32_t pid, uint64_t time_ns, const struct vm_names *names);
/* It reads the next one too. The strings are the note's. */
bool vm_note_decode(const struct note *note, struct vm_names *ret);
struct note *machine_note_unrecorded_vm(int32_t pid, uint64_t time_ns, const char *name);
/* Why the guest's kernel has no symbols. note_text_decode() reads it. */
struct note *machine_note_problem(int32_t pid, uint64_t time_ns, const char *problem);

struct vcpu_note {
	int32_t tid, index;
};

struct note *machine_note_vcpu(int32_t pid, uint64_t time_ns, int32_t tid, int32_t index);
bool vcpu_note_decode(const struct note *note, struct vcpu_note *ret);

/* The process @pid, such as a vhost thread, works for the VM of @hypervisor_pid. */
struct note *machine_note_helper(int32_t pid, uint64_t time_ns, int32_t hypervisor_pid);
bool helper_note_decode(const struct note *note, int32_t *ret_hypervisor_pid);
