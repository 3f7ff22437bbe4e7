#include "host/perfdata/reading/order.h"

#include <inttypes.h>

struct run {
	const struct stream *file;
	uint64_t start, end;
	uint64_t first_ns;
	size_t rank; /* Its place in the file. */
};

struct open_run {
	struct due_record next;
	size_t rank;
};

/* Aligned to cache lines, since the read-ahead thread writes it at each record while another core works. */
struct order {
	_Alignas(128) struct event_list *events;
	GArray *runs; /* In the second pass, sorted by their first record. */
	uint64_t last_ns;
	bool timeless; /* Some records have no time, so only the file's order relates them to the others. */
	size_t opened, ranks;
	bool sorted, top_is_given;
	GPtrArray *heap; /* Of open runs, the earliest on top. */
};

static void open_run_destroy(struct open_run *run)
{
	stream_deinit(&run->next.stream);
	g_free(run);
}

struct order *order_create(struct event_list *events)
{
	struct order *order = g_aligned_alloc(1, sizeof(*order), _Alignof(struct order));

	*order = (struct order){
		.events = events,
		.runs = g_array_new(FALSE, FALSE, sizeof(struct run)),
		.heap = g_ptr_array_new(),
	};
	return order;
}

void order_destroy(struct order *order)
{
	for (size_t i = 0; i < order->heap->len; i++)
		open_run_destroy(order->heap->pdata[i]);
	g_ptr_array_unref(order->heap);
	g_array_unref(order->runs);
	g_aligned_free(order);
}

void order_add(struct order *order, const struct stream *stream, const struct stream_item *item,
	       uint64_t time_ns)
{
	struct run *last =
		order->runs->len ? &g_array_index(order->runs, struct run, order->runs->len - 1) : NULL;

	if (!last)
		order->timeless = !event_list_at(order->events, 0)->attr.sample_id_all;
	if (order->timeless)
		time_ns = 0;
	if (last && !order->sorted && last->file == stream && time_ns >= order->last_ns) {
		last->end = stream->offset;
	} else {
		struct run run = { stream, item->offset, stream->offset, time_ns, order->ranks++ };
		g_array_append_val(order->runs, run);
	}
	order->last_ns = time_ns;
	order->sorted = false;
}

static bool is_earlier(uint64_t time_ns, size_t rank, uint64_t other_ns, size_t other_rank)
{
	return time_ns != other_ns ? time_ns < other_ns : rank < other_rank;
}

static int compare_runs(const void *left, const void *right)
{
	const struct run *a = left, *b = right;
	return is_earlier(a->first_ns, a->rank, b->first_ns, b->rank) ? -1 : 1;
}

static bool heap_before(const struct order *order, size_t i, size_t j)
{
	const struct open_run *a = order->heap->pdata[i], *b = order->heap->pdata[j];
	return is_earlier(a->next.time_ns, a->rank, b->next.time_ns, b->rank);
}

static void heap_swap(struct order *order, size_t i, size_t j)
{
	void *run = order->heap->pdata[i];
	order->heap->pdata[i] = order->heap->pdata[j];
	order->heap->pdata[j] = run;
}

static void sift_down(struct order *order)
{
	for (size_t at = 0, child; (child = 2 * at + 1) < order->heap->len; at = child) {
		if (child + 1 < order->heap->len && heap_before(order, child + 1, child))
			child++;
		if (!heap_before(order, child, at))
			break;
		heap_swap(order, at, child);
	}
}

static void sift_up(struct order *order)
{
	for (size_t at = order->heap->len - 1; at && heap_before(order, at, (at - 1) / 2); at = (at - 1) / 2)
		heap_swap(order, at, (at - 1) / 2);
}

static struct error *advance(struct order *order, struct due_record *due, bool *found)
{
	struct stream_item *item = &due->item;
	struct record record;

	do
		TRY(stream_next(&due->stream, item, found));
	while (*found && item->header.type >= RECORD_FIRST_TOOL_TYPE);
	if (!*found)
		return NULL;
	due->event = event_list_match(order->events, item->header.type, &item->body);
	if (item->header.type == PERF_RECORD_SAMPLE)
		record_peek_sample(due->event, &item->body, &record);
	else
		record_parse(due->event, item->header, &item->body, &record);
	due->time_ns = record.time_ns;
	return NULL;
}

struct error *due_record_parse(const struct due_record *due, const struct cursor *body, struct record *ret)
{
	const struct stream_item *item = &due->item;

	if (record_parse(due->event, item->header, body, ret))
		return NULL;
	return stream_locate(&due->stream, item->offset,
			     error_new("damaged: a %s record of %" PRIu64
				       " bytes is too short for its fields",
				       record_type_name(item->header.type), item->header.size));
}

static bool next_run_is_due(const struct order *order)
{
	if (order->opened == order->runs->len)
		return false;
	if (!order->heap->len)
		return true;
	const struct run *run = &g_array_index(order->runs, struct run, order->opened);
	const struct open_run *top = order->heap->pdata[0];
	return !order->timeless && is_earlier(run->first_ns, run->rank, top->next.time_ns, top->rank);
}

static struct error *open_next_run(struct order *order)
{
	const struct run *run = &g_array_index(order->runs, struct run, order->opened++);
	struct open_run *open = g_new(struct open_run, 1);
	bool found;

	*open = (struct open_run){ .next.stream = stream_make(run->file, run->start, run->end),
				   .rank = run->rank };
	g_ptr_array_add(order->heap, open);
	TRY(advance(order, &open->next, &found));
	if (!found)
		return error_new("the file changed while it was being read");
	sift_up(order);
	return NULL;
}

struct error *order_next(struct order *order, uint64_t until_ns, const struct due_record **ret)
{
	if (!order->sorted) {
		g_array_remove_range(order->runs, 0, order->opened);
		g_array_sort(order->runs, compare_runs);
		order->opened = 0;
		order->sorted = true;
	}
	if (order->top_is_given) {
		bool found;
		TRY(advance(order, &((struct open_run *)order->heap->pdata[0])->next, &found));
		if (!found)
			open_run_destroy(g_ptr_array_steal_index_fast(order->heap, 0));
		sift_down(order);
	}
	while (next_run_is_due(order))
		TRY(open_next_run(order));
	const struct due_record *top =
		order->heap->len ? &((const struct open_run *)order->heap->pdata[0])->next : NULL;
	order->top_is_given = top && top->time_ns <= until_ns;
	*ret = order->top_is_given ? top : NULL;
	return NULL;
}

uint64_t order_first_needed(const struct order *order)
{
	uint64_t first = UINT64_MAX;

	for (size_t i = order->opened; i < order->runs->len; i++)
		first = MIN(first, g_array_index(order->runs, struct run, i).start);
	for (size_t i = 0; i < order->heap->len; i++)
		first = MIN(first, ((const struct open_run *)order->heap->pdata[i])->next.stream.offset);
	return first;
}
