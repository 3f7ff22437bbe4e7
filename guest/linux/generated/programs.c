#include "guest/linux/generated/programs.h"

#include "guest/linux/linux_arch.h"

enum {
	MAX_PROGRAMS = 4096,
	MAX_PROGRAM_SIZE = 64 << 20,
	LONGEST_NAME = sizeof((struct guest_program){ 0 }.name) - 1,
	LIST_HEAD_SIZE = 2 * sizeof(uint64_t),
};

struct program_list program_list_find(const struct kernel_survey *survey)
{
	struct linux_types *types = survey->image->types;
	struct program_list list = { 0 };

	if (!types || !survey->image->arch->linux_arch->find_top_table(survey, &list.top_table))
		return list;
	list.lnode = linux_types_offset(types, "bpf_ksym.lnode");
	list.start = linux_types_offset(types, "bpf_ksym.start");
	list.end = linux_types_offset(types, "bpf_ksym.end");
	list.name = linux_types_offset(types, "bpf_ksym.name");
	if ((list.lnode | list.start | list.end | list.name) < GUEST_PAGE)
		list.head_gva = survey_symbol(survey, "bpf_kallsyms");
	return list;
}

static bool add_program(const struct program_list *list, const struct object_copy *ksym, uint64_t lowest_gva,
			GArray *programs)
{
	struct guest_program program = { .start = object_copy_u64(ksym, list->start),
					 .end = object_copy_u64(ksym, list->end) };

	memcpy(program.name, ksym->bytes + list->name, LONGEST_NAME);
	g_array_append_val(programs, program);
	return program.start >= lowest_gva && program.end >= program.start &&
	       program.end - program.start <= MAX_PROGRAM_SIZE;
}

GArray *program_list_read(const struct program_list *list, const struct page_walker *image_space)
{
	g_autoptr(GArray) programs = g_array_new(FALSE, FALSE, sizeof(struct guest_program));
	size_t size = MAX(MAX(list->lnode + LIST_HEAD_SIZE, list->name + LONGEST_NAME),
			  MAX(list->start, list->end) + sizeof(uint64_t));
	struct page_walker space;
	uint64_t entry;

	if (!list->head_gva)
		return TAKE(programs);
	page_walker_init(&space, image_space->ram, image_space->format, list->top_table);
	if (!page_walker_read(&space, list->head_gva, &entry, sizeof(entry)))
		return NULL;
	for (uint64_t previous = list->head_gva; entry != list->head_gva;) {
		SCOPED(object_copy_deinit) struct object_copy ksym;
		if (!object_copy_read(&space, entry - list->lnode, size, &ksym) ||
		    programs->len == MAX_PROGRAMS ||
		    object_copy_u64(&ksym, list->lnode + sizeof(uint64_t)) != previous ||
		    !add_program(list, &ksym, image_space->root.lowest_gva, programs))
			return NULL;
		previous = entry;
		entry = object_copy_u64(&ksym, list->lnode);
	}
	return TAKE(programs);
}
