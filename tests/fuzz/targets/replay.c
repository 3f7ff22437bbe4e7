/*
 * Input: changes to what a worker was told in the lab, each a struct change. The worker's results then go
 * through the recorder's checks. The transcripts come from the lab's tests, so those must have run.
 */
#include "guest/vm/result_checker.h"
#include "tests/fuzz/fuzz.h"
#include "tests/replay/replayed_arch.h"
#include "tests/replay/replayer.h"

struct change {
	uint32_t entry, offset; /* Each wraps around. */
	uint64_t bits; /* These are flipped in that entry's answer or file. */
};

/* The gate saves the first two. The others are used once their rows of the matrix have run. */
static const struct transcript {
	const char *path, *arch;
} transcripts[] = {
	{ "build/replay/db.transcript", "x86_64" },
	{ "build/replay/testprog.transcript", "x86_64" },
	{ "build/replay/intel.transcript", "x86_64" },
	{ "build/replay/mix.transcript", "x86_64" },
	{ "build/replay/waits.transcript", "x86_64" },
	{ "build/arm64/replay/workload.transcript", "aarch64" },
};

/* The options and the framing of inputs are the recorder's, but bending them does no harm either. */
static void apply(struct replayer *replayer, struct change change)
{
	const struct replayed_entry *entry = &g_array_index(replayer->entries, struct replayed_entry,
							    change.entry % replayer->entries->len);
	size_t size = entry->header.has_file ? entry->header.file_size : entry->header.answer.size;
	uint8_t *bytes = (uint8_t *)(entry->header.has_file ? entry->file : entry->answer);

	for (size_t i = 0; size && i < sizeof(change.bits); i++)
		bytes[(change.offset + i) % size] ^= (uint8_t)(change.bits >> 8 * i);
}

static void ignore_note(void *context, const struct note *note)
{
}

static void ignore_kernel(void *context, const struct kernel_symbols *outline, const GPtrArray *notes)
{
}

static bool results_pass(const GByteArray *results)
{
	struct guest_sink sink = { NULL, ignore_note, ignore_kernel, NULL, table_numbers_create(false) };
	struct number_blocks numbers = { 0 };
	SCOPED(result_checker_release) struct result_checker *checker = result_checker_create(1, 1, &numbers);
	struct cursor cur = cursor_make(results->data, results->len, false);
	struct chain chain;
	bool passes = results->len;

	for (struct message result; passes && message_next(&cur, &result);) {
		if (result.kind == RESULT_NOTE)
			passes = !error_discard(result_checker_pass_note(checker, result.time_ns, UINT64_MAX,
									 result.payload, &sink));
		else if (result.kind == RESULT_CHAIN &&
			 cursor_take(&result.payload, sizeof(struct chain_result)))
			passes = !error_discard(
				result_checker_pass_chain(checker, cursor_rest(&result.payload), &chain));
	}
	table_numbers_destroy(sink.tables);
	return passes;
}

bool fuzz_one(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_make(data, size, false);
	const struct transcript *chosen = &transcripts[cursor_u8(&input) % G_N_ELEMENTS(transcripts)];
	g_autofree char *transcript = NULL;
	size_t transcript_size;

	if (!g_file_get_contents(chosen->path, &transcript, &transcript_size, NULL))
		return false;
	replayed_arch_set(chosen->arch);
	SCOPED(replayer_deinit) struct replayer replayer;
	replayer_init(&replayer, cursor_make(transcript, transcript_size, false));
	for (struct change change; cursor_copy(&input, &change, sizeof(change));)
		apply(&replayer, change);
	replayer_run(&replayer);
	return results_pass(replayer.results);
}

/* The changes are spread over the transcript, and flip nothing until the fuzzer sets their bits. */
void fuzz_write_seeds(const char *directory)
{
	for (size_t index = 0; index < G_N_ELEMENTS(transcripts); index++) {
		if (index >= 2 && !g_file_test(transcripts[index].path, G_FILE_TEST_EXISTS))
			continue;
		g_autofree char *name = g_path_get_basename(transcripts[index].path);
		g_autoptr(GByteArray) seed = g_byte_array_new();
		bytes_put_u8(seed, (uint8_t)index);
		for (uint32_t i = 1; i <= 64; i++)
			bytes_put(seed, &(struct change){ i * 2654435761U, i * 40503 * 8 },
				  sizeof(struct change));
		fuzz_add_seed(directory, name, seed->data, seed->len);
	}
}
