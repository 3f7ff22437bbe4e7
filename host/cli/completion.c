#include "host/cli/completion.h"

#include "guestmount/domains.h"
#include "host/base/text.h"
#include "host/cli/flags/output_flags.h"
#include "host/output/report/perf_fields.h"
#include "host/output/script/script_fields.h"

#include <string.h>

/* What the words before the last have settled. */
struct context {
	struct bound_flag awaiting; /* The flag whose value comes next, if any. */
	const char *uri;
	char **operands; /* The first word that can no longer be a flag, or NULL. */
};

static void offer(const char *kept, const char *word, const char *typed)
{
	g_autofree char *whole = g_strconcat(kept, word, NULL), *shown = text_printable(whole);

	if (g_str_has_prefix(whole, typed))
		puts(shown);
}

static void offer_flags(const GArray *bound, const char *typed)
{
	for (size_t i = 0; i < bound->len; i++) {
		const struct flag *flag = g_array_index(bound, struct bound_flag, i).flag;
		if (flag->help)
			offer("--", flag->name, typed);
	}
	offer("--", "help", typed);
}

/* The line is often meant for sudo, so the default is qemu:///system, not the user's qemu:///session. */
static void offer_domains(const char *uri, const char *typed)
{
	g_autoptr(GPtrArray) names = NULL;

	if (error_discard(domains_list(uri || g_getenv("LIBVIRT_DEFAULT_URI") ? uri : "qemu:///system", NULL,
				       &names)))
		return;
	for (size_t i = 0; i < names->len; i++)
		offer("", names->pdata[i], typed);
}

static bool accepts(const struct bound_flag *binding, const char *value)
{
	return !error_discard(binding->flag->parse(binding->flag, value, binding->field));
}

/* Text that holds all of a flag's choices, among other words. */
static char *text_with_choices(const struct flag *flag)
{
	if (g_str_has_prefix(flag->argument, "KEY")) {
		g_autofree char *keys = output_key_names(), *figures = perf_figure_names();
		return g_strconcat(keys, " ", figures, NULL);
	}
	return g_str_equal(flag->name, "fields") ? script_fields_list()
						 : g_strdup(flag->help ? flag->help : "");
}

/* The flag's own parser tells its choices from the other words, so none is offered that it would refuse. */
static void offer_choices(const struct bound_flag *binding, const char *typed)
{
	const struct flag *flag = binding->flag;
	g_autofree char *text = text_with_choices(flag);
	g_auto(GStrv) words = g_strsplit_set(text, " ,;:()[]", -1);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	bool is_list = g_str_equal(flag->argument, "LIST") || g_str_has_suffix(flag->argument, ",...");
	const char *last = is_list && strrchr(typed, ',') ? strrchr(typed, ',') + 1 : typed;
	g_autofree char *kept = g_strndup(typed, (size_t)(last - typed) + (is_list ? strspn(last, "+-") : 0));

	if (accepts(binding, "any-text-at-all"))
		return;
	for (char **word = words; *word; word++) {
		if (g_ascii_isalpha(**word) && g_hash_table_add(seen, *word) && accepts(binding, *word))
			offer(kept, *word, typed);
	}
}

static void offer_values(const struct context *context, const char *typed)
{
	const struct flag *flag = context->awaiting.flag;

	if (strstr(flag->argument, "FILE") ||
	    g_strv_contains((const char *[]){ "IMAGE", "RECORDING", NULL }, flag->argument))
		puts(":files");
	else if (g_str_equal(flag->argument, "DIR"))
		puts(":directories");
	else if (g_str_equal(flag->name, "pid") && flag->parse == flag_add_numbers)
		puts(":pids");
	else if (g_str_equal(flag->name, "domain"))
		offer_domains(context->uri, typed);
	else
		offer_choices(&context->awaiting, typed);
}

/* The flag that takes the word after @word as its value, as in "--sort" or "-gF". */
static struct bound_flag find_awaiting(const GArray *bound, const char *word)
{
	const struct bound_flag *binding = word[1] == '-' ? flags_find_name(bound, word + 2) : NULL;

	for (const char *at = word + 1; word[1] != '-' && *at; at++) {
		binding = flags_find_code(bound, *at);
		if (!binding || (binding->flag->argument && at[1]))
			return (struct bound_flag){ 0 };
	}
	return binding && binding->flag->argument && binding->flag->argument[1] != '='
		       ? *binding
		       : (struct bound_flag){ 0 };
}

/* A value that may be left out never starts with a dash. */
static bool is_value(const struct context *context, const char *word)
{
	return context->awaiting.flag && (*context->awaiting.flag->argument != '[' || *word != '-');
}

static struct context read_context(char **words, const struct usage *usage, const GArray *bound)
{
	struct context context = { 0 };

	for (; words[1] && !context.operands; words++) {
		if (is_value(&context, *words)) {
			context.uri =
				g_str_equal(context.awaiting.flag->name, "connect") ? *words : context.uri;
			context.awaiting.flag = NULL;
		} else if (g_str_equal(*words, "--")) {
			context.operands = words + 1;
		} else if (**words == '-') {
			context.awaiting = find_awaiting(bound, *words);
		} else if (usage->operands == OPERANDS_LAST) {
			context.operands = words;
		}
	}
	return context;
}

void completion_print(char **words, const struct usage *usage, const struct flag_group *groups)
{
	g_autoptr(GArray) bound = flags_bind(groups);
	struct context context = read_context(words, usage, bound);
	const char *typed = words[g_strv_length(words) - 1];

	if (context.operands && usage->operands == OPERANDS_LAST)
		printf(":command %u\n", g_strv_length(context.operands));
	else if (!context.operands && is_value(&context, typed))
		offer_values(&context, typed);
	else if (*typed == '-' || usage->operands == NO_OPERANDS ||
		 (!*typed && usage->operands == OPERANDS_LAST))
		offer_flags(bound, typed);
	else if (usage->operands == OPERANDS_LAST)
		puts(":command 1");
	else if (!strstr(usage->synopsis, "SYMBOL"))
		puts(":files");
}
