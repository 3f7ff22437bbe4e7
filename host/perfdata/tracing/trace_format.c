#include "host/perfdata/tracing/trace_format.h"

/* Steps over @word and the blanks around it, if it comes next. */
static bool take_word(char **text, const char *word)
{
	char *at = *text + strspn(*text, " \t");

	if (strncmp(at, word, strlen(word)) != 0)
		return false;
	at += strlen(word);
	*text = at + strspn(at, " \t");
	return true;
}

static bool take_number(char **text, const char *label, uint32_t *ret)
{
	if (!take_word(text, label) || !g_ascii_isdigit(**text))
		return false;
	uint64_t number = g_ascii_strtoull(*text, text, 10);
	*ret = (uint32_t)number;
	take_word(text, ";");
	return number <= INT32_MAX;
}

/* The last word of a C declaration that is not in brackets,
 * as in "__data_loc char[] name" or "u8 insn[15]". */
static char *declared_name(const char *declaration)
{
	const char *end = declaration + strlen(declaration);

	for (int depth = 0; end > declaration && (depth || end[-1] == ']' || end[-1] == ' '); end--)
		depth += (end[-1] == ']') - (end[-1] == '[');
	const char *start = end;
	while (start > declaration && (g_ascii_isalnum(start[-1]) || start[-1] == '_'))
		start--;
	return g_strndup(start, (size_t)(end - start));
}

/* "DECLARATION; offset:N; size:N;" and perhaps more. */
static bool add_field(struct trace_format *format, char *rest)
{
	const char *declaration = strsep(&rest, ";");
	struct format_field field;

	if (!rest || !take_number(&rest, "offset:", &field.offset) ||
	    !take_number(&rest, "size:", &field.size))
		return false;
	field.name = declared_name(declaration);
	format->sample_size = MAX(format->sample_size, (uint64_t)field.offset + field.size);
	g_array_append_val(format->fields, field);
	return true;
}

static bool read_lines(struct trace_format *format, char *rest)
{
	char *name = strsep(&rest, "\n");

	if (!rest || !take_word(&name, "name:") || !take_number(&rest, "ID:", &format->id))
		return false;
	format->name = g_strdup(g_strchomp(name));
	for (char *line; (line = strsep(&rest, "\n"));) {
		if (take_word(&line, "print fmt:")) {
			format->prints = !g_str_equal(line, "\"\"");
			return true;
		}
		if ((take_word(&line, "field:") || take_word(&line, "field special:")) &&
		    !add_field(format, line))
			return false;
	}
	return false;
}

static void field_clear(void *field)
{
	g_free(((struct format_field *)field)->name);
}

struct trace_format *trace_format_create(const char *system, struct cursor text)
{
	SCOPED(trace_format_release) struct trace_format *format = g_new0(struct trace_format, 1);

	format->system = g_strdup(system);
	format->text = g_strndup(text.size ? (const char *)text.data : "", text.size);
	format->fields = g_array_new(FALSE, FALSE, sizeof(struct format_field));
	g_array_set_clear_func(format->fields, field_clear);
	g_autofree char *lines = g_strdup(format->text);
	return read_lines(format, lines) ? TAKE(format) : NULL;
}

void trace_format_destroy(struct trace_format *format)
{
	g_array_unref(format->fields);
	g_free(format->text);
	g_free(format->name);
	g_free(format->system);
	g_free(format);
}

const struct format_field *trace_format_field(const struct trace_format *format, const char *name)
{
	for (size_t i = 0; i < format->fields->len; i++) {
		const struct format_field *field = &g_array_index(format->fields, struct format_field, i);
		if (g_str_equal(field->name, name))
			return field;
	}
	return NULL;
}
