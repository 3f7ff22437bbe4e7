/*
 * usage: replay-cost ARCH TRANSCRIPT
 * Prints what a worker's samples cost on replay, in the latter two thirds of them: their number, the ns of
 * CPU for each, the ns for copying its capture, and the capture's bytes. Then the ms for all before, and the
 * KiB that it holds.
 */
#include "tests/replay/replayed_arch.h"
#include "tests/replay/replayer.h"

#include <err.h>
#include <malloc.h>

struct mark {
	uint64_t cpu_ns, samples, bytes;
	size_t memory;
};

struct timed_replayer {
	struct replayer replayer;
	bool (*exchange)(struct link *link, const struct request *request, struct answer *answer);
	GArray *marks; /* One before each batch of inputs. */
	uint64_t copy_ns, own_ns;
	struct mark now;
};

static uint64_t cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static size_t memory_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static bool exchange(struct link *link, const struct request *request, struct answer *answer)
{
	struct timed_replayer *timed = (struct timed_replayer *)link;

	if (request->kind != ASK_INPUTS)
		return request->kind == TELL_RESULTS || timed->exchange(link, request, answer);
	uint64_t start_ns = cpu_ns();
	timed->now.cpu_ns = start_ns - timed->own_ns;
	timed->now.memory = memory_in_use();
	g_array_append_val(timed->marks, timed->now);
	uint64_t copy_start_ns = cpu_ns();
	bool goes_on = timed->exchange(link, request, answer);
	timed->copy_ns += cpu_ns() - copy_start_ns;
	struct cursor inputs = cursor_make(answer->payload->data, goes_on ? answer->payload->len : 0, false);
	for (struct message input; message_next(&inputs, &input);) {
		timed->now.samples += input.kind == INPUT_SAMPLE;
		timed->now.bytes += input.kind == INPUT_CAPTURE ? input.payload.size : 0;
	}
	timed->own_ns += cpu_ns() - start_ns;
	return goes_on;
}

int main(int argc, char **argv)
{
	struct timed_replayer timed = { .marks = g_array_new(FALSE, FALSE, sizeof(struct mark)) };
	g_autofree char *transcript = NULL;
	size_t size;

	if (argc != 3 || !g_file_get_contents(argv[2], &transcript, &size, NULL))
		errx(2, "usage: replay-cost ARCH TRANSCRIPT");
	replayed_arch_set(argv[1]);
	replayer_init(&timed.replayer, cursor_make(transcript, size, false));
	timed.exchange = timed.replayer.link.exchange;
	timed.replayer.link.exchange = exchange;
	struct mark start = { cpu_ns(), .memory = memory_in_use() };
	replayer_run(&timed.replayer);
	if (timed.replayer.unmatched || timed.now.samples < 300)
		errx(1, "the transcript is too short, or another worker's");
	const struct mark *first = (const struct mark *)timed.marks->data, *last = first;
	while (first->samples < timed.now.samples / 3)
		first++;
	while (last->samples < timed.now.samples)
		last++;
	uint64_t samples = MAX(last->samples - first->samples, 1);
	printf("%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT
	       " %" G_GUINT64_FORMAT " %zu\n",
	       samples, (last->cpu_ns - first->cpu_ns) / samples, timed.copy_ns / timed.now.samples,
	       timed.now.bytes / timed.now.samples, (first->cpu_ns - start.cpu_ns) / 1000000,
	       (last->memory - start.memory) / 1024);
	replayer_deinit(&timed.replayer);
	g_array_unref(timed.marks);
	return 0;
}
