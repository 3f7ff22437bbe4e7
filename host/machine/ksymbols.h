/* The code that a kernel generates as it runs, such as BPF programs:
 * from its own records, or from our notes. */
#pragma once

#include "host/machine/machines.h"
#include "host/perfdata/notes/note.h"

/* It lies over the kernel's own maps, so a mapping of no dso removes it and leaves those as they were. */
void ksymbols_add(struct kernel *kernel, struct mapping mapping);
void ksymbols_apply_symbol(struct machines *machines, struct machine *machine,
			   const struct ksymbol_record *symbol);

/* A BPF program that was found in a guest's memory. */
struct guest_program {
	uint64_t start, end;
	char name[128];
};

/*
 * Appends to @notes those for a guest whose programs were @before at @before_ns, and are @now at @now_ns.
 * Both are arrays of struct guest_program. If nothing has changed there are none.
 */
void ksymbols_note_programs(int32_t pid, const GArray *before, uint64_t before_ns, const GArray *now,
			    uint64_t now_ns, GPtrArray *notes);
void ksymbols_apply_note(struct machines *machines, struct machine *guest, struct cursor *cur);
