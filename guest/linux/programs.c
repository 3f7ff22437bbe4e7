#include "guest/linux/programs.h"

#include "guest/memory/paging.h"
#include "host/symbols/kernel/kallsyms_tables.h"

enum {
	MAX_PROGRAMS = 4096,
	MAX_PROGRAM_SIZE = 64 << 20,
};

struct program_list program_list_find(const struct linux_image *image, struct kernel_space *space)
{
	uint64_t top_table = kallsyms_text_lookup(image->kallsyms->str, "init_top_pgt");

	if (!image->types || !top_table)
		return (struct program_list){ 0 };
	struct program_list list = {
		.top_table_gpa = kernel_space_translate(space, top_table).gpa,
		.levels = kernel_space_levels(space, top_table),
		.link = linux_types_offset(image->types, "bpf_ksym.lnode"),
		.start = linux_types_offset(image->types, "bpf_ksym.start"),
		.end = linux_types_offset(image->types, "bpf_ksym.end"),
		.name = linux_types_offset(image->types, "bpf_ksym.name"),
	};
	if ((list.link | list.start | list.end | list.name) != NO_OFFSET)
		list.head_gva = kallsyms_text_lookup(image->kallsyms->str, "bpf_kallsyms");
	return list;
}

static bool read_bytes(const struct program_list *list, struct guest_ram *ram, uint64_t gva, void *buffer,
		       size_t size)
{
	for (size_t done = 0, length; done < size; done += length) {
		uint64_t gpa;
		length = MIN(size - done, GUEST_PAGE - (gva + done) % GUEST_PAGE);
		if (!paging_translate(ram, list->top_table_gpa, list->levels, gva + done, &gpa) ||
		    !guest_ram_read(ram, gpa, (uint8_t *)buffer + done, length))
			return false;
	}
	return true;
}

static bool read_program(const struct program_list *list, struct guest_ram *ram, uint64_t gva,
			 struct guest_program *ret)
{
	*ret = (struct guest_program){ 0 };
	return read_bytes(list, ram, gva + list->start, &ret->start, sizeof(ret->start)) &&
	       read_bytes(list, ram, gva + list->end, &ret->end, sizeof(ret->end)) &&
	       read_bytes(list, ram, gva + list->name, ret->name, sizeof(ret->name) - 1) &&
	       ret->start >= KERNEL_IMAGE_AREA && ret->end >= ret->start &&
	       ret->end - ret->start <= MAX_PROGRAM_SIZE;
}

GArray *program_list_read(const struct program_list *list, struct guest_ram *ram)
{
	g_autoptr(GArray) programs = g_array_new(FALSE, FALSE, sizeof(struct guest_program));
	struct {
		uint64_t next, previous;
	} link;

	if (!list->head_gva || !read_bytes(list, ram, list->head_gva, &link, sizeof(link)))
		return NULL;
	for (uint64_t previous = list->head_gva, entry; (entry = link.next) != list->head_gva;
	     previous = entry) {
		struct guest_program program;
		if (programs->len == MAX_PROGRAMS || !read_bytes(list, ram, entry, &link, sizeof(link)) ||
		    link.previous != previous || !read_program(list, ram, entry - list->link, &program))
			return NULL;
		g_array_append_val(programs, program);
	}
	return TAKE(programs);
}
