#include "tests/replay/replayer.h"

#include "guest/worker/worker.h"
#include "host/base/io.h"

#include <errno.h>
#include <sys/mman.h>

static GBytes *key_of(const struct request *request)
{
	GByteArray *key = g_byte_array_new();

	bytes_put_u32(key, request->kind);
	bytes_put(key, request->arguments, sizeof(request->arguments));
	bytes_put(key, request->payload, request->size);
	return g_byte_array_free_to_bytes(key);
}

static const struct replayed_entry *entry_at(const struct replayer *replayer, size_t index)
{
	return &g_array_index(replayer->entries, struct replayed_entry, index);
}

static void index_entry(struct replayer *replayer, const struct replayed_entry *entry)
{
	const struct request_header *header = &entry->header.request;
	g_autoptr(GBytes) key = key_of(&(struct request){
		header->kind, { header->arguments[0], header->arguments[1] }, entry->request, header->size });
	GArray *indices = g_hash_table_lookup(replayer->by_request, key);

	if (!indices) {
		indices = g_array_new(FALSE, FALSE, sizeof(guint));
		g_hash_table_insert(replayer->by_request, TAKE(key), indices);
	}
	g_array_append_val(indices, replayer->entries->len);
}

static size_t next_batch(const struct replayer *replayer, size_t index)
{
	while (index < replayer->entries->len && entry_at(replayer, index)->header.request.kind != ASK_INPUTS)
		index++;
	return index;
}

static const struct replayed_entry *find_answer(struct replayer *replayer, const struct request *request)
{
	g_autoptr(GBytes) key = key_of(request);
	const GArray *indices = g_hash_table_lookup(replayer->by_request, key);
	guint low = 0;

	for (guint high = indices ? indices->len : 0; low < high;) {
		guint middle = (low + high) / 2;
		if (g_array_index(indices, guint, middle) < replayer->next)
			low = middle + 1;
		else
			high = middle;
	}
	if (indices && low < indices->len && g_array_index(indices, guint, low) < replayer->batch_end) {
		replayer->next = g_array_index(indices, guint, low) + 1;
		return entry_at(replayer, replayer->next - 1);
	}
	replayer->unmatched++;
	return indices ? entry_at(replayer, g_array_index(indices, guint, low ? low - 1 : 0)) : NULL;
}

static int file_with(const void *content, size_t size)
{
	int fd = memfd_create("replay", MFD_CLOEXEC);

	error_destroy(io_write_all(fd, content, size));
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static void give(const struct replayed_entry *entry, struct answer *answer)
{
	if (!entry) {
		answer_fail(answer, error_from_errno(ENOENT, "the transcript has no answer"));
		return;
	}
	answer->header = entry->header.answer;
	bytes_put(answer->payload, entry->answer, entry->header.answer.size);
	answer->fd = entry->header.has_file ? file_with(entry->file, entry->header.file_size) : -1;
}

void replayer_give_first(const struct replayer *replayer, const struct request *request,
			 struct answer *answer)
{
	g_autoptr(GBytes) key = key_of(request);
	const GArray *indices = g_hash_table_lookup(replayer->by_request, key);

	give(indices ? entry_at(replayer, g_array_index(indices, guint, 0)) : NULL, answer);
}

static bool exchange(struct link *link, const struct request *request, struct answer *answer)
{
	struct replayer *replayer = (struct replayer *)link;
	const struct replayed_entry *entry;

	if (request->kind == TELL_RESULTS) {
		if (!replayer->has_ended)
			bytes_put(replayer->results, request->payload, request->size);
		return true;
	}
	if (request->kind == ASK_INPUTS) {
		replayer->has_ended = replayer->batch_end == replayer->entries->len;
		if (replayer->has_ended)
			return false;
		entry = entry_at(replayer, replayer->batch_end);
		replayer->next = replayer->batch_end + 1;
		replayer->batch_end = next_batch(replayer, replayer->next);
	} else {
		entry = find_answer(replayer, request);
	}
	give(entry, answer);
	return true;
}

void replayer_init(struct replayer *replayer, struct cursor transcript)
{
	*replayer = (struct replayer){
		.link = { exchange },
		.entries = g_array_new(FALSE, FALSE, sizeof(struct replayed_entry)),
		.by_request =
			g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
					      (GDestroyNotify)g_array_unref),
		.results = g_byte_array_new(),
		.saved_results = g_byte_array_new(),
	};
	for (struct replayed_entry entry; cursor_copy(&transcript, &entry.header, sizeof(entry.header));) {
		entry.request = cursor_take(&transcript, entry.header.request.size);
		entry.answer = cursor_take(&transcript, entry.header.answer.size);
		entry.file = cursor_take(&transcript, entry.header.file_size);
		if (transcript.overrun)
			break;
		if (entry.header.request.kind == TELL_RESULTS) {
			bytes_put(replayer->saved_results, entry.request, entry.header.request.size);
			continue;
		}
		index_entry(replayer, &entry);
		g_array_append_val(replayer->entries, entry);
	}
	replayer->batch_end = next_batch(replayer, 0);
}

void replayer_deinit(struct replayer *replayer)
{
	link_deinit(&replayer->link);
	g_array_unref(replayer->entries);
	g_hash_table_unref(replayer->by_request);
	g_byte_array_unref(replayer->results);
	g_byte_array_unref(replayer->saved_results);
}

void replayer_run(struct replayer *replayer)
{
	SCOPED(fd_release) int spool = -1;

	error_destroy(io_spool_create(&spool));
	worker_run(&replayer->link, spool);
}

struct event *replayer_init_events(struct event_list *events)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE,
					sizeof(attr),
					PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = 1,
					.sample_type = MADE_SAMPLE_FIELDS,
					.sample_id_all = true };

	event_list_init(events);
	struct event *event = event_list_add(events, &attr);
	event_list_add_ids(events, event, cursor_make(&(uint64_t){ 1 }, sizeof(uint64_t), false));
	return event;
}
