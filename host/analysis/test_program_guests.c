#include "host/analysis/test_program_guests.h"

#include "host/arch/arch.h"

/* A test program's other samples may be in code that the program generates or copies into its guest. */
enum {
	MIN_PERCENT_IN_PROGRAM = 90
};

struct guest_evidence {
	uint64_t samples, in_program, high;
	bool has_kernel;
};

static void add_evidence(const struct locations *locations, const struct arch *arch,
			 const struct location *location, struct guest_evidence *evidence)
{
	const struct dso *dso = dsos_at(&locations->machines->dsos, location->dso);

	evidence->samples += location->samples;
	if (dso->kind == DSO_FILE && machine_is_host(dso->machine) && !dso->is_guest_elf)
		evidence->in_program += location->samples;
	if (address_is_high(location->address))
		evidence->high += location->samples;
	evidence->has_kernel |= location->kernel->recorded || location->kernel->text_end ||
				arch_in_kernel_image(arch, location->address);
}

/*
 * A static program in a Linux guest and a hypervisor that is not PIE both start at 0x400000, so addresses
 * that fit prove nothing alone. But an operating system takes interrupts, and those run in the upper half.
 */
static bool is_test_program(const struct guest_evidence *evidence)
{
	return evidence->samples && !evidence->high &&
	       evidence->in_program * 100 >= evidence->samples * MIN_PERCENT_IN_PROGRAM;
}

static bool has_kallsyms(const struct symbol_sources *sources, const struct machine *guest)
{
	SCOPED(file_source_release) struct file_source *root = NULL;
	SCOPED(fd_release) int fd = -1;

	return !error_discard(sources_enter_guest(sources, guest->pid, guest->vm_name, &root)) && root &&
	       !error_discard(root->methods->open(root, "/proc/kallsyms", &fd));
}

void recognise_test_programs(const struct locations *locations, const struct symbol_sources *sources,
			     bool forced)
{
	const struct arch *arch = arch_named(locations->machines->metadata->arch);
	const GPtrArray *machines = locations->machines->all;
	g_autofree struct guest_evidence *evidence = g_new0(struct guest_evidence, machines->len);

	for (uint32_t id = 0; id < locations->table.count; id++) {
		struct location location = locations_at(locations, id);
		if (space_is_guest(location.space) && location.space != SPACE_MARK)
			add_evidence(locations, arch, &location, &evidence[location.kernel->machine->id]);
	}
	for (size_t id = 0; id < machines->len; id++) {
		struct machine *machine = machines->pdata[id];
		machine->may_be_test_program = !machine_is_host(machine) && !evidence[id].has_kernel &&
					       !has_kallsyms(sources, machine);
		machine->is_test_program =
			machine->may_be_test_program &&
			(forced || machine->has_test_program_s_code || is_test_program(&evidence[id]));
	}
}
