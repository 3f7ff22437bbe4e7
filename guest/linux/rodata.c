#include "guest/linux/rodata.h"

#include <linux/btf.h>

#define EXPORTED_PER_CPU "kstat"
#define EXPORTED_BY_ALL "init_task"

enum {
	LONGEST_NAME = 128,
	MOST_LOOKALIKES = 16,
	EXPORTED_NAMES_SIZE = 2 << 20, /* At most. */
};

/* Each member is a distance from itself. */
struct kernel_symbol {
	int32_t value, name, namespace;
};

void rodata_add_variable(struct linux_image *image, const char *name, uint64_t gva)
{
	if (gva)
		kallsyms_list_add(&image->variables, (struct kallsyms_entry){ gva, name, .type = 'D' });
}

/* From where the distance at @at leads, as an offset that may lie outside. */
static size_t follow(struct stack_segment rodata, size_t at)
{
	int32_t distance;

	memcpy(&distance, rodata.bytes + at, sizeof(distance));
	return at + (size_t)distance;
}

/* The name of the struct kernel_symbol at @at, or NULL if there is none. All names lie near @known_name. */
static const char *name_of_export(struct stack_segment rodata, size_t at, size_t known_name)
{
	size_t name = at < rodata.size - sizeof(struct kernel_symbol)
			      ? follow(rodata, at + offsetof(struct kernel_symbol, name))
			      : SIZE_MAX;

	if (name >= rodata.size || name - known_name + EXPORTED_NAMES_SIZE > 2UL * EXPORTED_NAMES_SIZE)
		return NULL;
	const char *text = (const char *)rodata.bytes + name;
	return (g_ascii_isalpha(*text) || *text == '_') &&
			       memchr(text, 0, MIN(LONGEST_NAME, rodata.size - name))
		       ? text
		       : NULL;
}

/* The tables of exports come just before their names. Returns false if none has the name at @known_name. */
static bool add_exports_around(struct linux_image *image, struct stack_segment rodata, size_t known_name)
{
	const size_t size = sizeof(struct kernel_symbol), word = sizeof(int32_t);
	uint64_t code_end = kallsyms_list_find(&image->kallsyms, "_etext");
	size_t at = known_name / word * word;

	for (size_t lowest = at - MIN(at, 2UL * EXPORTED_NAMES_SIZE);
	     at > lowest && follow(rodata, at) != known_name;)
		at -= word;
	if (follow(rodata, at) != known_name)
		return false;
	for (at -= offsetof(struct kernel_symbol, name); name_of_export(rodata, at - size, known_name);)
		at -= size;
	for (const char *name; (name = name_of_export(rodata, at, known_name)); at += size) {
		if (rodata.address + follow(rodata, at) >= code_end)
			rodata_add_variable(image, name, rodata.address + follow(rodata, at));
	}
	return true;
}

/* The offset of the next @pattern from @at on, or the size. */
static size_t search(struct stack_segment rodata, size_t at, const void *pattern, size_t size)
{
	const uint8_t *found = memmem(rodata.bytes + at, rodata.size - at, pattern, size);

	return found ? (size_t)(found - rodata.bytes) : rodata.size;
}

static void add_exports(struct linux_image *image, struct stack_segment rodata)
{
	for (size_t at = 0, tries = 0;
	     tries < MOST_LOOKALIKES &&
	     (at = search(rodata, at, EXPORTED_BY_ALL, sizeof(EXPORTED_BY_ALL))) < rodata.size;
	     at++, tries++) {
		if (add_exports_around(image, rodata, at))
			return;
	}
}

/* A BPF program that is built in has a small one of its own. */
static void add_types(struct linux_image *image, struct stack_segment rodata)
{
	const struct btf_header start = { BTF_MAGIC, BTF_VERSION };
	uint64_t largest = 0, gva = 0;
	struct btf_header header;

	for (size_t at = 0;
	     (at = search(rodata, at, &start, offsetof(struct btf_header, hdr_len))) + sizeof(header) <
	     rodata.size;
	     at++) {
		memcpy(&header, rodata.bytes + at, sizeof(header));
		uint64_t size = (uint64_t)header.hdr_len + header.str_off + header.str_len;
		if (header.hdr_len - sizeof(header) <= sizeof(header) && !header.type_off && size > largest &&
		    size <= rodata.size - at) {
			largest = size;
			gva = rodata.address + at;
		}
	}
	rodata_add_variable(image, "__start_BTF", gva);
	rodata_add_variable(image, "__stop_BTF", gva + largest);
}

void rodata_add_variables(struct linux_image *image, struct stack_segment rodata)
{
	size_t note = build_id_find_kernel_note(rodata.bytes, rodata.size);

	if (rodata.size <= sizeof(struct kernel_symbol))
		return;
	add_exports(image, rodata);
	add_types(image, rodata);
	rodata_add_variable(image, "__start_notes", note ? rodata.address + note : 0);
	rodata_add_variable(image, "__stop_notes", note ? rodata.address + note + BUILD_ID_NOTE_SIZE : 0);
}

uint64_t rodata_find_per_cpu(struct linux_image *image, const char *name)
{
	uint64_t known_gva = image->types ? kallsyms_list_find(&image->variables, EXPORTED_PER_CPU) : 0;
	uint32_t offset = known_gva ? linux_types_per_cpu_offset(image->types, name) : NO_OFFSET;
	uint32_t known_offset =
		offset == NO_OFFSET ? NO_OFFSET : linux_types_per_cpu_offset(image->types, EXPORTED_PER_CPU);

	return known_offset == NO_OFFSET ? 0 : known_gva - known_offset + offset;
}
