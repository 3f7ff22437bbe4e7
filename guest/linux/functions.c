#include "guest/linux/functions.h"

#include "guest/linux/image.h"

enum {
	LONGEST_FUNCTION = 1 << 16,
};

struct function_start {
	uint32_t offset; /* From the index's base. */
	uint32_t kind;
};

static int compare_starts(const void *left, const void *right)
{
	const struct function_start *a = left, *b = right;

	return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : (int)a->kind - (int)b->kind;
}

struct function_choice {
	uint64_t base;
	function_classifier *kind_of;
};

static void add_functions(const struct kallsyms_list *kallsyms, GArray *starts, const void *context)
{
	const struct function_choice *choice = context;

	for (size_t i = 0; i < kallsyms->entries->len; i++) {
		const struct kallsyms_entry *entry = kallsyms_list_at(kallsyms, i);
		if (!kallsyms_entry_is_code(entry) || entry->address - choice->base > UINT32_MAX ||
		    kallsyms_entry_is_label(entry) || g_str_has_prefix(entry->name, "__pfx_"))
			continue;
		struct function_start start = { (uint32_t)(entry->address - choice->base),
						choice->kind_of(entry->name) };
		g_array_append_val(starts, start);
	}
}

void function_index_init(struct function_index *index, struct linux_image *image, uint64_t base,
			 function_classifier *kind_of)
{
	*index = (struct function_index){ g_array_new(FALSE, FALSE, sizeof(struct function_start)), base };
	linux_image_digest(image, "functions", add_functions, &(struct function_choice){ base, kind_of },
			   index->starts);
	g_array_sort(index->starts, compare_starts);
}

void function_index_deinit(struct function_index *index)
{
	g_array_unref(index->starts);
}

bool function_index_find(const struct function_index *index, uint64_t address, struct kernel_function *ret)
{
	const struct function_start *starts = (const struct function_start *)index->starts->data;
	size_t after = 0;

	for (size_t high = index->starts->len; after < high;) {
		size_t middle = (after + high) / 2;
		if (index->base + starts[middle].offset <= address)
			after = middle + 1;
		else
			high = middle;
	}
	if (!after)
		return false;
	uint64_t start = index->base + starts[after - 1].offset;
	uint64_t size =
		after < index->starts->len ? starts[after].offset - starts[after - 1].offset : GUEST_PAGE;
	*ret = (struct kernel_function){ start, start + MIN(size, LONGEST_FUNCTION), starts[after - 1].kind };
	return address < ret->end;
}
