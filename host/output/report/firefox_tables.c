#include "host/output/report/firefox_tables.h"

#include <jansson.h>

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

/* With at least @digits digits. printf would take half of the format's time. */
static void put_number(char before, uint64_t number, int digits, FILE *out)
{
	char text[24], *end = text + sizeof(text), *at = end;

	for (; number || end - at < digits; number /= 10)
		*--at = (char)('0' + number % 10);
	putc_unlocked(before, out);
	while (at < end)
		putc_unlocked(*at++, out);
}

static void begin_row(size_t index, uint64_t first, FILE *out)
{
	if (index)
		putc_unlocked(',', out);
	put_number('[', first, 1, out);
}

static void write_samples(struct firefox_tables *tables, const GArray *samples, FILE *out)
{
	fputs("\"samples\":{\"schema\":{\"stack\":0,\"time\":1,\"eventDelay\":2},\"data\":[", out);
	for (size_t i = 0; i < samples->len; i++) {
		const struct track_sample *sample = &g_array_index(samples, struct track_sample, i);
		uint64_t time_us = (sample->time_ns + 500) / 1000;
		begin_row(i, number_of_stack(tables, sample->node), out);
		put_number(',', time_us / 1000, 1, out);
		put_number('.', time_us % 1000, 3, out);
		put_number(',', 0, 1, out);
		putc_unlocked(']', out);
	}
	fputs("]},", out);
}

static void write_stacks(struct firefox_tables *tables, FILE *out)
{
	fputs("\"stackTable\":{\"schema\":{\"prefix\":0,\"frame\":1},\"data\":[", out);
	for (size_t i = 0; i < tables->nodes.ids->len; i++) {
		uint32_t node = id_at(&tables->nodes, i), caller = named_stacks_caller(tables->stacks, node);
		if (caller == NO_NODE)
			fputs_unlocked(i ? ",[null" : "[null", out);
		else
			begin_row(i, number_of(&tables->nodes, caller), out);
		put_number(',', number_of(&tables->frames, named_stacks_frame_id(tables->stacks, node)), 1,
			   out);
		putc_unlocked(']', out);
	}
	fputs("]},", out);
}

static void write_frames(const struct firefox_tables *tables, FILE *out)
{
	fputs("\"frameTable\":{\"schema\":{\"location\":0,\"relevantForJS\":1,\"innerWindowID\":2,"
	      "\"implementation\":3,\"optimizations\":4,\"line\":5,\"column\":6,\"category\":7,"
	      "\"subcategory\":8},\"data\":[",
	      out);
	for (size_t i = 0; i < tables->frames.ids->len; i++) {
		begin_row(i, i, out);
		fputs_unlocked(",false,0,null,null,null,null", out);
		put_number(',', named_stacks_frame(tables->stacks, id_at(&tables->frames, i)).kind, 1, out);
		fputs_unlocked(",0]", out);
	}
	fputs("]},\"stringTable\":[", out);
	for (size_t i = 0; i < tables->frames.ids->len; i++) {
		if (i)
			putc_unlocked(',', out);
		fputs_unlocked(tables->texts->pdata[id_at(&tables->frames, i)], out);
	}
	fputc(']', out);
}

void firefox_tables_write(struct firefox_tables *tables, const GArray *samples, FILE *out)
{
	write_samples(tables, samples, out);
	write_stacks(tables, out);
	write_frames(tables, out);
	numbering_clear(&tables->nodes);
	numbering_clear(&tables->frames);
}
