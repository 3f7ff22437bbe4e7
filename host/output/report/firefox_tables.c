#include "host/output/report/firefox_tables.h"

#include <jansson.h>

enum {
	LONGEST_ROW = 128
};

/* Numbers some of the shared ids from 0, for one track. */
struct numbering {
	uint32_t *number_plus_one; /* By the shared id. */
	GArray *ids; /* By their numbers. */
};

struct firefox_tables {
	const struct named_stacks *stacks;
	struct numbering nodes, frames;
	GArray *new_nodes;
	GPtrArray *texts; /* Each frame's name as JSON. */
	FILE *out;
	char *end, pending[1 << 16];
};

static struct numbering numbering_make(uint32_t count)
{
	return (struct numbering){ g_new0(uint32_t, count), g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
}

static void numbering_deinit(struct numbering *numbering)
{
	g_free(numbering->number_plus_one);
	g_array_unref(numbering->ids);
}

static uint32_t number_of(struct numbering *numbering, uint32_t id)
{
	if (!numbering->number_plus_one[id])
		numbering->number_plus_one[id] = g_array_append_val(numbering->ids, id)->len;
	return numbering->number_plus_one[id] - 1;
}

static uint32_t id_at(const struct numbering *numbering, size_t number)
{
	return g_array_index(numbering->ids, uint32_t, number);
}

static void numbering_clear(struct numbering *numbering)
{
	for (size_t i = 0; i < numbering->ids->len; i++)
		numbering->number_plus_one[id_at(numbering, i)] = 0;
	g_array_set_size(numbering->ids, 0);
}

/* The profiler takes "function (in file)" apart. */
struct firefox_tables *firefox_tables_create(const struct named_stacks *stacks)
{
	struct firefox_tables tables = { stacks, numbering_make(stacks->nodes.count),
					 numbering_make(stacks->frames.count),
					 g_array_new(FALSE, FALSE, sizeof(uint32_t)),
					 g_ptr_array_new_with_free_func(free) };

	for (uint32_t id = 0; id < stacks->frames.count; id++) {
		struct named_frame frame = named_stacks_frame(stacks, id);
		json_auto_t *text = json_sprintf("%s (in %s)", frame.name, frame.dso ? frame.dso : "kvmprof");
		g_ptr_array_add(tables.texts, json_dumps(text, JSON_ENCODE_ANY));
	}
	return g_memdup2(&tables, sizeof(tables));
}

void firefox_tables_destroy(struct firefox_tables *tables)
{
	numbering_deinit(&tables->nodes);
	numbering_deinit(&tables->frames);
	g_array_unref(tables->new_nodes);
	g_ptr_array_unref(tables->texts);
	g_free(tables);
}

/* A caller must have a lower number than what it calls. */
static uint32_t number_of_stack(struct firefox_tables *tables, uint32_t stack)
{
	guint count = 0;

	for (uint32_t node = stack; node != NO_NODE && !tables->nodes.number_plus_one[node];
	     node = named_stacks_caller(tables->stacks, node)) {
		if (count == tables->new_nodes->len)
			g_array_set_size(tables->new_nodes, count + 1);
		g_array_index(tables->new_nodes, uint32_t, count++) = node;
	}
	while (count--)
		number_of(&tables->nodes, g_array_index(tables->new_nodes, uint32_t, count));
	return number_of(&tables->nodes, stack);
}

static void flush(struct firefox_tables *tables)
{
	fwrite(tables->pending, 1, (size_t)(tables->end - tables->pending), tables->out);
	tables->end = tables->pending;
}

/* These return the new end. With stdio, numbers would take half of the format's time. */
static inline char *put_digits(char *at, uint64_t number, size_t count)
{
	for (char *digit = at + count; digit > at; number /= 10)
		*--digit = (char)('0' + number % 10);
	return at + count;
}

static inline char *put_number(char *at, char before, uint64_t number)
{
	size_t count = 1;

	for (uint64_t rest = number / 10; rest; rest /= 10)
		count++;
	*at = before;
	return put_digits(at + 1, number, count);
}

/* Returns where a row of up to LONGEST_ROW bytes goes. */
static inline char *begin_row(struct firefox_tables *tables, size_t index)
{
	if (tables->end > tables->pending + sizeof(tables->pending) - LONGEST_ROW)
		flush(tables);
	*tables->end = ',';
	return tables->end + (index > 0);
}

static void put_text(struct firefox_tables *tables, const char *text)
{
	flush(tables);
	fputs(text, tables->out);
}

static void write_samples(struct firefox_tables *tables, const struct track_sample *samples, size_t count)
{
	put_text(tables, "\"samples\":{\"schema\":{\"stack\":0,\"time\":1,\"eventDelay\":2},\"data\":[");
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(&tables->nodes.number_plus_one[samples[MIN(i + 16, count - 1)].node]);
		uint64_t time_us = (samples[i].time_ns + 500) / 1000;
		char *at = put_number(begin_row(tables, i), '[', number_of_stack(tables, samples[i].node));
		at = put_number(at, ',', time_us / 1000);
		*at = '.';
		tables->end = stpcpy(put_digits(at + 1, time_us, 3), ",0]");
	}
}

static void write_stacks(struct firefox_tables *tables)
{
	put_text(tables, "]},\"stackTable\":{\"schema\":{\"prefix\":0,\"frame\":1},\"data\":[");
	for (size_t i = 0; i < tables->nodes.ids->len; i++) {
		uint32_t node = id_at(&tables->nodes, i), caller = named_stacks_caller(tables->stacks, node);
		char *at = begin_row(tables, i);
		at = caller == NO_NODE ? stpcpy(at, "[null")
				       : put_number(at, '[', number_of(&tables->nodes, caller));
		at = put_number(at, ',',
				number_of(&tables->frames, named_stacks_frame_id(tables->stacks, node)));
		tables->end = stpcpy(at, "]");
	}
}

static void write_frames(struct firefox_tables *tables)
{
	put_text(tables,
		 "]},\"frameTable\":{\"schema\":{\"location\":0,\"relevantForJS\":1,\"innerWindowID\":2,"
		 "\"implementation\":3,\"optimizations\":4,\"line\":5,\"column\":6,\"category\":7,"
		 "\"subcategory\":8},\"data\":[");
	for (size_t i = 0; i < tables->frames.ids->len; i++) {
		char *at = stpcpy(put_number(begin_row(tables, i), '[', i), ",false,0,null,null,null,null");
		at = put_number(at, ',', named_stacks_frame(tables->stacks, id_at(&tables->frames, i)).kind);
		tables->end = stpcpy(at, ",0]");
	}
	put_text(tables, "]},\"stringTable\":[");
	for (size_t i = 0; i < tables->frames.ids->len; i++) {
		if (i)
			putc_unlocked(',', tables->out);
		fputs_unlocked(tables->texts->pdata[id_at(&tables->frames, i)], tables->out);
	}
	fputc(']', tables->out);
}

void firefox_tables_write(struct firefox_tables *tables, const struct track_sample *samples, size_t count,
			  FILE *out)
{
	tables->out = out;
	tables->end = tables->pending;
	write_samples(tables, samples, count);
	write_stacks(tables);
	write_frames(tables);
	numbering_clear(&tables->nodes);
	numbering_clear(&tables->frames);
}
