/* A kernel's symbols as a table with the columns of /proc/kallsyms, in the kernel's own order. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct kallsyms_entry {
	uint64_t address;
	const char *name, *module; /* The module is NULL for the kernel proper. */
	char type; /* nm's letter. */
};

/* It owns its entries' strings. */
struct kallsyms_list {
	GArray *entries; /* struct kallsyms_entry */
	GStringChunk *strings;
	size_t text_size; /* Of the entries as lines of /proc/kallsyms. */
};

void kallsyms_list_init(struct kallsyms_list *list);
void kallsyms_list_deinit(struct kallsyms_list *list);

/*
 * Copies @entry, with '?' for blanks and control characters: a guest chooses its names. Returns false if the
 * list is full.
 */
bool kallsyms_list_add(struct kallsyms_list *list, struct kallsyms_entry entry);
/* Keeps the first @count entries. */
void kallsyms_list_truncate(struct kallsyms_list *list, size_t count);

/* The address of the first symbol @name in the kernel proper, or 0. */
uint64_t kallsyms_list_find(const struct kallsyms_list *list, const char *name);

/* As the text of /proc/kallsyms. */
GString *kallsyms_list_format(const struct kallsyms_list *list);

static inline const struct kallsyms_entry *kallsyms_list_at(const struct kallsyms_list *list, size_t index)
{
	return &g_array_index(list->entries, struct kallsyms_entry, index);
}

static inline bool kallsyms_entry_is_code(const struct kallsyms_entry *entry)
{
	return (entry->type | 0x20) == 't' || (entry->type | 0x20) == 'w';
}

static inline bool kallsyms_entry_is_data(const struct kallsyms_entry *entry)
{
	return (entry->type | 0x20) == 'd' || (entry->type | 0x20) == 'b' || (entry->type | 0x20) == 'r';
}

/* Arm's marks for stretches of code and data, and an assembler's local labels, lie inside functions. */
static inline bool kallsyms_entry_is_label(const struct kallsyms_entry *entry)
{
	const char *name = entry->name;

	return !*name || *name == '$' || (name[0] == '.' && name[1] == 'L') ||
	       (name[0] == 'L' && name[1] == '0' && name[2] && (g_ascii_iscntrl(name[2]) || name[2] == '?'));
}
