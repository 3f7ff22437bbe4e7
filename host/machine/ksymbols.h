/* The code that a kernel generates as it runs, such as BPF programs, from ksymbol records or from notes. */
#pragma once

#include "host/machine/machines.h"
#include "host/perfdata/notes/code_notes.h"

/* Adds generated code, which hides the kernel's own maps. A mapping of DSO_UNKNOWN removes it again. */
void ksymbols_add(struct kernel *kernel, struct mapping mapping);
void ksymbols_apply_symbol(struct machines *machines, struct machine *machine,
			   const struct ksymbol_record *symbol);

/* Takes a NOTE_PROGRAMS. False if it is damaged. */
bool ksymbols_apply_note(struct machines *machines, struct machine *guest, const struct note *note);
