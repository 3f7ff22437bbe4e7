#include "host/cli/dispatch.h"

#include "host/base/suggest.h"
#include "host/cli/completion.h"
#include "host/cli/examples.h"
#include "host/cli/messages.h"

#include <stdio.h>

static void print_help(const struct command_set *set, FILE *out)
{
	fprintf(out, "usage: %s\n\n%s\n\nCommands:\n", set->synopsis, set->description);
	for (const struct command *command = set->commands; command->name; command++)
		fprintf(out, "  %-15s%s\n", command->name, command->help);
	examples_print(set->parent ? set->parent : "", out);
}

static GPtrArray *list_names(const struct command_set *set)
{
	GPtrArray *names = g_ptr_array_new();

	for (const struct command *command = set->commands; command->name; command++)
		g_ptr_array_add(names, (char *)command->name);
	return names;
}

static int refuse(const struct command_set *set, const char *word)
{
	g_autoptr(GPtrArray) names = list_names(set);
	g_autofree char *suggestion = suggest_text(word, names),
			*parent = set->parent ? g_strconcat(set->parent, " ", NULL) : g_strdup("");

	if (*word == '-')
		message_print("flags follow the command, so %s cannot come first (see kvmprof %s--help)",
			      word, parent);
	else
		message_print("unknown %scommand \"%s\"%s; kvmprof %s--help lists them", parent, word,
			      suggestion, parent);
	return EXIT_USAGE;
}

static int complete(const struct command_set *set, const char *typed)
{
	for (const struct command *command = set->commands; command->name; command++) {
		if (g_str_has_prefix(command->name, typed))
			puts(command->name);
	}
	return 0;
}

int command_set_run(const struct command_set *set, char **argv)
{
	char **word = argv + (set->parent ? 2 : 1);

	if (!*word) {
		print_help(set, stderr);
		return EXIT_USAGE;
	}
	bool wants_help = g_strv_contains((const char *[]){ "help", "--help", "-h", NULL }, *word);
	bool completes = g_str_equal(*word, COMPLETE_FLAG) && word[1];
	if (wants_help && !word[1]) {
		print_help(set, stdout);
		return 0;
	}
	if (completes && !word[2])
		return complete(set, word[1]);
	/* Both requests are the command's to answer, so they move behind its name. */
	if (wants_help || completes) {
		word[0] = word[1];
		word[1] = wants_help ? "--help" : COMPLETE_FLAG;
	}
	for (const struct command *command = set->commands; command->name; command++) {
		if (g_str_equal(*word, command->name))
			return command->run(argv);
	}
	return refuse(set, *word);
}
