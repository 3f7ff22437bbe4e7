#include "host/perfdata/reading/order.h"

#include "host/perfdata/reading/tournament.h"

enum {
	MOST_TAKEN = 32,
	COMMON_RECORD_SIZE = 64,
};

struct run {
	const struct stream *file;
	uint64_t start, end;
	uint64_t first_ns;
	uint32_t rank; /* Its place in the file. */
};

struct open_run {
	const struct timed_record *next, *end; /* Among those taken from the stream. */
	const struct stream *file;
	uint32_t rank, number;
	struct stream stream;
	size_t room;
	struct timed_record taken[];
};

/* Aligned to cache lines, since the read-ahead thread writes it at each record while another core works. */
struct order {
	_Alignas(128) struct event_list *events;
	struct run growing; /* Its file is NULL if there is none. */
	uint64_t last_ns;
	GArray *runs; /* In the second pass, sorted by their first record. */
	bool timeless; /* Some records have no time, so only the file's order relates them to the others. */
	uint32_t ranks;
	size_t opened;
	tournament_key next_to_open;
	GPtrArray *open; /* By number: a struct open_run, or NULL. */
	GArray *free_numbers;
	struct tournament tournament; /* Of the open runs' next records. */
	struct open_run
		*spent; /* A run that needs its stream's next step, once its records are used. Or NULL. */
};

static void open_run_destroy(void *pointer)
{
	if (pointer)
		stream_deinit(&((struct open_run *)pointer)->stream);
	g_free(pointer);
}

struct order *order_create(struct event_list *events)
{
	struct order *order = g_aligned_alloc(1, sizeof(*order), _Alignof(struct order));

	*order = (struct order){
		.events = events,
		.runs = g_array_new(FALSE, FALSE, sizeof(struct run)),
		.next_to_open = NO_ENTRY,
		.open = g_ptr_array_new_with_free_func(open_run_destroy),
		.free_numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	tournament_init(&order->tournament);
	return order;
}

void order_destroy(struct order *order)
{
	tournament_deinit(&order->tournament);
	g_array_unref(order->free_numbers);
	g_ptr_array_unref(order->open);
	g_array_unref(order->runs);
	g_aligned_free(order);
}

static void end_growing_run(struct order *order)
{
	if (order->growing.file)
		g_array_append_val(order->runs, order->growing);
	order->growing.file = NULL;
}

G_GNUC_NO_INLINE static void begin_run(struct order *order, const struct stream *file, uint64_t start,
				       uint64_t time_ns)
{
	end_growing_run(order);
	order->timeless = !event_list_at(order->events, 0)->attr.sample_id_all;
	order->growing = (struct run){ file, start, start, order->timeless ? 0 : time_ns, order->ranks++ };
}

void order_add(struct order *order, const struct stream *file, uint64_t start, uint64_t end, uint64_t time_ns)
{
	if (G_UNLIKELY(order->growing.file != file || (time_ns < order->last_ns && !order->timeless)))
		begin_run(order, file, start, time_ns);
	order->growing.end = end;
	order->last_ns = time_ns;
}

static tournament_key first_key(const struct run *run)
{
	return tournament_key_make(run->first_ns, run->rank, 0);
}

static int compare_runs(const void *left, const void *right)
{
	return first_key(left) < first_key(right) ? -1 : 1;
}

/* Without times, a run is opened only when no other has a record left. */
static void find_next_to_open(struct order *order)
{
	order->next_to_open = order->opened == order->runs->len ? NO_ENTRY
			      : order->timeless
				      ? NO_ENTRY - 1
				      : first_key(&g_array_index(order->runs, struct run, order->opened));
}

static void sort_runs(struct order *order)
{
	end_growing_run(order);
	g_array_remove_range(order->runs, 0, order->opened);
	g_array_sort(order->runs, compare_runs);
	order->opened = 0;
	find_next_to_open(order);
}

static tournament_key next_key(const struct open_run *run)
{
	return tournament_key_make(run->next->time_ns, run->rank, run->number);
}

/* It leaves the stream's buffer as it is. */
static bool take_samples(struct order *order, struct open_run *run)
{
	size_t count = stream_take_samples(&run->stream, order->events, run->taken, run->room);

	run->next = run->taken;
	run->end = run->taken + count;
	return count;
}

static void close_run(struct order *order, struct open_run *run)
{
	tournament_set(&order->tournament, run->number, NO_ENTRY);
	g_array_append_val(order->free_numbers, run->number);
	order->open->pdata[run->number] = NULL;
	open_run_destroy(run);
}

/* Takes a record of any kind from the run's stream, or else closes the run. */
static struct error *step(struct order *order, struct open_run *run)
{
	struct stream_item item;
	bool found;

	do
		TRY(stream_next(&run->stream, &item, &found));
	while (found && item.header.type >= RECORD_FIRST_TOOL_TYPE);
	if (!found && !run->next)
		return error_new("the file changed while it was being read");
	if (!found) {
		close_run(order, run);
		return NULL;
	}
	run->taken[0] = stream_item_time(&item, order->events);
	run->next = run->taken;
	run->end = run->taken + 1;
	tournament_set(&order->tournament, run->number, next_key(run));
	return NULL;
}

static uint32_t take_number(struct order *order)
{
	GArray *numbers = order->free_numbers;

	if (!numbers->len) {
		tournament_widen(&order->tournament, order->open->len);
		g_ptr_array_add(order->open, NULL);
		return order->open->len - 1;
	}
	uint32_t number = g_array_index(numbers, uint32_t, numbers->len - 1);
	g_array_set_size(numbers, numbers->len - 1);
	return number;
}

static struct error *open_next_run(struct order *order)
{
	const struct run *run = &g_array_index(order->runs, struct run, order->opened++);
	size_t room = MIN((run->end - run->start) / COMMON_RECORD_SIZE + 1, MOST_TAKEN);
	struct open_run *opened = g_malloc(sizeof(*opened) + room * sizeof(*opened->taken));

	*opened = (struct open_run){ .file = run->file,
				     .rank = run->rank,
				     .number = take_number(order),
				     .stream = stream_make(run->file, run->start, run->end),
				     .room = room };
	order->open->pdata[opened->number] = opened;
	find_next_to_open(order);
	return step(order, opened);
}

/* Goes on until a run is spent or is to be opened. */
static size_t merge(struct order *order, uint64_t until_ns, struct due_record *ret)
{
	const struct tournament tournament = order->tournament;
	tournament_key winner = tournament_winner(&tournament),
		       limit = MIN(order->next_to_open,
				   tournament_key_make(until_ns, UINT32_MAX, UINT32_MAX));
	struct open_run *const *open = (struct open_run *const *)order->open->pdata;
	size_t count = 0;

	while (count < MOST_RECORDS_AT_ONCE && winner < limit) {
		struct open_run *run = open[(uint32_t)winner];
		const struct timed_record *record = run->next++;
		ret[count++] = (struct due_record){ record->bytes, record->event, run->file,
						    stream_offset_of(&run->stream, record) };
		if (G_UNLIKELY(run->next == run->end) && !take_samples(order, run)) {
			order->spent = run;
			break;
		}
		winner = tournament_set(&tournament, (uint32_t)winner, next_key(run));
	}
	return count;
}

struct error *order_next(struct order *order, uint64_t until_ns, struct due_records *ret)
{
	if (order->growing.file)
		sort_runs(order);
	if (order->spent)
		TRY(step(order, TAKE(order->spent)));
	while (order->next_to_open < tournament_winner(&order->tournament))
		TRY(open_next_run(order));
	ret->count = merge(order, until_ns, ret->at);
	return NULL;
}

uint64_t order_first_needed(const struct order *order)
{
	uint64_t first = order->growing.file ? order->growing.start : UINT64_MAX;

	for (size_t i = order->opened; i < order->runs->len; i++)
		first = MIN(first, g_array_index(order->runs, struct run, i).start);
	for (size_t i = 0; i < order->open->len; i++) {
		const struct open_run *run = order->open->pdata[i];
		first = run ? MIN(first, run->stream.offset) : first;
	}
	return first;
}
