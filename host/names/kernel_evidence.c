#include "host/names/kernel_evidence.h"

#include "host/machine/locations.h"
#include "host/symbols/kernel/kernel_prologues.h"

#include <inttypes.h>

#define REMEDY ". Give the kallsyms of the boot that was recorded"

/* Symbols are refused when more than one in OUTSIDE_SHARE of at least MIN_EVIDENCE samples miss their code.
 */
enum {
	OUTSIDE_SHARE = 20,
	MIN_EVIDENCE = 10,
};

struct coverage {
	uint64_t covered, outside;
};

static struct coverage count_samples(struct kernel_layout *layout, const GArray *sampled)
{
	struct coverage coverage = { 0 };

	for (size_t i = 0; i < sampled->len; i++) {
		const struct sampled_address *at = &g_array_index(sampled, struct sampled_address, i);
		if (kernel_layout_covers(layout, at->address))
			coverage.covered += at->samples;
		else if (arch_in_kernel_image(kernel_layout_arch(layout), at->address) &&
			 !kernel_layout_find(layout, at->address).module)
			coverage.outside += at->samples;
	}
	/* There the others may be in modules that are not known. Another boot's image would cover none. */
	if (kernel_layout_arch(layout)->kernel_lies_among_modules && coverage.covered)
		coverage.outside = 0;
	return coverage;
}

static bool check_prologues(struct kernel_layout *layout, const GArray *addresses)
{
	const struct kernel_choice *choice = kernel_layout_choice(layout);
	int64_t shift = 0;
	enum prologue_verdict verdict =
		kernel_prologues_judge(choice->text, addresses, choice->slide,
				       (int64_t)kernel_layout_arch(layout)->kaslr_step, &shift);

	if (verdict == PROLOGUES_SHIFTED)
		kernel_layout_refuse(layout, g_strdup_printf("%s is from another boot: the samples fit its "
							     "functions %+" PRId64 " MiB from there" REMEDY,
							     choice->text->source, shift / (1 << 20)));
	else if (verdict == PROLOGUES_MISSED)
		kernel_layout_refuse(layout,
				     g_strdup_printf("%s is from another kernel: its functions do not "
						     "start where the samples do" REMEDY,
						     choice->text->source));
	return verdict == PROLOGUES_FIT;
}

struct kernel_evidence kernel_evidence_weigh(struct kernel_layout *layout, const GArray *sampled,
					     const GArray *addresses, const struct machine *machine,
					     const struct warnings *warnings)
{
	const struct kernel_choice *choice = kernel_layout_choice(layout);
	const struct kernel *maps = choice->maps;
	struct coverage coverage = count_samples(layout, sampled);
	uint64_t all = coverage.covered + coverage.outside;
	bool many_outside = coverage.outside * OUTSIDE_SHARE > all;
	bool is_contradicted = many_outside && coverage.outside >= MIN_EVIDENCE;
	struct kernel_evidence evidence = { .fits = coverage.covered && !many_outside };

	/* Symbols read from the running guest are right, so samples outside them are a nested guest's. */
	if (maps->recorded && kernel_symbols_are_live(maps->recorded)) {
		if (is_contradicted)
			warnings_add(warnings,
				     "%s: %" PRIu64 " of %" PRIu64 " kernel samples lie outside its kernel, "
				     "as those of a nested guest do where they are not marked. If so, "
				     "others may have this guest's names",
				     machine->label, coverage.outside, all);
	} else if (is_contradicted) {
		kernel_layout_refuse(layout, g_strdup_printf("%s is from another boot or kernel: %" PRIu64
							     " of %" PRIu64
							     " kernel samples lie outside its code" REMEDY,
							     choice->text->source, coverage.outside, all));
	} else if (!machine_is_host(machine) || !maps->anchor_address) {
		/*
		 * A guest's recorded _text proves nothing: perf kvm copies it from the kallsyms it is given.
		 */
		evidence.proves = check_prologues(layout, addresses);
	}
	return evidence;
}
