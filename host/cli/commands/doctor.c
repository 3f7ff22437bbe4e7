#include "host/base/text.h"
#include "host/cli/commands.h"
#include "host/cli/flags/output_flags.h"
#include "host/cli/messages.h"
#include "host/output/grid.h"
#include "host/output/json_values.h"
#include "host/session/checks.h"

enum {
	USUAL_WIDTH = 80
};

struct doctor_flags {
	enum {
		DOCTOR_TEXT,
		DOCTOR_JSON
	} format;
	const char *uri;
};

static struct error *set_format(const struct flag *flag, const char *value, void *field)
{
	return flag_choose(value, (const char *[]){ "text", "json", NULL }, field);
}

static const struct flag doctor_flag_table[] = {
	{ 0, "format", "FORMAT", set_format, offsetof(struct doctor_flags, format), "text or json" },
	{ 0, "connect", "URI", flag_set_text, offsetof(struct doctor_flags, uri), "the libvirt to ask" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof doctor [--format text|json] [--connect URI]",
	.description = "Tries what recording needs of this host and this user, and says what each gap\n"
		       "costs and how to close it. It fails only if no guest could be recorded at all.",
};

static json_t *describe(const struct check *check, const struct finding *finding)
{
	static const char *const verdicts[] = {
		[VERDICT_OK] = "ok", [VERDICT_MISSING] = "missing", [VERDICT_UNKNOWN] = "unknown"
	};
	g_autofree char *seen = text_printable(finding->seen);

	return json_pack("{ss ss ss ss? ss?}", "check", check->name, "verdict", verdicts[finding->verdict],
			 "seen", seen, "cost", finding->verdict == VERDICT_MISSING ? check->cost : NULL,
			 "remedy", finding->remedy);
}

static const char *text_of(const json_t *result, const char *field)
{
	return json_string_value(json_object_get(result, field));
}

static void write_text(const json_t *result)
{
	size_t width = output_columns(stdout) ? output_columns(stdout) : USUAL_WIDTH;
	g_autofree char *lead =
		g_strdup_printf("%-8s %-12s ", text_of(result, "verdict"), text_of(result, "check"));

	paragraph_write(lead, text_of(result, "seen"), width, stdout);
	if (text_of(result, "cost"))
		paragraph_write("           cost:      ", text_of(result, "cost"), width, stdout);
	if (text_of(result, "remedy"))
		paragraph_write("           remedy:    ", text_of(result, "remedy"), width, stdout);
}

static struct error *run(const struct doctor_flags *flags)
{
	json_auto_t *results = json_array();
	bool can_record = true;

	for (const struct check *check = all_checks; check->name; check++) {
		SCOPED(finding_deinit) struct finding finding = check->run(flags->uri);
		json_t *result = describe(check, &finding);
		json_array_append_new(results, result);
		can_record &= finding.verdict == VERDICT_OK || !check->is_essential;
		if (flags->format == DOCTOR_TEXT)
			write_text(result);
	}
	if (flags->format == DOCTOR_JSON)
		json_write_document(json_incref(results), stdout);
	if (fflush(stdout))
		return error_new("cannot write the output");
	return can_record ? NULL : error_new("no guest can be recorded as things are");
}

int command_doctor(char **argv)
{
	struct doctor_flags flags = { 0 };
	const struct flag_group groups[] = { { "Flags", doctor_flag_table, &flags }, { 0 } };

	int status = flags_parse(argv + 1, &usage, groups, NULL);
	return status == FLAGS_PARSED ? message_failure(run(&flags)) : status;
}
