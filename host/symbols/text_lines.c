#include "host/symbols/text_lines.h"

#include "host/base/io.h"

#include <elf.h>
#include <string.h>

/* The kallsyms of a large kernel takes 20 MiB, in 400,000 lines. */
enum {
	MAX_TEXT_SIZE = 128 << 20,
	MAX_LINES = 4000000,
	TEXT_PROOF = 16, /* UTF-16, gzip and xz have a NUL among so many bytes. A later one is only damage. */
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

static size_t count_nuls(const char *bytes, size_t size)
{
	size_t count = 0;

	while (count < size && !bytes[count])
		count++;
	return count;
}

/* Takes @text over. A NUL follows its @size bytes. */
static struct error *adopt_text(struct text_lines *lines, char *text, size_t size)
{
	*lines = (struct text_lines){ text, text };
	if (g_str_has_prefix(lines->text, ELFMAG))
		return error_new(
			"this is an ELF file, not text (a kernel image goes to --vmlinux or --guestvmlinux)");
	if (strlen(lines->text) < MIN(size, TEXT_PROOF))
		return error_new(
			"there is a NUL byte at offset %zu, so this is UTF-16, compressed or binary: save it "
			"as plain text",
			strlen(lines->text));
	for (size_t at = strlen(lines->text); at < size; at += strlen(lines->text + at))
		memset(lines->text + at, '?', count_nuls(lines->text + at, size - at));
	if (g_str_has_prefix(lines->text, byte_order_mark))
		lines->next += strlen(byte_order_mark);
	return NULL;
}

struct error *text_lines_init(struct text_lines *lines, int fd)
{
	GBytes *bytes;
	size_t size;

	*lines = (struct text_lines){ 0 };
	TRY(io_read_all(fd, MAX_TEXT_SIZE, &bytes));
	char *text = g_bytes_unref_to_data(bytes, &size);
	return adopt_text(lines, text, size);
}

struct error *text_lines_init_bytes(struct text_lines *lines, GBytes *bytes)
{
	size_t size = g_bytes_get_size(bytes);
	GString *copy = g_string_new_len(size ? g_bytes_get_data(bytes, NULL) : "", (gssize)size);

	return adopt_text(lines, g_string_free(copy, FALSE), size);
}

void text_lines_deinit(struct text_lines *lines)
{
	g_free(lines->text);
}

struct error *text_lines_check_count(const struct text_lines *lines)
{
	return lines->number > MAX_LINES ? error_new("it has more than the limit of %d lines", MAX_LINES)
					 : NULL;
}

bool text_lines_next(struct text_lines *lines)
{
	char *at = lines->next;

	for (lines->word_count = 0; !lines->word_count && *at; lines->number++) {
		for (char ending = ' '; ending && ending != '\n' && ending != '\r';) {
			char *word = at;
			while ((unsigned char)*at > ' ' || (*at && !g_ascii_isspace(*at)))
				at++;
			if (at > word && lines->word_count + 1 == lines->last_word)
				at += strcspn(at, "\r\n");
			if (at > word && lines->word_count < MAX_WORDS)
				lines->words[lines->word_count++] = word;
			ending = *at;
			if (ending)
				*at++ = '\0';
			if (ending == '\r' && *at == '\n')
				at++;
		}
	}
	lines->next = at;
	return lines->word_count > 0 && lines->number <= MAX_LINES;
}

bool word_parse_hex(const char *word, uint64_t *ret)
{
	size_t digits = 0;
	uint64_t value = 0;

	if (word[0] == '0' && (word[1] | 0x20) == 'x')
		word += 2;
	for (; g_ascii_isxdigit(word[digits]); digits++)
		value = value << 4 | (uint64_t)((word[digits] & 0xf) + (word[digits] > '9' ? 9 : 0));
	*ret = value;
	return digits && digits <= 16 && !word[digits];
}
