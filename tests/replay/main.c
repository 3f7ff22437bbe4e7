/*
 * usage: replay TRANSCRIPT RECORDING [without-captures=N | without-memory | without-sp | as-it-is]
 * Runs a worker on a transcript, and writes what it gives as a recording of one VM, whose pid is 100. It
 * fails unless the worker asks for the same things and gives the same bytes as it did in the lab. An edit
 * lifts that:
 * - without-captures=N leaves out every Nth capture, as a full ring would;
 * - without-memory makes the guest's RAM unreadable from the first capture on;
 * - without-sp leaves out the second of each pair that --sampler compare has made;
 * - as-it-is changes nothing, to try a changed worker on an older transcript.
 */
#include "guest/capture/capture.h"
#include "guest/vm/result_checker.h"
#include "host/perfdata/notes/drops.h"
#include "host/perfdata/record_encode.h"
#include "host/perfdata/writer.h"
#include "tests/replay/replayer.h"

#include <err.h>
#include <fcntl.h>

enum {
	VM = 100
};

struct rebuilt {
	struct writer *writer;
	const struct event *event;
	GQueue samples; /* The struct record that wait for their chains. */
	struct sp_comparison comparison;
	uint64_t drops[DROP_CAUSES], waits;
};

static void check(struct error *failure)
{
	if (failure)
		errx(1, "%s", error_message(failure));
}

static void add_note(void *rebuilt, const struct note *note)
{
	writer_add_note(((struct rebuilt *)rebuilt)->writer, note);
}

static void add_kernel(void *rebuilt, const struct kernel_symbols *outline, const GPtrArray *notes)
{
	for (size_t i = 0; i < notes->len; i++)
		add_note(rebuilt, notes->pdata[i]);
}

static void add_sample(struct rebuilt *rebuilt, struct result_checker *checker, struct cursor payload)
{
	g_autofree struct record *sample = g_queue_pop_head(&rebuilt->samples);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct chain_result result;
	struct chain chain;

	if (!sample || !cursor_copy(&payload, &result, sizeof(result)) || result.drop_cause >= DROP_CAUSES)
		errx(1, "a chain has no sample");
	check(result_checker_pass_chain(checker, cursor_rest(&payload), &chain));
	rebuilt->drops[result.drop_cause]++;
	sample->misc = result.cpumode;
	record_encode_sample(sample, chain.words, chain.count, bytes);
	writer_add_bytes(rebuilt->writer, bytes->data, bytes->len);
}

static void list_samples(struct rebuilt *rebuilt, const struct replayer *replayer)
{
	for (size_t i = 0; i < replayer->entries->len; i++) {
		const struct replayed_entry *entry =
			&g_array_index(replayer->entries, struct replayed_entry, i);
		struct cursor inputs = cursor_make(entry->answer, entry->header.answer.size, false);
		struct guest_sample sample;
		for (struct message input;
		     entry->header.request.kind == ASK_INPUTS && message_next(&inputs, &input);) {
			if (input.kind != INPUT_SAMPLE ||
			    !cursor_copy(&input.payload, &sample, sizeof(sample)) || !sample.wants_chain)
				continue;
			struct record record = {
				PERF_RECORD_SAMPLE,  0,		 rebuilt->event,	input.time_ns, VM,
				(int32_t)sample.tid, sample.cpu, .sample.ip = sample.ip
			};
			g_queue_push_tail(&rebuilt->samples, g_memdup2(&record, sizeof(record)));
		}
	}
}

static void take_results(struct rebuilt *rebuilt, const GByteArray *results)
{
	struct guest_sink sink = { NULL, add_note, add_kernel, NULL, table_numbers_create(false), rebuilt };
	struct number_blocks numbers = { 0 };
	SCOPED(result_checker_release)
	struct result_checker *checker = result_checker_create(VM, 1, &numbers);
	struct cursor cur = cursor_make(results->data, results->len, false);

	for (struct message result; message_next(&cur, &result);) {
		if (result.kind == RESULT_CHAIN)
			add_sample(rebuilt, checker, result.payload);
		else if (result.kind == RESULT_NOTE)
			check(result_checker_pass_note(checker, result.time_ns, UINT64_MAX, result.payload,
						       &sink));
		else if (result.kind == RESULT_WAIT)
			rebuilt->waits++;
		else if (result.kind == RESULT_COMPARISON)
			sp_comparison_add(&rebuilt->comparison, result.payload);
	}
	table_numbers_destroy(sink.tables);
	if (rebuilt->samples.length)
		errx(1, "%u samples got no chain", rebuilt->samples.length);
}

static void print_verdicts(const char *label, struct sp_verdicts verdicts)
{
	printf("%s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n", label,
	       verdicts.equal, verdicts.cut, verdicts.wrong);
}

/* Prints the count of samples for each cause of a drop, and the comparison of --sampler compare. */
static void write_recording(const struct replayer *replayer, const char *path)
{
	SCOPED(fd_release) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct event_list events;
	struct event *event = replayer_init_events(&events);
	struct rebuilt rebuilt = { writer_create(fd, false, &events), event };
	list_samples(&rebuilt, replayer);
	take_results(&rebuilt, replayer->results);
	check(writer_finish(rebuilt.writer));
	for (int cause = 0; cause < DROP_CAUSES; cause++) {
		if (rebuilt.drops[cause])
			printf("%s %" G_GUINT64_FORMAT "\n", cause ? drop_cause_key(cause) : "unwound",
			       rebuilt.drops[cause]);
	}
	if (rebuilt.waits)
		printf("waits %" G_GUINT64_FORMAT "\n", rebuilt.waits);
	print_verdicts("compared", rebuilt.comparison.kernel);
	print_verdicts("compared-user", rebuilt.comparison.user);
	writer_destroy(rebuilt.writer);
	event_list_deinit(&events);
}

/* The entries point into a private copy of the transcript. */
static void edit(struct replayer *replayer, const char *how)
{
	uint64_t every = g_str_has_prefix(how, "without-captures=")
				 ? g_ascii_strtoull(strchr(how, '=') + 1, NULL, 10)
				 : 0;
	uint64_t captures = 0;
	bool hides_sp = g_str_equal(how, "without-sp");

	if (!every && !hides_sp && !g_str_equal(how, "without-memory"))
		errx(2, "there is no edit %s", how);
	for (size_t i = 0; i < replayer->entries->len; i++) {
		struct replayed_entry *entry = &g_array_index(replayer->entries, struct replayed_entry, i);
		struct cursor inputs = cursor_make(entry->answer, entry->header.answer.size, false);
		if (entry->header.request.kind == ASK_RAM && captures && !every && !hides_sp)
			entry->header.answer.size = 0;
		struct message input;
		for (size_t at = 0; entry->header.request.kind == ASK_INPUTS && message_next(&inputs, &input);
		     at = inputs.pos) {
			captures += input.kind == INPUT_CAPTURE;
			struct capture capture;
			bool has_sp = input.kind == INPUT_CAPTURE &&
				      cursor_copy(&input.payload, &capture, sizeof(capture)) &&
				      capture.flags & CAPTURE_HAS_SP;
			if (hides_sp ? has_sp
			    : every  ? input.kind == INPUT_CAPTURE && captures % every == 0
				     : input.kind == INPUT_POLL && captures)
				memset((uint8_t *)entry->answer + at, 0xff, sizeof(input.kind));
		}
	}
}

int main(int argc, char **argv)
{
	g_autofree char *transcript = NULL;
	struct replayer replayer;
	size_t size;

	if (argc < 3 || !g_file_get_contents(argv[1], &transcript, &size, NULL))
		errx(2, "usage: replay TRANSCRIPT RECORDING [EDIT]");
	replayer_init(&replayer, cursor_make(transcript, size, false));
	if (argv[3] && !g_str_equal(argv[3], "as-it-is"))
		edit(&replayer, argv[3]);
	replayer_run(&replayer);
	const GByteArray *now = replayer.results, *then = replayer.saved_results;
	if (!argv[3] && (replayer.unmatched || !then->len || now->len != then->len ||
			 memcmp(now->data, then->data, now->len) != 0))
		errx(1,
		     "the worker made %" G_GUINT64_FORMAT
		     " other requests, and gave %u bytes for %u that differ",
		     replayer.unmatched, now->len, then->len);
	write_recording(&replayer, argv[2]);
	replayer_deinit(&replayer);
	return 0;
}
