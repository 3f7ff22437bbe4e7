#include "host/cli/flags/flags.h"

#include "host/base/suggest.h"
#include "host/cli/completion.h"
#include "host/cli/examples.h"
#include "host/cli/messages.h"
#include "host/output/grid.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* getopt_long() rather than GOption, which cannot read perf's -F99. */
enum {
	FIRST_LONG_CODE = 256,
	HELP_COLUMN = 27,
	HELP_WIDTH = 80,
};

static void print_flag(const struct flag *flag)
{
	g_autofree char *letter = flag->letter ? g_strdup_printf("-%c,", flag->letter) : g_strdup("");
	int width = printf("  %3s --%s %s", letter, flag->name, flag->argument ? flag->argument : "");

	if (width >= HELP_COLUMN)
		printf("\n%*s%s\n", HELP_COLUMN, "", flag->help);
	else
		printf("%*s%s\n", HELP_COLUMN - width, "", flag->help);
}

static void print_help(const char *command, const struct usage *usage, const struct flag_group *groups)
{
	g_auto(GStrv) lines = g_strsplit(usage->description, "\n", -1);

	printf("usage: %s\n\n", usage->synopsis);
	for (char **line = lines; *line; line++)
		paragraph_write("", *line, HELP_WIDTH, stdout);
	for (const struct flag_group *group = groups; group->flags; group++) {
		if (group->title)
			printf("\n%s:\n", group->title);
		for (const struct flag *flag = group->flags; flag->name; flag++) {
			if (flag->help)
				print_flag(flag);
		}
	}
	if (usage->print_more)
		usage->print_more();
	examples_print(command, stdout);
}

int flags_misuse(const char *command, struct error *err)
{
	message_print("%s (see kvmprof %s --help)", error_message(err), command);
	error_destroy(err);
	return EXIT_USAGE;
}

GArray *flags_bind(const struct flag_group *groups)
{
	GArray *bound = g_array_new(FALSE, FALSE, sizeof(struct bound_flag));

	for (const struct flag_group *group = groups; group->flags; group++) {
		for (const struct flag *flag = group->flags; flag->name; flag++) {
			struct bound_flag binding = { flag, (char *)group->settings + flag->offset };
			g_array_append_val(bound, binding);
		}
	}
	return bound;
}

static void describe_to_getopt(const GArray *bound, GArray *long_options, GString *letters)
{
	for (size_t i = 0; i < bound->len; i++) {
		const struct flag *flag = g_array_index(bound, struct bound_flag, i).flag;
		int takes = !flag->argument	     ? no_argument
			    : *flag->argument == '[' ? optional_argument
						     : required_argument;
		struct option option = { flag->name, takes, NULL, FIRST_LONG_CODE + (int)i };
		g_array_append_val(long_options, option);
		if (flag->letter)
			g_string_append_printf(letters, "%c%.*s", flag->letter, takes, "::");
	}
	g_array_append_vals(long_options, &(struct option){ "help", no_argument, NULL, 'h' }, 1);
}

const struct bound_flag *flags_find_code(const GArray *bound, int code)
{
	for (size_t i = 0; i < bound->len; i++) {
		const struct bound_flag *binding = &g_array_index(bound, struct bound_flag, i);
		if (code == FIRST_LONG_CODE + (int)i || code == binding->flag->letter)
			return binding;
	}
	return NULL;
}

const struct bound_flag *flags_find_name(const GArray *bound, const char *name)
{
	for (size_t i = 0; i < bound->len; i++) {
		const struct bound_flag *binding = &g_array_index(bound, struct bound_flag, i);
		if (g_str_equal(name, binding->flag->name))
			return binding;
	}
	return NULL;
}

static struct error *explain_unknown(const GArray *bound, const char *word)
{
	const char *start = word + strspn(word, "-");
	g_autofree char *name = g_strndup(start, strcspn(start, "="));
	g_autoptr(GPtrArray) known = g_ptr_array_new();

	if (start - word == 2 && flags_find_name(bound, name))
		return error_new("--%s takes no value", name);
	for (size_t i = 0; i < bound->len; i++)
		g_ptr_array_add(known, (char *)g_array_index(bound, struct bound_flag, i).flag->name);
	g_ptr_array_add(known, "help");
	const char *nearest = strlen(name) > 1 ? suggest_nearest(name, known) : NULL;
	return nearest ? error_new("unknown flag %s; did you mean --%s?", word, nearest)
		       : error_new("unknown flag %s", word);
}

/* An abbreviation that works today would break when a flag is added, so none is accepted. */
static bool is_spelt_out(const char *word, const struct flag *flag)
{
	return !g_str_has_prefix(word, "--") || strcspn(word + 2, "=") == strlen(flag->name);
}

/* The word that getopt_long() will read next, as it steps over operands. */
static const char *next_flag(char **argv)
{
	char **word = argv + optind;

	while (*word && **word != '-')
		word++;
	return *word ? *word : "";
}

int flags_parse(char **argv, const struct usage *usage, const struct flag_group *groups, char ***ret_operands)
{
	g_autoptr(GArray) bound = flags_bind(groups);
	g_autoptr(GArray) long_options = g_array_new(TRUE, TRUE, sizeof(struct option));
	g_autoptr(GString) letters = g_string_new(usage->operands == OPERANDS_LAST ? "+:h" : ":h");
	const char *command = usage->command ? usage->command : argv[0];
	int argc = (int)g_strv_length(argv), code;

	if (argc > 2 && g_str_equal(argv[1], COMPLETE_FLAG)) {
		completion_print(argv + 2, usage, groups);
		return 0;
	}
	describe_to_getopt(bound, long_options, letters);
	for (const char *word = next_flag(argv);
	     (code = getopt_long(argc, argv, letters->str, (struct option *)long_options->data, NULL)) != -1;
	     word = next_flag(argv)) {
		const struct bound_flag *binding = flags_find_code(bound, code);
		if (code == 'h') {
			print_help(command, usage, groups);
			return 0;
		}
		if (code == ':')
			return flags_misuse(command, error_new("%s needs a value", word));
		if (!binding || !is_spelt_out(word, binding->flag))
			return flags_misuse(command, explain_unknown(bound, word));
		const char *value = optarg;
		if (!value && binding->flag->argument && binding->flag->argument[1] != '=' && argv[optind] &&
		    *argv[optind] != '-')
			value = argv[optind++];
		struct error *err = binding->flag->parse(binding->flag, value, binding->field);
		if (err)
			return flags_misuse(command, error_wrap(err, "--%s", binding->flag->name));
	}
	if (argv[optind] && usage->operands == NO_OPERANDS)
		return flags_misuse(command, error_new("unexpected argument \"%s\"", argv[optind]));
	if (ret_operands)
		*ret_operands = argv[optind] ? argv + optind : NULL;
	return FLAGS_PARSED;
}
