#include "host/machine/ksymbols.h"

void ksymbols_add(struct kernel *kernel, struct mapping mapping)
{
	addr_space_insert(&kernel->ksymbols, &mapping);
	kernel->ksymbols_start = MIN(kernel->ksymbols_start, mapping.start);
	kernel->ksymbols_last = MAX(kernel->ksymbols_last, mapping.end - 1);
}

void ksymbols_apply_symbol(struct machines *machines, struct machine *machine,
			   const struct ksymbol_record *symbol)
{
	bool removed = symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER || !*symbol->name;
	uint32_t dso = removed ? DSO_UNKNOWN : dsos_add_kernel_code(&machines->dsos, machine, symbol)->id;

	ksymbols_add(
		machine->kernel,
		(struct mapping){ symbol->address, range_end(symbol->address, symbol->size), 0, dso, true });
}

bool ksymbols_apply_note(struct machines *machines, struct machine *guest, const struct note *note)
{
	struct cursor changes = note_payload(note);

	for (struct program_change change; program_change_next(&changes, &change);)
		ksymbols_apply_symbol(
			machines, guest,
			&(struct ksymbol_record){ .address = change.address,
						  .size = change.size,
						  .kind = g_str_has_prefix(change.name, "bpf")
								  ? PERF_RECORD_KSYMBOL_TYPE_BPF
								  : PERF_RECORD_KSYMBOL_TYPE_OOL,
						  .name = change.name });
	return !changes.overrun;
}
