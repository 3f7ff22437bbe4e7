#include "host/cli/dispatch.h"

#include "host/base/suggest.h"
#include "host/cli/completion.h"
#include "host/cli/examples.h"
#include "host/cli/messages.h"

#include <stdbool.h>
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
		message_print("flags follow the command, but for those of perf kvm, so %s cannot come first "
			      "(see kvmprof %s--help)",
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

static const struct command *find_command(const struct command_set *set, const char *name)
{
	for (const struct command *command = set->commands; command->name; command++) {
		if (g_str_equal(name, command->name))
			return command;
	}
	return NULL;
}

static void add_words(GPtrArray *line, char **first, char **end)
{
	for (; first < end; first++)
		g_ptr_array_add(line, g_strdup(*first));
}

/* A request for help or completion is the command's to answer, so it moves behind the name like the flags. */
static int run_command(const struct command *command, char **argv, char **start, const char *request,
		       char **name)
{
	g_autoptr(GPtrArray) line = g_ptr_array_new_with_free_func(g_free);

	add_words(line, argv, start);
	g_ptr_array_add(line, g_strdup(*name));
	if (request)
		g_ptr_array_add(line, g_strdup(request));
	else
		error_destroy(leading_flags_read(&start, command->leading_use, line));
	add_words(line, name + 1, name + g_strv_length(name));
	g_ptr_array_add(line, NULL);
	return command->run((char **)line->pdata);
}

int command_set_run(const struct command_set *set, char **argv)
{
	char **start = argv + (set->parent ? 2 : 1);
	bool completes = !g_strcmp0(*start, COMPLETE_FLAG) && start[1];
	char **word = start + completes;
	SCOPED(error_release) struct error *err = leading_flags_read(&word, 0, NULL);

	if (completes && (err || !*word)) {
		/* The last word is a flag, or a flag's value. */
		fputs(err || *word[-1] == '-' ? "" : ":files\n", stdout);
		return 0;
	}
	if (completes && !word[1])
		return complete(set, *word);
	if (err) {
		message_print("%s", error_message(err));
		return EXIT_USAGE;
	}
	if (!*word) {
		print_help(set, stderr);
		return EXIT_USAGE;
	}
	bool wants_help =
		!completes && g_strv_contains((const char *[]){ "help", "--help", "-h", NULL }, *word);
	if (wants_help && !*++word) {
		print_help(set, stdout);
		return 0;
	}
	const struct command *command = find_command(set, *word);
	if (!command)
		return refuse(set, *word);
	return run_command(command, argv, start,
			   wants_help  ? "--help"
			   : completes ? COMPLETE_FLAG
				       : NULL,
			   word);
}
