/* The payloads of the notes that describe machines, written and read. docs/format.md has their layout. */
#pragma once

#include "host/machine/machines.h"
#include "host/perfdata/notes/note.h"

/* Whoever receives a note owns it. */
struct note *machine_note_vm(int32_t pid, uint64_t time_ns, const char *name);
struct note *machine_note_unrecorded_vm(int32_t pid, uint64_t time_ns, const char *name);
struct note *machine_note_helper(int32_t pid, uint64_t time_ns, int32_t hypervisor_pid);
struct note *machine_note_vcpu(int32_t pid, uint64_t time_ns, int32_t tid, int32_t index);

/* Why the guest's kernel has no symbols. */
struct note *machine_note_problem(int32_t pid, uint64_t time_ns, const char *problem);
struct note *machine_note_file(const struct dso *dso, const struct stored_file *stored);

/* Remembers which symbol tables a recording has, so that guests with one kernel store it once. */
struct table_numbers;

/* Kernels' variables are stored only if they are asked for, since few recordings have data addresses. */
struct table_numbers *table_numbers_create(bool with_variables);
/* Knows no table, and gives no number that @earlier has given so far. */
struct table_numbers *table_numbers_create_after(struct table_numbers *earlier);
void table_numbers_destroy(struct table_numbers *numbers);

/* Appends to @notes those for the tables that are new, and then the kernel's. Thread-safe. */
void machine_note_kernel(int32_t pid, uint64_t time_ns, const struct kernel_symbols *kernel,
			 struct table_numbers *numbers, GPtrArray *notes);

struct error *machine_notes_apply(struct machines *machines, const struct note *note);
