#include "guest/testprog/ucalls.h"

#include "guest/arch/guest_arch.h"

#include <inttypes.h>

#define OLD_ASSERTION "Failed guest assert: "
#define UNHANDLED_MESSAGE "Unhandled exception '"

enum {
	COMMAND,
	ARGUMENTS,
	BUFFER,

	USUAL_ARGUMENTS = 7,
	MOST_ARGUMENTS = 16,
	ASSERTION_ARGUMENTS = 3,
	LONGEST_STRING = 1024,
};

static bool has_text(const struct binary *binary, const char *text)
{
	size_t size = 0;
	const char *content = elf_rawfile(binary->file->elf, &size);

	return content && memmem(content, size, text, strlen(text));
}

/* Linux 6.6 added the buffer, and put its command before the last two. */
struct ucall_layout ucall_layout_find(struct binary *binary)
{
	static const char *const commands[] = { "UCALL_SYNC", "UCALL_ABORT",	 "UCALL_PRINTF",
						"UCALL_DONE", "UCALL_UNHANDLED", "UCALL_NONE",
						NULL };
	const uint64_t word = sizeof(uint64_t);
	struct ucall_layout layout = { binary };
	Dwarf *dwarf = lines_dwarf(binary_lines(binary));

	if (types_find_members(dwarf, "ucall", (const char *[]){ "cmd", "args", "buffer", NULL },
			       layout.members) &&
	    types_find_constants(dwarf, commands, layout.commands))
		return layout;
	if (!has_text(binary, "Test Assertion Failure"))
		return (struct ucall_layout){ 0 };
	if (!has_text(binary, "ucall_assert") && !has_text(binary, UNHANDLED_MESSAGE))
		return (struct ucall_layout){ binary,
					      { { 0, word }, { word, USUAL_ARGUMENTS * word } },
					      { 1, 2, UINT64_MAX, 3, 4, 0 } };
	return (struct ucall_layout){ binary,
				      { { 0, word },
					{ word, USUAL_ARGUMENTS * word },
					{ (1 + USUAL_ARGUMENTS) * word, LONGEST_STRING } },
				      { 1, 2, 3, 4, 5, 0 } };
}

/* As much of it as was captured. */
static struct cursor member_of(const struct ucall_layout *layout, int index, struct cursor bytes)
{
	cursor_take(&bytes, layout->members[index].offset);
	return bytes.overrun ? (struct cursor){ 0 }
			     : cursor_slice(&bytes, MIN(layout->members[index].size, cursor_left(&bytes)), 1);
}

static char *copy_text(struct cursor bytes)
{
	return g_strndup(bytes.size ? (const char *)bytes.data : "", MIN(bytes.size, LONGEST_STRING));
}

static char *string_at(const struct ucall_layout *layout, uint64_t address)
{
	return copy_text(elf_file_bytes_at(layout->binary->file, address));
}

static bool is_plain_text(const char *text)
{
	for (const char *at = text; *at; at++) {
		if (!g_ascii_isprint(*at))
			return false;
	}
	return strlen(text) > 2;
}

/* The ucall does not say how many it has. The others are zero. */
static void append_arguments(GString *text, const struct ucall_layout *layout, const uint64_t *arguments,
			     size_t count)
{
	g_autofree char *first = string_at(layout, arguments[0]);
	bool is_text = is_plain_text(first);

	while (count > (is_text ? 2 : 1) && !arguments[count - 1])
		count--;
	for (size_t i = 0; i < count; i++) {
		g_string_append(text, i ? ", " : "");
		if (!i && is_text)
			g_string_append_printf(text, "\"%s\"", first);
		else
			g_string_append_printf(text, arguments[i] < 4096 ? "%" PRIu64 : "0x%" PRIx64,
					       arguments[i]);
	}
}

/* Before Linux 6.6 an assertion had values in place of a message. */
static char *describe_values(const struct ucall_layout *layout, const uint64_t *values)
{
	GString *text = g_string_new(NULL);

	if (values[0] | values[1] | values[2] | values[3])
		append_arguments(g_string_append(text, "values "), layout, values,
				 USUAL_ARGUMENTS - ASSERTION_ARGUMENTS);
	return g_string_free(text, FALSE);
}

static void decode_failure(const struct ucall_layout *layout, const uint64_t *arguments, const char *buffer,
			   struct ucall *ret)
{
	bool has_buffer = layout->members[BUFFER].size;
	g_autofree char *expression = string_at(layout, arguments[0]);

	ret->is_exception = ret->kind == UCALL_UNHANDLED || g_str_has_prefix(buffer, UNHANDLED_MESSAGE);
	if (g_str_has_prefix(buffer, UNHANDLED_MESSAGE))
		ret->vector = g_ascii_strtoull(buffer + strlen(UNHANDLED_MESSAGE), NULL, 16);
	else if (ret->is_exception)
		ret->vector = arguments[guest_arch_native()->exception_argument];
	if (ret->is_exception)
		return;
	ret->expression_address = arguments[0];
	ret->expression = g_strdup(expression +
				   (g_str_has_prefix(expression, OLD_ASSERTION) ? strlen(OLD_ASSERTION) : 0));
	ret->file = string_at(layout, arguments[1]);
	ret->line = arguments[2];
	ret->message = has_buffer ? g_strchomp(g_strdup(g_str_equal(buffer, expression) ? "" : buffer))
				  : describe_values(layout, arguments + ASSERTION_ARGUMENTS);
}

static char *describe(const struct ucall_layout *layout, const struct ucall *ucall, uint64_t command,
		      const uint64_t *arguments, const char *buffer)
{
	if (ucall->is_exception)
		return g_strdup_printf("unhandled exception %" PRIu64, ucall->vector);
	if (ucall->kind == UCALL_ABORT)
		return g_strdup_printf("abort: %s%s%s", ucall->expression, *ucall->message ? ": " : "",
				       ucall->message);
	if (ucall->kind == UCALL_DONE || ucall->kind == UCALL_NONE)
		return g_strdup(ucall->kind == UCALL_DONE ? "done" : "none");
	GString *text = g_string_new(NULL);
	g_autofree char *escaped = g_strescape(buffer, NULL);
	if (ucall->kind == UCALL_PRINTF)
		g_string_printf(text, "printf \"%s\"", escaped);
	else if (ucall->kind == UCALL_SYNC)
		append_arguments(g_string_append(text, "sync("), layout, arguments, MOST_ARGUMENTS);
	else {
		g_string_printf(text, "command %" PRIu64 "(", command);
		append_arguments(text, layout, arguments, MOST_ARGUMENTS);
	}
	return g_string_free(g_string_append(text, ucall->kind == UCALL_PRINTF ? "" : ")"), FALSE);
}

bool ucall_decode(const struct ucall_layout *layout, uint64_t address, struct cursor bytes, struct ucall *ret)
{
	struct cursor head = member_of(layout, COMMAND, bytes), words = member_of(layout, ARGUMENTS, bytes);
	uint64_t command = address ? cursor_u64(&head) : layout->commands[UCALL_NONE],
		 arguments[MOST_ARGUMENTS] = { 0 };
	g_autofree char *buffer = copy_text(member_of(layout, BUFFER, bytes));

	if (head.overrun || (address && words.size < layout->members[ARGUMENTS].size))
		return false;
	*ret = (struct ucall){ .vector = UINT64_MAX };
	while (ret->kind < UCALL_OTHER && layout->commands[ret->kind] != command)
		ret->kind++;
	for (size_t i = 0; i < MOST_ARGUMENTS && cursor_left(&words); i++)
		arguments[i] = cursor_u64(&words);
	if (ret->kind == UCALL_ABORT || ret->kind == UCALL_UNHANDLED)
		decode_failure(layout, arguments, buffer, ret);
	ret->text = describe(layout, ret, command, arguments, buffer);
	return true;
}

void ucall_deinit(struct ucall *ucall)
{
	g_free(ucall->text);
	g_free(ucall->expression);
	g_free(ucall->message);
	g_free(ucall->file);
}

bool ucall_is_made_at(const struct ucall_layout *layout, uint64_t address)
{
	static const char *const makers[] = { "ucall", "ucall_assert", "ucall_fmt", "ucall_arch_do_ucall",
					      NULL };
	const char *function = symtab_find(layout->binary->symbols, address, &(uint64_t){ 0 });

	return function && g_strv_contains(makers, function);
}

static uint64_t function_at(const struct ucall_layout *layout, uint64_t address)
{
	uint64_t start = 0;

	symtab_find(layout->binary->symbols, address, &start);
	return start;
}

uint64_t ucall_find_missing_frame(const struct ucall_layout *layout, const struct ucall *ucall,
				  uint64_t caller)
{
	const struct elf_file *file = layout->binary->file;
	const struct guest_arch *arch = guest_arch_native();
	uint64_t found = 0;
	size_t count = 0;

	for (size_t i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		struct cursor code = segment->p_flags & PF_X ? elf_file_bytes_at(file, segment->p_vaddr)
							     : (struct cursor){ 0 };
		for (size_t at = 0; at < code.size; at++) {
			if (!arch->loads_assertion(code, at, ucall->expression_address,
						   (uint32_t)ucall->line))
				continue;
			found = segment->p_vaddr + at;
			count++;
			if (function_at(layout, found) == function_at(layout, caller))
				return 0;
		}
	}
	return count == 1 ? found : 0;
}
