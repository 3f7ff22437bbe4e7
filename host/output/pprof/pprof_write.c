/*
 * pprof's format. Consecutive protobuf messages merge into one, so each sample and location is written alone.
 */
#include "host/analysis/caveats.h"
#include "host/analysis/named_stacks.h"
#include "host/output/report/formats.h"
#include "host/perfdata/event_names.h"

#include <pprof.pb-c.h>
#include <zlib.h>

static const struct {
	const char *label, *key;
} labels[] = {
	{ "host", "host" },
	{ "machine", "machine" },
	{ "vm", "vm" },
	{ "vcpu", "vcpu" },
	{ "mode", "mode" },
	{ "comm", "comm" },
	{ "guest_pid", "guest-pid" },
	{ "guest_comm", "guest-comm" },
	{ "guest_exe", "guest-exe" },
	{ "guest_cgroup", "guest-cgroup" },
	{ "guest_container", "guest-container" },
};

enum {
	LABELS = G_N_ELEMENTS(labels),
	GZIP_WINDOW = 16 + MAX_WBITS,
	USUAL_MEMORY_LEVEL = 8,
};

struct encoder {
	ProtobufCBuffer sink; /* Comes first, since protobuf-c hands back its address. */
	z_stream packer;
	FILE *out;
	GPtrArray *events;
	struct named_stacks stacks;
	struct intern samples; /* A node and the labels' values, with a count and each event's period. */
	GHashTable *strings, *files; /* Their numbers, by their texts. */
};

static void pack(struct encoder *encoder, const uint8_t *bytes, size_t size, int flush)
{
	uint8_t packed[1 << 14];

	encoder->packer.next_in = (uint8_t *)bytes;
	encoder->packer.avail_in = (uInt)size;
	do {
		encoder->packer.next_out = packed;
		encoder->packer.avail_out = sizeof(packed);
		deflate(&encoder->packer, flush);
		fwrite(packed, 1, sizeof(packed) - encoder->packer.avail_out, encoder->out);
	} while (!encoder->packer.avail_out);
}

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
	pack((struct encoder *)sink, bytes, size, Z_NO_FLUSH);
}

/* Writes a profile that has only the @field, with one element. */
#define WRITE_ONE(encoder, field, element)                                \
	do {                                                              \
		Pprof__Profile piece = PPROF__PROFILE__INIT;              \
		piece.n_##field = 1;                                      \
		piece.field = (__typeof__(*piece.field)[]){ element };    \
		pprof__profile__pack_to_buffer(&piece, &(encoder)->sink); \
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
	struct named_frame frame = named_stacks_frame(&encoder->stacks, id);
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

static void write_sample(struct encoder *encoder, uint32_t id, GArray *locations)
{
	const uint64_t *row = intern_row(&encoder->samples, id);
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Label all[LABELS], *present[LABELS];

	g_array_set_size(locations, 0);
	for (uint32_t node = (uint32_t)row[LABELS]; node != NO_NODE;
	     node = named_stacks_caller(&encoder->stacks, node))
		g_array_append_vals(locations,
				    &(uint64_t){ named_stacks_frame_id(&encoder->stacks, node) + 1 }, 1);
	for (size_t i = 0; i < LABELS; i++) {
		if (g_str_equal(intern_pointer(row[i]), NO_VALUE))
			continue;
		pprof__label__init(&all[i]);
		all[i].key = string_number(encoder, labels[i].label);
		all[i].text = string_number(encoder, intern_pointer(row[i]));
		present[sample.n_labels++] = &all[i];
	}
	sample.labels = present;
	sample.n_locations = locations->len;
	sample.locations = (uint64_t *)locations->data;
	sample.n_values = 1 + encoder->events->len;
	sample.values = (int64_t *)intern_value(&encoder->samples, id);
	WRITE_ONE(encoder, samples, &sample);
}

static void add_input(struct encoder *encoder, const struct report_input *input)
{
	const struct key *keys[LABELS], *root = key_find("machine");
	uint64_t key[LABELS + 1];
	guint event = 0;

	for (size_t i = 0; i < LABELS; i++)
		keys[i] = key_find(labels[i].key);
	FOR_EACH_BUCKET (bucket, input) {
		for (size_t i = 0; i < LABELS; i++)
			key[i] = (uintptr_t)keys[i]->value(input->pipeline, &bucket->sample);
		const char *machine = root->value(input->pipeline, &bucket->sample);
		key[LABELS] = named_stacks_add(&encoder->stacks, input->pipeline, &bucket->sample,
					       named_stacks_add_label(&encoder->stacks, NO_NODE, machine));
		uint64_t *values = intern_value(&encoder->samples, intern_add(&encoder->samples, key));
		g_ptr_array_find_with_equal_func(encoder->events, bucket_event(input, bucket), g_str_equal,
						 &event);
		values[0] += bucket->counts.samples;
		values[1 + event] += bucket->counts.period;
	}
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

/* Recordings that do not all tell the time of day have no start, nor a length in common. */
static void set_time(Pprof__Profile *profile, struct report_inputs inputs)
{
	int64_t start = INT64_MAX, end = 0;

	FOR_EACH_INPUT(input, inputs)
	{
		start = MIN(start, report_input_time_of_day(input, input->start_ns));
		end = MAX(end, report_input_time_of_day(input, input->end_ns));
	}
	profile->start_ns = start;
	if (inputs.count == 1)
		profile->duration_ns = (int64_t)MIN(inputs.at->end_ns - inputs.at->start_ns, INT64_MAX);
	else if (start && end > start)
		profile->duration_ns = end - start;
}

static void write_warnings(struct encoder *encoder, const struct report *report)
{
	g_autoptr(GPtrArray) warnings = caveats_list(report->inputs, report->filter);

	for (size_t i = 0; i < warnings->len; i++) {
		int64_t text = string_number(encoder, warnings->pdata[i]);
		WRITE_ONE(encoder, comments, text);
	}
}

static void write_heading(struct encoder *encoder, struct report_inputs inputs)
{
	Pprof__Profile profile = PPROF__PROFILE__INIT;
	Pprof__Unit first = unit_of(encoder, "samples", false);
	struct counts of_first = { 0 };

	WRITE_ONE(encoder, value_units, &first);
	for (size_t i = 0; i < encoder->events->len; i++) {
		Pprof__Unit unit = unit_of(encoder, encoder->events->pdata[i], !i);
		WRITE_ONE(encoder, value_units, &unit);
		first = i ? first : unit;
	}
	FOR_EACH_INPUT(input, inputs)
	{
		FOR_EACH_BUCKET (bucket, input) {
			if (bucket_is_of(input, bucket, encoder->events->pdata[0]))
				counts_add(&of_first, bucket->counts);
		}
	}
	set_time(&profile, inputs);
	profile.period_unit = &first;
	profile.period = of_first.samples ? (int64_t)(of_first.period / of_first.samples) : 1;
	profile.default_value = first.what;
	pprof__profile__pack_to_buffer(&profile, &encoder->sink);
}

void format_pprof(const struct report *report, FILE *out)
{
	g_autoptr(GPtrArray) events = report_inputs_events(report->inputs);
	g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GArray) locations = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct encoder encoder = {
		{ append }, .out = out, .events = events, .strings = strings, .files = files
	};

	/* An idle host's profile must have the columns of a busy one's. */
	if (!events->len && report->inputs.at->pipeline->recording->metadata.events.events->len)
		g_ptr_array_add(events, pipeline_event(report->inputs.at->pipeline, 0)->name);
	deflateInit2(&encoder.packer, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, USUAL_MEMORY_LEVEL,
		     Z_DEFAULT_STRATEGY);
	named_stacks_init(&encoder.stacks,
			  BY_MODE_AND_FILE | BY_GUEST | (report->frames_have_lines ? BY_LINE : 0));
	intern_init(&encoder.samples, LABELS + 1, 1 + events->len);
	FOR_EACH_INPUT(input, report->inputs)
	add_input(&encoder, input);
	string_number(&encoder, "");
	write_heading(&encoder, report->inputs);
	write_warnings(&encoder, report);
	for (uint32_t id = 0; id < encoder.stacks.frames.count; id++)
		write_location(&encoder, id);
	for (uint32_t id = 0; id < encoder.samples.count; id++)
		write_sample(&encoder, id, locations);
	pack(&encoder, NULL, 0, Z_FINISH);
	deflateEnd(&encoder.packer);
	intern_deinit(&encoder.samples);
	named_stacks_deinit(&encoder.stacks);
}
