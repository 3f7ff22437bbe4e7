#include "host/symbols/kernel/kernel_fit.h"

#include "host/arch/arch.h"
#include "host/symbols/decoder.h"
#include "host/symbols/kernel/kernel_prologues.h"

/* The kernel patches some of its instructions at boot, so not every sample fits even the right slide. */
enum {
	MOST_ADDRESSES = 256,
	FITTING_PERCENT = 85,
	LONGEST_FUNCTION = 64 << 10,
	LARGEST_TEXT = 128 << 20,
};

static bool starts_instruction(struct decoder *decoder, const char *padding,
			       const struct kernel_symbols *kernel, uint64_t address)
{
	uint64_t local = address - kernel->text.start + kernel->text.origin, start;

	if (!symtab_find(kernel->text.symbols, local, &start) || local - start > LONGEST_FUNCTION)
		return false;
	size_t within = local - start;
	struct cursor code = elf_file_bytes_at(kernel->image->file, address - within);
	/* Padding between functions is all one-byte instructions, and would fit anything. */
	if (code.size <= within || (code.data[within] && strchr(padding, code.data[within])))
		return false;
	while (code.pos < within && decoder_step(decoder, &code))
		continue;
	return code.pos == within;
}

static bool slide_fits(struct decoder *decoder, const char *padding, const struct kernel_symbols *kernel,
		       const GArray *addresses, uint64_t slide)
{
	size_t count = MIN(addresses->len, MOST_ADDRESSES), misses = 0;

	for (size_t i = 0; i < count && misses * 100 <= count * (100 - FITTING_PERCENT); i++)
		misses += !starts_instruction(decoder, padding, kernel,
					      g_array_index(addresses, uint64_t, i * addresses->len / count) -
						      slide);
	return misses * 100 <= count * (100 - FITTING_PERCENT);
}

static int compare_addresses(const void *left, const void *right)
{
	return (*(const uint64_t *)left > *(const uint64_t *)right) -
	       (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* Where all instructions are of one size, only functions' starts tell. Most distinct addresses are the kernel
 * proper's. */
static enum kernel_fit fit_prologues(const struct kernel_symbols *kernel, const GArray *addresses,
				     uint64_t step, uint64_t *ret)
{
	g_autoptr(GArray) sorted = g_array_copy((GArray *)addresses);
	size_t fits = 0;

	g_array_sort(sorted, compare_addresses);
	uint64_t highest = (g_array_index(sorted, uint64_t, sorted->len / 2) - kernel->text.start) & -step,
		 found = 0;
	for (uint64_t back = 0; back < MIN(kernel->text.size, LARGEST_TEXT) + step; back += step) {
		if (kernel_prologues_fit(kernel, addresses, highest - back)) {
			found = highest - back;
			fits++;
		}
	}
	*ret = fits == 1 ? found : *ret;
	return fits == 1 ? FIT_FOUND : FIT_UNKNOWN;
}

enum kernel_fit kernel_fit_slide(const struct kernel_symbols *kernel, const GArray *addresses, uint64_t *ret)
{
	const struct elf_file *file = kernel->image->file;
	const struct arch *arch = arch_of_elf(file->header.e_machine);
	const char *padding = arch->instructions ? arch->instructions->padding : NULL;
	SCOPED(decoder_release) struct decoder *decoder = NULL;
	size_t fits = 0;

	if (arch->kernel_lies_among_modules && addresses->len)
		return fit_prologues(kernel, addresses, arch->kaslr_step, ret);
	if (!padding || addresses->len < FIT_FEWEST_ADDRESSES ||
	    !elf_file_bytes_at(file, kernel->text.start).size ||
	    error_discard(decoder_create(arch->elf_machine, &decoder)))
		return FIT_UNKNOWN;
	for (uint64_t slide = 0; slide < arch->kernel_image_end - arch->kernel_image_start;
	     slide += arch->kaslr_step) {
		if (slide_fits(decoder, padding, kernel, addresses, slide)) {
			*ret = slide;
			fits++;
		}
	}
	return fits == 1 ? FIT_FOUND : fits ? FIT_UNKNOWN : FIT_NONE;
}
