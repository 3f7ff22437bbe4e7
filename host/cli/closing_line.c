#include "host/cli/closing_line.h"

#include "host/base/text.h"
#include "host/cli/messages.h"

#include <inttypes.h>

enum {
	MOST_GUESTS_NAMED = 8
};

static void append_machines(GString *line, const struct recorder_result *result)
{
	uint64_t others = 0;

	g_string_append_printf(line, "host %" PRIu64, result->host_samples);
	for (size_t i = 0; i < result->guests->len; i++) {
		const struct machine_samples *guest =
			&g_array_index(result->guests, struct machine_samples, i);
		if (i >= MOST_GUESTS_NAMED)
			others += guest->samples;
		else if (guest->name)
			g_string_append_printf(line, ", %s %" PRIu64, guest->name, guest->samples);
		else
			g_string_append_printf(line, ", guest/%d %" PRIu64, guest->pid, guest->samples);
	}
	if (others)
		g_string_append_printf(line, ", %u more guests %" PRIu64,
				       result->guests->len - MOST_GUESTS_NAMED, others);
}

static void append_argument(GString *line, const char *flag, const char *value)
{
	bool plain = !value[strspn(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-")];
	g_autofree char *quoted = g_shell_quote(value);

	g_string_append_printf(line, " %s %s", flag, plain ? value : quoted);
}

static void append_counts(GString *line, const struct sampling *sampling,
			  const struct recorder_result *result)
{
	g_autofree char *dropped = drop_list_summarise(result->drops);
	uint64_t total = result->host_samples;

	for (size_t i = 0; i < result->guests->len; i++)
		total += g_array_index(result->guests, struct machine_samples, i).samples;
	if (total || !sampling->no_default_event) {
		g_string_append_printf(line, "%" PRIu64 " sample%s (", total, text_plural(total));
		append_machines(line, result);
		g_string_append(line, "), ");
	}
	if (sampling->exits)
		g_string_append_printf(line, "%" PRIu64 " exit%s, ", result->exits,
				       text_plural(result->exits));
	if (sampling->off_cpu)
		g_string_append_printf(line, "%" PRIu64 " wait%s, ", result->waits,
				       text_plural(result->waits));
	g_string_append_printf(line, "%" PRIu64 " lost%s", result->lost,
			       !result->lost	 ? ""
			       : sampling->exits ? " (raise -m)"
						 : " (raise -m or lower -F)");
	g_string_append(line, dropped);
}

void closing_line_print(const struct record_flags *flags, const struct recorder_result *result)
{
	const struct source_options *symbols = &flags->symbols;
	const char *path = flags->recording.recorder.path;
	g_autoptr(GString) line = g_string_new(NULL);

	append_counts(line, &flags->recording.recorder.sampling, result);
	g_string_append_printf(line, ". Next: %skvmprof %sreport", g_getenv("SUDO_USER") ? "sudo " : "",
			       flags->recording.recorder.sampling.exits ? "stat " : "");
	if (flags->recording.recorder.sampling.off_cpu && !flags->recording.recorder.sampling.exits)
		g_string_append(line, " --off-cpu");
	if (!g_str_equal(path, DEFAULT_RECORDING))
		append_argument(line, "-i", path);
	if (symbols->symfs)
		append_argument(line, "--symfs", symbols->symfs);
	message_print("%s%s", line->str, symbols->guest_code ? " --guest-code" : "");
}

void closing_line_print_period(const struct record_flags *flags, const char *path,
			       const struct recorder_result *result)
{
	g_autoptr(GString) line = g_string_new(NULL);

	append_counts(line, &flags->recording.recorder.sampling, result);
	message_print("%s: %s", path, line->str);
}
