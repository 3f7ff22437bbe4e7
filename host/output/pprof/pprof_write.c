/*
 * pprof's format. Consecutive protobuf messages merge into one, so each sample and location is written alone.
 */
#include "host/output/pprof/pprof_profile.h"
#include "host/perfdata/event_names.h"

#include <pprof.pb-c.h>
#include <zlib.h>

enum {
	GZIP_WINDOW = 16 + MAX_WBITS,
	USUAL_MEMORY_LEVEL = 8,
	PACKED_AT_ONCE = 1 << 16,
};

struct encoder {
	const struct pprof_profile *profile;
	z_stream packer;
	FILE *out; /* Or NULL. */
	GByteArray *pending; /* zlib is slow to take a few bytes at a time. */
	uint64_t size;
	int64_t label_names[PPROF_LABELS];
	int64_t *label_texts; /* The numbers of each set's texts. */
	GHashTable *strings, *files; /* Their numbers, by their texts. */
};

static void pack(struct encoder *encoder, int flush)
{
	uint8_t packed[1 << 14];

	encoder->packer.next_in = encoder->pending->data;
	encoder->packer.avail_in = encoder->pending->len;
	do {
		encoder->packer.next_out = packed;
		encoder->packer.avail_out = sizeof(packed);
		deflate(&encoder->packer, flush);
		fwrite(packed, 1, sizeof(packed) - encoder->packer.avail_out, encoder->out);
	} while (!encoder->packer.avail_out);
	g_byte_array_set_size(encoder->pending, 0);
}

static void append(struct encoder *encoder, const Pprof__Profile *piece)
{
	size_t size = pprof__profile__get_packed_size(piece), start = encoder->pending->len;

	encoder->size += size;
	if (!encoder->out)
		return;
	pprof__profile__pack(piece,
			     g_byte_array_set_size(encoder->pending, (guint)(start + size))->data + start);
	if (encoder->pending->len >= PACKED_AT_ONCE)
		pack(encoder, Z_NO_FLUSH);
}

/* Writes a profile that has only the @field, with one element. */
#define WRITE_ONE(encoder, field, element)                             \
	do {                                                           \
		Pprof__Profile piece = PPROF__PROFILE__INIT;           \
		piece.n_##field = 1;                                   \
		piece.field = (__typeof__(*piece.field)[]){ element }; \
		append(encoder, &piece);                               \
	} while (0)

static int64_t string_number(struct encoder *encoder, const char *text)
{
	void *number;

	if (!g_hash_table_lookup_extended(encoder->strings, text, NULL, &number)) {
		number = GUINT_TO_POINTER(g_hash_table_size(encoder->strings));
		g_hash_table_insert(encoder->strings, g_strdup(text), number);
		WRITE_ONE(encoder, strings, (char *)text);
	}
	return GPOINTER_TO_UINT(number);
}

static uint64_t file_id(struct encoder *encoder, const char *dso)
{
	Pprof__File file = PPROF__FILE__INIT;

	file.id = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->files, dso));
	if (file.id)
		return file.id;
	file.id = g_hash_table_size(encoder->files) + 1;
	file.name = string_number(encoder, dso);
	file.has_functions = true;
	g_hash_table_insert(encoder->files, (void *)dso, GSIZE_TO_POINTER(file.id));
	WRITE_ONE(encoder, files, &file);
	return file.id;
}

/* With lines, a frame's name is its function, a blank and "file:number". pprof adds up functions by their
 * names alone, whatever their files and callers, so a guest's functions have the guest in their names. */
static void write_location(struct encoder *encoder, uint32_t id)
{
	struct named_frame frame = named_stacks_frame(&encoder->profile->stacks, id);
	const char *colon = frame.line ? strrchr(frame.line, ':') : NULL;
	g_autofree char *bare =
		g_strndup(frame.name, strlen(frame.name) - (colon ? strlen(frame.line) + 1 : 0));
	g_autofree char *name = frame.guest ? g_strdup_printf("%s [%s]", bare, frame.guest) : g_strdup(bare);
	g_autofree char *source = colon ? g_strndup(frame.line, colon - frame.line) : g_strdup("");
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	function.id = line.function = location.id = id + 1;
	function.name = string_number(encoder, name);
	function.source = string_number(encoder, source);
	line.number = colon ? g_ascii_strtoll(colon + 1, NULL, 10) : 0;
	location.file = file_id(encoder, frame.dso ? frame.dso : "[mark]");
	location.n_lines = 1;
	location.lines = (Pprof__Line *[]){ &line };
	WRITE_ONE(encoder, functions, &function);
	WRITE_ONE(encoder, locations, &location);
}

/* Only the frames and labels of rows are written, since others may have been pruned. */
static void write_what_rows_use(struct encoder *encoder)
{
	const struct pprof_profile *profile = encoder->profile;
	g_autofree bool *has_node = g_new0(bool, profile->stacks.nodes.count),
			*has_frame = g_new0(bool, profile->stacks.frames.count),
			*has_set = g_new0(bool, profile->label_sets.count);

	for (uint32_t id = 0; id < profile->rows.count; id++)
		has_node[(uint32_t)*intern_row(&profile->rows, id)] =
			has_set[*intern_row(&profile->rows, id) >> 32] = true;
	for (uint32_t node = profile->stacks.nodes.count; node--;) {
		has_frame[named_stacks_frame_id(&profile->stacks, node)] |= has_node[node];
		if (named_stacks_caller(&profile->stacks, node) != NO_NODE)
			has_node[named_stacks_caller(&profile->stacks, node)] |= has_node[node];
	}
	for (uint32_t id = 0; id < profile->stacks.frames.count; id++) {
		if (has_frame[id])
			write_location(encoder, id);
	}
	for (size_t i = 0; i < PPROF_LABELS; i++)
		encoder->label_names[i] = string_number(encoder, pprof_labels[i].name);
	for (uint32_t set = 0; set < profile->label_sets.count; set++) {
		for (size_t i = 0; has_set[set] && i < PPROF_LABELS; i++) {
			const char *text = intern_pointer(intern_row(&profile->label_sets, set)[i]);
			encoder->label_texts[(size_t)set * PPROF_LABELS + i] =
				text ? string_number(encoder, text) : 0;
		}
	}
}

/* @locations has room for every node, and @values has zeros for a count and each event. */
static void write_sample(struct encoder *encoder, uint32_t id, uint64_t *locations, int64_t *values)
{
	const struct pprof_profile *profile = encoder->profile;
	const uint64_t *row = intern_row(&profile->rows, id), *counts = intern_value(&profile->rows, id);
	const int64_t *texts = encoder->label_texts + (row[0] >> 32) * PPROF_LABELS;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Label all[PPROF_LABELS], *present[PPROF_LABELS];

	for (uint32_t node = (uint32_t)row[0]; node != NO_NODE;
	     node = named_stacks_caller(&profile->stacks, node))
		locations[sample.n_locations++] = named_stacks_frame_id(&profile->stacks, node) + 1;
	for (size_t i = 0; i < PPROF_LABELS; i++) {
		if (!texts[i])
			continue;
		pprof__label__init(&all[i]);
		all[i].key = encoder->label_names[i];
		all[i].text = texts[i];
		present[sample.n_labels++] = &all[i];
	}
	sample.labels = present;
	sample.locations = locations;
	sample.n_values = 1 + profile->events->len;
	sample.values = values;
	values[0] = (int64_t)counts[0];
	values[1 + row[1]] = (int64_t)counts[1];
	WRITE_ONE(encoder, samples, &sample);
	values[1 + row[1]] = 0;
}

/*
 * Profile stores recognise a CPU profile by the type "cpu" in nanoseconds. Pyroscope refuses a type with "-",
 * and uses ":" as the separator in its own type names.
 */
static Pprof__Unit unit_of(struct encoder *encoder, const char *event, bool is_first)
{
	Pprof__Unit unit = PPROF__UNIT__INIT;
	g_autofree char *type = g_strcanon(g_strdup(event), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');

	unit.what = string_number(encoder, event_is_clock(event) && is_first ? "cpu" : type);
	unit.unit = string_number(encoder, event_is_timed(event) ? "nanoseconds" : "count");
	return unit;
}

static void write_heading(struct encoder *encoder)
{
	const struct pprof_profile *profile = encoder->profile;
	Pprof__Profile heading = PPROF__PROFILE__INIT;
	Pprof__Unit first = unit_of(encoder, "samples", false);
	struct counts of_first = { 0 };

	WRITE_ONE(encoder, value_units, &first);
	for (size_t i = 0; i < profile->events->len; i++) {
		Pprof__Unit unit = unit_of(encoder, profile->events->pdata[i], !i);
		WRITE_ONE(encoder, value_units, &unit);
		first = i ? first : unit;
	}
	for (uint32_t id = 0; id < profile->rows.count; id++) {
		if (!intern_row(&profile->rows, id)[1])
			counts_add(&of_first, *(const struct counts *)intern_value(&profile->rows, id));
	}
	heading.start_ns = profile->start_ns;
	heading.duration_ns = profile->duration_ns;
	heading.period_unit = &first;
	heading.period = of_first.samples ? (int64_t)(of_first.period / of_first.samples) : 1;
	heading.default_value = first.what;
	append(encoder, &heading);
	for (size_t i = 0; i < profile->comments->len; i++) {
		int64_t text = string_number(encoder, profile->comments->pdata[i]);
		WRITE_ONE(encoder, comments, text);
	}
}

uint64_t pprof_write(const struct pprof_profile *profile, FILE *out)
{
	g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GByteArray) pending = g_byte_array_new();
	g_autofree uint64_t *locations = g_new(uint64_t, profile->stacks.nodes.count);
	g_autofree int64_t *values = g_new0(int64_t, 1 + profile->events->len),
			   *label_texts = g_new(int64_t, (size_t)profile->label_sets.count * PPROF_LABELS);
	struct encoder encoder = {
		profile,       .out = out, .pending = pending, .label_texts = label_texts, .strings = strings,
		.files = files
	};

	if (deflateInit2(&encoder.packer, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, USUAL_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("zlib has run out of memory");
	string_number(&encoder, "");
	write_heading(&encoder);
	write_what_rows_use(&encoder);
	for (uint32_t id = 0; id < profile->rows.count; id++)
		write_sample(&encoder, id, locations, values);
	if (out)
		pack(&encoder, Z_FINISH);
	deflateEnd(&encoder.packer);
	return encoder.size;
}
