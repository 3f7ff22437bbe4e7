#include "host/cli/flags/leading_flags.h"

#include <stdbool.h>
#include <string.h>

static const struct leading_flag {
	const char *name;
	char letter; /* Or 0. */
	bool takes_value, names_recording;
	enum leading_use ignored_by;
} leading_flags[] = {
	{ "input", 'i', true, .names_recording = true },
	{ "output", 'o', true, .names_recording = true },
	{ "host", .ignored_by = IGNORES_SIDES },
	{ "guest", .ignored_by = IGNORES_SIDES },
	{ "no-host", .ignored_by = IGNORES_SIDES },
	{ "no-guest", .ignored_by = IGNORES_SIDES },
	{ "guestmount", 0, true, .ignored_by = IGNORES_SYMBOLS },
	{ "guestkallsyms", 0, true, .ignored_by = IGNORES_SYMBOLS },
	{ "guestmodules", 0, true, .ignored_by = IGNORES_SYMBOLS },
	{ "guestvmlinux", 0, true, .ignored_by = IGNORES_SYMBOLS },
	{ "guest-code", .ignored_by = IGNORES_SYMBOLS },
	{ "verbose", 'v', .ignored_by = IGNORES_SYMBOLS },
};

/* *@ret_value is the value within @word, as in "--input=FILE" and "-iFILE", or NULL. */
static bool is_spelling_of(const char *word, const struct leading_flag *flag, const char **ret_value)
{
	*ret_value = NULL;
	if (g_str_has_prefix(word, "--") && g_str_has_prefix(word + 2, flag->name)) {
		const char *rest = word + 2 + strlen(flag->name);
		*ret_value = *rest == '=' ? rest + 1 : NULL;
		return !*rest || (*ret_value && flag->takes_value);
	}
	if (!flag->letter || word[0] != '-' || word[1] != flag->letter)
		return false;
	if (!flag->takes_value) /* perf counts repeats, as in -vvv. */
		return !word[1 + strspn(word + 1, (char[]){ flag->letter, '\0' })];
	*ret_value = word[2] ? word + 2 : NULL;
	return true;
}

static const struct leading_flag *find_flag(const char *word, const char **ret_value)
{
	for (size_t i = 0; word && i < G_N_ELEMENTS(leading_flags); i++) {
		if (is_spelling_of(word, &leading_flags[i], ret_value))
			return &leading_flags[i];
	}
	return NULL;
}

struct error *leading_flags_read(char ***words, unsigned use, GPtrArray *own_words)
{
	const char *value = NULL;

	for (const struct leading_flag *flag; (flag = find_flag(**words, &value)); ++*words) {
		if (flag->takes_value && !value && !(*words)[1])
			return error_new("%s needs a value", **words);
		if (flag->takes_value && !value)
			value = *++*words;
		const char *name = !flag->names_recording   ? flag->name
				   : use & WRITES_RECORDING ? "output"
							    : "input";
		if (own_words && !(use & flag->ignored_by))
			g_ptr_array_add(own_words, g_strconcat("--", name, value ? "=" : NULL, value, NULL));
	}
	return NULL;
}
