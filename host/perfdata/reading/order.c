#include "host/perfdata/reading/order.h"

#include <inttypes.h>

struct run {
	const struct stream *file;
	uint64_t start, end;
	uint64_t first_ns;
	size_t rank; /* Its place in the file. */
};

/* It has the keys itself, so that sifting stays within the heap. */
struct open_run {
	uint64_t time_ns;
	size_t rank;
	struct due_record *next;
};

/* Aligned to cache lines, since the read-ahead thread writes it at each record while another core works. */
struct order {
	_Alignas(128) struct event_list *events;
	GArray *runs; /* In the second pass, sorted by their first record. */
	uint64_t last_ns;
	bool timeless; /* Some records have no time, so only the file's order relates them to the others. */
	size_t opened, ranks;
	bool sorted, top_is_given;
	GArray *heap; /* struct open_run, the earliest on top. */
};

static void open_run_deinit(const struct open_run *run)
{
	stream_deinit(&run->next->stream);
	g_free(run->next);
}

static struct open_run *heap_at(const struct order *order, size_t index)
{
	return &g_array_index(order->heap, struct open_run, index);
}

struct order *order_create(struct event_list *events)
{
	struct order *order = g_aligned_alloc(1, sizeof(*order), _Alignof(struct order));

	*order = (struct order){
		.events = events,
		.runs = g_array_new(FALSE, FALSE, sizeof(struct run)),
		.heap = g_array_new(FALSE, FALSE, sizeof(struct open_run)),
	};
	return order;
}

void order_destroy(struct order *order)
{
	for (size_t i = 0; i < order->heap->len; i++)
		open_run_deinit(heap_at(order, i));
	g_array_unref(order->heap);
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
	return (time_ns < other_ns) | ((time_ns == other_ns) & (rank < other_rank));
}

static int compare_runs(const void *left, const void *right)
{
	const struct run *a = left, *b = right;
	return is_earlier(a->first_ns, a->rank, b->first_ns, b->rank) ? -1 : 1;
}

static bool is_before(const struct open_run *a, const struct open_run *b)
{
	return is_earlier(a->time_ns, a->rank, b->time_ns, b->rank);
}

/* Puts @run in the place of the top. */
static inline void sift_down(struct order *order, struct open_run run)
{
	struct open_run *heap = heap_at(order, 0);
	size_t at = 0;

	for (size_t count = order->heap->len, child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

static void heap_add(struct order *order, struct open_run run)
{
	size_t at = g_array_append_val(order->heap, run)->len - 1;

	for (; at && is_before(&run, heap_at(order, (at - 1) / 2)); at = (at - 1) / 2)
		*heap_at(order, at) = *heap_at(order, (at - 1) / 2);
	*heap_at(order, at) = run;
}

static void heap_remove_top(struct order *order)
{
	struct open_run last = *heap_at(order, order->heap->len - 1);

	open_run_deinit(heap_at(order, 0));
	if (g_array_set_size(order->heap, order->heap->len - 1)->len)
		sift_down(order, last);
}

static inline __attribute__((always_inline)) struct error *advance(struct order *order,
								   struct due_record *due, bool *found)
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
	const struct open_run *top = heap_at(order, 0);
	return !order->timeless && is_earlier(run->first_ns, run->rank, top->time_ns, top->rank);
}

static struct error *open_next_run(struct order *order)
{
	const struct run *run = &g_array_index(order->runs, struct run, order->opened++);
	struct due_record *next = g_new(struct due_record, 1);
	bool found = false;

	*next = (struct due_record){ stream_make(run->file, run->start, run->end) };
	struct error *err = advance(order, next, &found);
	heap_add(order, (struct open_run){ next->time_ns, run->rank, next });
	return err || found ? err : error_new("the file changed while it was being read");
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
		const struct open_run *top = heap_at(order, 0);
		TRY(advance(order, top->next, &found));
		if (found)
			sift_down(order, (struct open_run){ top->next->time_ns, top->rank, top->next });
		else
			heap_remove_top(order);
	}
	while (next_run_is_due(order))
		TRY(open_next_run(order));
	const struct due_record *top = order->heap->len ? heap_at(order, 0)->next : NULL;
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
		first = MIN(first, heap_at(order, i)->next->stream.offset);
	return first;
}
