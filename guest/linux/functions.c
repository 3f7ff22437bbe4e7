#include "guest/linux/functions.h"

#include "guest/memory/kernel_space.h"

#include <string.h>

enum {
	NAME_COLUMN = 19,
	LONGEST_FUNCTION = 1 << 16,
};

struct function_start {
	uint32_t offset; /* From KERNEL_IMAGE_AREA. */
	uint32_t kind;
};

static enum function_kind kind_of(const char *name, size_t length)
{
	if (!strncmp(name, "__x86_indirect", strlen("__x86_indirect")) ||
	    !strncmp(name, "__SCT__", strlen("__SCT__")))
		return FUNCTION_RELAY;
	if (!strncmp(name, "__switch_to", strlen("__switch_to")))
		return FUNCTION_SWITCH;
	return memmem(name, length, ".cold", strlen(".cold")) ? FUNCTION_COLD : FUNCTION_PLAIN;
}

static int compare_starts(const void *left, const void *right)
{
	const struct function_start *a = left, *b = right;

	return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : (int)a->kind - (int)b->kind;
}

void function_index_init(struct function_index *index, const char *kallsyms)
{
	index->starts = g_array_new(FALSE, FALSE, sizeof(struct function_start));
	for (const char *line = kallsyms, *end; (end = strchr(line, '\n')); line = end + 1) {
		if (end - line <= NAME_COLUMN || !strchr("tTwW", line[NAME_COLUMN - 2]) ||
		    !strncmp(line + NAME_COLUMN, "__pfx_", strlen("__pfx_")))
			continue;
		uint64_t address = g_ascii_strtoull(line, NULL, 16);
		struct function_start start = { (uint32_t)(address - KERNEL_IMAGE_AREA),
						kind_of(line + NAME_COLUMN,
							(size_t)(end - line) - NAME_COLUMN) };
		if (address >= KERNEL_IMAGE_AREA)
			g_array_append_val(index->starts, start);
	}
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
		if (KERNEL_IMAGE_AREA + starts[middle].offset <= address)
			after = middle + 1;
		else
			high = middle;
	}
	if (!after)
		return false;
	uint64_t start = KERNEL_IMAGE_AREA + starts[after - 1].offset;
	uint64_t size =
		after < index->starts->len ? starts[after].offset - starts[after - 1].offset : GUEST_PAGE;
	*ret = (struct kernel_function){ start, start + MIN(size, LONGEST_FUNCTION), starts[after - 1].kind };
	return address < ret->end;
}
