#include "host/serve/serve.h"

#include "host/cli/commands.h"
#include "host/cli/flags/live_flags.h"
#include "host/cli/messages.h"

enum {
	SERVE_FREQUENCY_HZ = 99
};

struct serve_flags {
	struct live_flags shared;
	struct serve_options serve;
};

#define AT(field) offsetof(struct serve_flags, field)

static const struct flag server_flag_table[] = {
	{ 0, "listen", "HOST:PORT", flag_set_text, AT(serve.address), "the address, as in 127.0.0.1:9177" },
	{ 0, "token-file", "FILE", flag_set_text, AT(serve.token_path),
	  "has the bearer token that profiles need" },
	{ 0 },
};

static const struct flag sampling_flag_table[] = {
	{ 'F', "freq", "HZ", flag_set_count, AT(shared.record.recording.recorder.sampling.frequency_hz),
	  "samples a second on each CPU (99)" },
	{ 'm', "mmap-pages", "N", flag_set_count, AT(shared.record.ring_pages),
	  "pages in each CPU's buffer (1024)" },
	{ 0, "renew", "SECONDS", flag_set_seconds, AT(shared.live.renew_ns),
	  "replace the recorder after this long (600)" },
	{ 0 },
};

static const struct usage usage = {
	.synopsis = "kvmprof serve --listen HOST:PORT [--token-file FILE] [FLAGS]",
	.description = "Records every VM without end, and serves /metrics for Prometheus and\n"
		       "/debug/pprof/profile?seconds=N for Parca and Grafana Alloy.",
};

int command_serve(char **argv)
{
	struct serve_flags flags = { 0 };
	struct live_flags *shared = &flags.shared;
	struct recording_options *recording = &shared->record.recording;
	const struct flag_group groups[] = {
		{ "Server", server_flag_table, &flags },
		{ "Target", record_process_flags, &shared->record },
		{ "Sampling", sampling_flag_table, &flags },
		{ "Guests", guest_flag_table, &recording->guests },
		{ "Symbols", symbol_flag_table, &shared->record.symbols },
		{ 0 },
	};

	live_flags_init(shared, argv);
	recording->recorder.sampling.stacks = shared->live.stacks = recording->counts_disks = true;
	recording->recorder.sampling.default_hz = SERVE_FREQUENCY_HZ;
	int status = flags_parse(argv + 1, &usage, groups, NULL);
	if (status == FLAGS_PARSED) {
		struct error *err = flags.serve.address
					    ? record_flags_settle(&shared->record)
					    : error_new("give --listen, such as --listen 127.0.0.1:9177: "
							"there is no default address");
		flags.serve.live = shared->live;
		status = err ? flags_misuse(argv[1], err) : message_failure(serve_run(&flags.serve));
	}
	live_flags_deinit(shared);
	return status;
}
