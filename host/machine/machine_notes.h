/* Between the model and notes: applies notes to the registry, and makes those that hold symbol tables. */
#pragma once

#include "host/machine/machines.h"
#include "host/perfdata/notes/kernel_notes.h"
#include "host/perfdata/notes/table_numbers.h"
#include "host/perfdata/notes/vm_notes.h"

struct error *machine_notes_apply(struct machines *machines, const struct note *note);

/* The caller owns the note. */
struct note *machine_note_file(const struct dso *dso, const struct stored_file *stored);
/* Appends to @notes those for the tables that are new, and then the kernel's. Thread-safe. */
void machine_note_kernel(int32_t pid, uint64_t time_ns, const struct kernel_symbols *kernel,
			 struct table_numbers *numbers, GPtrArray *notes);

/* @tables has a struct symtab for each table number. If it is NULL, the result has regions but no symbols. */
struct kernel_symbols *kernel_symbols_from_note(const struct kernel_note *noted, GHashTable *tables);

/* The thread @tid, if it is of the process that @note is about. Else NULL. */
struct thread *machine_notes_thread(const struct machines *machines, const struct note *note, int32_t tid);
