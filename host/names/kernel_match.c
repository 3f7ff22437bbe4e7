#include "host/names/kernel_match.h"

#include <inttypes.h>

#define REMEDY ". Give the symbols of the kernel that was recorded"

enum {
	LARGEST_KERNEL = 256 << 20
};

bool kernel_find_slide(const struct kernel *maps, const struct kernel_symbols *symbols, uint64_t *ret)
{
	uint64_t there = kernel_symbols_anchor(symbols, maps->anchor);

	*ret = 0;
	if (maps->recorded && kernel_symbols_slide(maps->recorded, symbols, ret))
		return true;
	if (there && maps->anchor_address)
		*ret = maps->anchor_address - there;
	return there && maps->anchor_address;
}

/*
 * Where the recorded kernel had its _etext or, from perf 6.6, its _edata; or 0. An older perf, and one that
 * finds neither, ends the kernel's map at the first module or at the top of memory.
 */
static uint64_t recorded_end(const struct kernel *maps)
{
	if (maps->recorded)
		return maps->recorded->text.size ? maps->recorded->text.start + maps->recorded->text.size : 0;
	const struct mapping *module = addr_space_next(&maps->modules, maps->text_end);
	if (maps->text_end == UINT64_MAX || maps->text_end - maps->text_start > LARGEST_KERNEL ||
	    (module && module->start <= maps->text_end + 1))
		return 0;
	return maps->text_end;
}

static char *compare_sizes(const struct kernel *maps, const struct kernel_symbols *symbols, uint64_t slide)
{
	uint64_t end = recorded_end(maps), start = symbols->text.start + slide;

	if (!end || !symbols->etext_address || end == symbols->etext_address + slide ||
	    (symbols->edata_address && end == symbols->edata_address + slide))
		return NULL;
	return g_strdup_printf("%s is from another kernel: its code is 0x%" PRIx64 " bytes long, and the "
			       "recorded kernel's map 0x%" PRIx64 REMEDY "%s",
			       symbols->source, symbols->text.size, end - start,
			       symbols->edata_address || maps->recorded ? "" : ", with all their lines");
}

/* A kernel's code is padded to its end, so two builds can have one size. */
static char *compare_well_known(const struct kernel_symbols *recorded, const struct kernel_symbols *symbols,
				uint64_t slide)
{
	for (int mark = 0; mark < WELL_KNOWN_SYMBOLS; mark++) {
		if (recorded->well_known[mark] && symbols->well_known[mark] &&
		    recorded->text.start + recorded->well_known[mark] !=
			    symbols->text.start + slide + symbols->well_known[mark])
			return g_strdup_printf(
				"%s is from another kernel: the recorded one has %s elsewhere" REMEDY,
				symbols->source, well_known_names[mark]);
	}
	return NULL;
}

char *kernel_find_contradiction(const struct kernel *maps, const struct kernel_symbols *symbols)
{
	const struct kernel_symbols *recorded = maps->recorded;
	struct build_id wanted = kernel_build_id(maps);
	uint64_t slide;

	if (symbols == recorded || build_id_matches(&wanted, &symbols->text.build_id))
		return NULL;
	if (build_id_contradicts(&wanted, &symbols->text.build_id))
		return g_strdup_printf("%s is from the kernel with build id %s, but %s was recorded" REMEDY,
				       symbols->source, build_id_format(&symbols->text.build_id).hex,
				       build_id_format(&wanted).hex);
	if (recorded && recorded->release && symbols->release &&
	    !g_str_equal(recorded->release, symbols->release))
		return g_strdup_printf("%s is from the kernel %s, but %s was recorded" REMEDY,
				       symbols->source, symbols->release, recorded->release);
	if (!kernel_find_slide(maps, symbols, &slide))
		return NULL;
	char *problem = compare_sizes(maps, symbols, slide);
	return problem || !recorded ? problem : compare_well_known(recorded, symbols, slide);
}
