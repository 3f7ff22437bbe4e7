#include "host/symbols/kernel/kallsyms_list.h"

#include <string.h>

/* The limits keep a list's text within what kallsyms_read() takes. */
enum {
	MAX_ENTRIES = 4000000,
	MAX_TEXT_SIZE = 120 << 20,
	CHUNK_SIZE = 1 << 18,
};

#define LINE_START "0000000000000000 ? "

void kallsyms_list_init(struct kallsyms_list *list)
{
	*list = (struct kallsyms_list){ g_array_new(FALSE, FALSE, sizeof(struct kallsyms_entry)),
					g_string_chunk_new(CHUNK_SIZE) };
}

void kallsyms_list_deinit(struct kallsyms_list *list)
{
	g_array_unref(list->entries);
	g_string_chunk_free(list->strings);
}

static const char *copy_word(struct kallsyms_list *list, const char *word)
{
	char *copy = g_string_chunk_insert(list->strings, *word ? word : "?");

	for (char *byte = copy; *byte; byte++) {
		if ((unsigned char)*byte <= ' ' || *byte == 0x7f)
			*byte = '?';
	}
	return copy;
}

static size_t line_size(const struct kallsyms_entry *entry)
{
	return strlen(LINE_START "\n") + strlen(entry->name) +
	       (entry->module ? strlen("\t[]") + strlen(entry->module) : 0);
}

bool kallsyms_list_add(struct kallsyms_list *list, struct kallsyms_entry entry)
{
	size_t count = list->entries->len;
	const char *last_module = count ? kallsyms_list_at(list, count - 1)->module : NULL;

	if (count == MAX_ENTRIES || list->text_size > MAX_TEXT_SIZE)
		return false;
	entry.name = copy_word(list, entry.name);
	if (entry.module)
		entry.module =
			g_strcmp0(entry.module, last_module) ? copy_word(list, entry.module) : last_module;
	if (!g_ascii_isalpha(entry.type))
		entry.type = '?';
	list->text_size += line_size(&entry);
	g_array_append_val(list->entries, entry);
	return true;
}

void kallsyms_list_truncate(struct kallsyms_list *list, size_t count)
{
	for (size_t i = count; i < list->entries->len; i++)
		list->text_size -= line_size(kallsyms_list_at(list, i));
	g_array_set_size(list->entries, (guint)count);
}

uint64_t kallsyms_list_find(const struct kallsyms_list *list, const char *name)
{
	for (size_t i = 0; i < list->entries->len; i++) {
		const struct kallsyms_entry *entry = kallsyms_list_at(list, i);
		if (*entry->name == *name && !entry->module && g_str_equal(entry->name, name))
			return entry->address;
	}
	return 0;
}

GString *kallsyms_list_format(const struct kallsyms_list *list)
{
	GString *text = g_string_sized_new(list->text_size);

	for (size_t i = 0; i < list->entries->len; i++) {
		const struct kallsyms_entry *entry = kallsyms_list_at(list, i);
		char start[] = LINE_START;
		for (int digit = 0; digit < 16; digit++)
			start[15 - digit] = "0123456789abcdef"[entry->address >> 4 * digit & 15];
		start[17] = entry->type;
		g_string_append(g_string_append(text, start), entry->name);
		if (entry->module)
			g_string_append_printf(text, "\t[%s]", entry->module);
		g_string_append_c(text, '\n');
	}
	return text;
}
