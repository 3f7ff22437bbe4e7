#include "host/cli/flags/stack_flags.h"

struct error *flag_set_regex(const struct flag *flag, const char *value, void *field)
{
	g_autoptr(GError) failure = NULL;

	g_clear_pointer((GRegex **)field, g_regex_unref);
	*(GRegex **)field = g_regex_new(value, G_REGEX_RAW, 0, &failure);
	return failure ? error_new("%s", failure->message) : NULL;
}

#define AT(field) offsetof(struct stack_options, field)

const struct flag stack_flag_table[] = {
	{ 0, "inline", NULL, flag_set_true, AT(shape.inlines), "inlined functions are frames of their own" },
	{ 0, "no-inline", NULL, flag_set_true, AT(no_inlines) },
	{ 0, "max-stack", "N", flag_set_count, AT(shape.max_depth), "keep only the N innermost frames" },
	{ 0, "ignore-callees", "REGEX", flag_set_regex, AT(shape.ignore_callees),
	  "these functions take the samples of what they call" },
	{ 'U', "hide-unresolved", NULL, flag_set_true, AT(shape.hide_unnamed),
	  "leave out samples and frames that have no name" },
	{ 0, "stitch-lbr", NULL, flag_set_true, AT(stitch),
	  "extend a full LBR stack from the one before it" },
	{ 0, "branch-history", NULL, flag_set_true, AT(branch_history),
	  "put the last branches into each stack (record -b)" },
	{ 0 },
};

void stack_flags_deinit(struct stack_options *stacks)
{
	g_clear_pointer(&stacks->shape.ignore_callees, g_regex_unref);
}
