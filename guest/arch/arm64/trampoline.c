#include "guest/arch/arm64/trampoline.h"

#include "guest/arch/arm64/kernel_table.h"
#include "host/perfdata/notes/code_notes.h"

enum {
	LARGEST_TRAMPOLINE = 64 << 10,
	MOST_FUNCTIONS = 8,
	MOST_CANDIDATES = 64,
};

/* A program's table maps nothing else of the kernel. */
static bool find_mapping(const struct page_walker *kernel, struct guest_program *ret, uint64_t *ret_gpa)
{
	g_autofree struct page_walker *space = g_new(struct page_walker, 1);
	struct page_root root = kernel->root;

	for (int page = 1; page <= FARTHEST_TRAMPOLINE_TABLE; page++) {
		root.gpa -= 1ULL << root.shape.page_bits;
		page_walker_init(space, kernel->ram, kernel->format, root);
		ret->start = ret->end = arm64_next_mapped(space, root.lowest_gva);
		*ret_gpa = page_walker_translate(space, ret->start).gpa;
		while (ret->start && ret->end - ret->start < LARGEST_TRAMPOLINE) {
			struct translation next = page_walker_translate(space, ret->end);
			if (!next.present || !next.executable ||
			    next.gpa != *ret_gpa + (ret->end - ret->start))
				break;
			ret->end += GUEST_PAGE;
		}
		if (ret->end > ret->start)
			return true;
	}
	return false;
}

static void add_trampolines(const struct kallsyms_list *kallsyms, GArray *functions, const void *context)
{
	for (size_t i = 0; i < kallsyms->entries->len && functions->len < MOST_CANDIDATES; i++) {
		struct guest_program function = { kallsyms_list_at(kallsyms, i)->address };
		if (!g_str_has_prefix(kallsyms_list_at(kallsyms, i)->name, "tramp_"))
			continue;
		g_strlcpy(function.name, kallsyms_list_at(kallsyms, i)->name, sizeof(function.name));
		g_array_append_val(functions, function);
	}
}

void arm64_find_aliases(const struct kernel_survey *survey, GArray *aliases)
{
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct guest_program));
	struct guest_program whole = { .name = "__entry_tramp_text_start" };
	uint64_t gpa;

	if (!find_mapping(survey->space, &whole, &gpa))
		return;
	uint64_t original = survey->image->start_gva + gpa -
			    page_walker_translate(survey->space, survey->image->start_gva).gpa;
	linux_image_digest(survey->image, "trampolines", add_trampolines, NULL, functions);
	for (size_t i = 0; i < functions->len && aliases->len < MOST_FUNCTIONS; i++) {
		struct guest_program alias = g_array_index(functions, struct guest_program, i);
		if (alias.start - original >= whole.end - whole.start)
			continue;
		alias.start += whole.start - original;
		alias.end = whole.end;
		if (aliases->len)
			g_array_index(aliases, struct guest_program, aliases->len - 1).end = alias.start;
		g_array_append_val(aliases, alias);
	}
	if (!aliases->len)
		g_array_append_val(aliases, whole);
}
