#include "host/record/recorder_state.h"

#define FLUSH_INTERVAL_NS (SECOND_NS / 2)
/* perf holds records back only until the next round, so rounds wait for the first descriptions, but not for
 * ever. */
#define ROUND_DELAY_NS (10 * SECOND_NS)
/* An exit's stack is written up to this long after it, unless it was held. */
#define EXIT_STACK_DELAY_NS SECOND_NS

enum {
	FLUSH_SIZE = 1 << 20
};

/* The trailer repeats what the file starts with, and room is kept for it. */
static void update_size_limit(struct recorder *recorder)
{
	const struct writer *writer = recorder->filter.writer;
	uint64_t room = output_room(&recorder->output);
	uint64_t limit = writer_size(writer) - writer_pending(writer) + MIN(room, INT64_MAX);

	if (recorder->options->max_size)
		limit = MIN(limit, recorder->options->max_size);
	recorder->filter.size_limit = limit - MIN(limit, recorder->trailer_size);
}

struct error *recorder_flush(struct recorder *recorder)
{
	TRY(error_wrap(writer_flush(recorder->filter.writer), "%s", recorder->options->path));
	recorder->next_flush_ns = now_ns() + (recorder->output.is_live ? 0 : FLUSH_INTERVAL_NS);
	update_size_limit(recorder);
	return NULL;
}

static void add_guest_sample(void *context, const struct record *sample, const uint8_t *bytes, size_t size)
{
	record_filter_add_sample(&((struct recorder *)context)->filter, sample, bytes, size);
}

static void add_guest_note(void *context, const struct note *note)
{
	record_filter_add_note(&((struct recorder *)context)->filter, note);
}

static void add_guest_kernel(void *context, const struct kernel_symbols *outline, const GPtrArray *notes)
{
	synthesizer_add_guest_kernel(((struct recorder *)context)->synthesizer, outline, notes);
}

static void add_vm(void *context, int32_t pid, uint64_t time_ns)
{
	vm_watch_add(((struct recorder *)context)->filter.watch, pid, time_ns);
}

uint64_t recorder_collect_from_guests(struct recorder *recorder)
{
	struct guest_source *guests = recorder->filter.guests;
	struct guest_sink sink = {
		add_guest_sample,    add_guest_note,
		add_guest_kernel,    .tables = batches_tables(synthesizer_batches(recorder->synthesizer)),
		.context = recorder, .add_vm = add_vm
	};

	return guests->methods->collect(guests, &sink);
}

bool recorder_is_described(const struct recorder *recorder)
{
	struct guest_source *guests = recorder->filter.guests;

	return synthesizer_is_idle(recorder->synthesizer) && guests->methods->is_ready(guests);
}

void recorder_warn(struct recorder *recorder, const char *text)
{
	SCOPED(note_release) struct note *note = note_text_encode(NOTE_WARNING, HOST_PID, now_ns(), text);

	warnings_add(recorder->options->sources.warnings, "%s", text);
	writer_add_note(recorder->filter.writer, note);
}

GArray *recorder_read_drops(const struct recorder *recorder, bool all)
{
	GArray *drops = drop_tally_read(recorder->filter.drops, all);

	for (guint i = drops->len; i--;) {
		struct drop *drop = &g_array_index(drops, struct drop, i);
		if (drop->pid == HOST_PID || vm_watch_has(recorder->filter.watch, drop->pid))
			drop->vm_name = synthesizer_vm_name(recorder->synthesizer, drop->pid);
		else
			g_array_remove_index(drops, i);
	}
	return drops;
}

void recorder_write_drops(struct recorder *recorder, bool at_end)
{
	struct record_filter *filter = &recorder->filter;

	if (filter->full && !at_end)
		return;
	g_autoptr(GArray) drops = recorder_read_drops(recorder, false);
	for (size_t i = 0; i < drops->len; i++) {
		SCOPED(note_release)
		struct note *note = drop_to_note(&g_array_index(drops, struct drop, i), now_ns());
		if (writer_size(filter->writer) + note->payload->len <
		    filter->size_limit + LAST_WORDS_SIZE / 2)
			writer_add_note(filter->writer, note);
	}
}

/* With exits, it is those that fill the kernel's buffers. With -c, a sample has no period to raise. */
void recorder_check_load(struct recorder *recorder)
{
	const struct sampling *sampling = &recorder->options->sampling;
	struct record_filter *filter = &recorder->filter;
	uint64_t now = now_ns();

	if (!filter->guests->marks_nested || sampling->period)
		return;
	uint32_t one_in =
		thinning_check(&filter->thinning, now, sampling->exits ? 0 : filter->lost,
			       drop_tally_totals(filter->drops), g_hash_table_size(filter->guest_samples));
	if (!one_in)
		return;
	filter->guests->methods->thin(filter->guests, one_in);
	g_autofree char *text =
		g_strdup_printf(one_in > 1 ? "the recorder could not keep up, so from %.0f s on it takes one "
					     "sample in %u, and weighs them to match"
					   : "from %.0f s on the recorder takes every sample again",
				(double)(now - recorder->start_ns) / SECOND_NS, one_in);
	recorder_warn(recorder, text);
}

static bool add_names(void *context, const GByteArray *records)
{
	struct recorder *recorder = context;
	struct record_filter *filter = &recorder->filter;
	bool fit = writer_size(filter->writer) + records->len <= filter->size_limit;

	if (fit) {
		writer_add_bytes(filter->writer, records->data, records->len);
	} else if (!recorder->warned_of_room) {
		recorder_warn(recorder,
			      "some names did not fit in the file; report may find them on this host");
		recorder->warned_of_room = true;
	}
	return fit;
}

static void tell_of_full_file(const struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	bool at_max_size = options->max_size &&
			   recorder->filter.size_limit + recorder->trailer_size >= options->max_size;
	uint64_t end_ns = MAX(recorder->filter.last_sample_ns, recorder->start_ns);

	drop_tally_add(options->drops, (struct drop){ HOST_PID, at_max_size ? DROP_MAX_SIZE : DROP_DISK_FULL,
						      1, end_ns - recorder->start_ns });
	if (at_max_size)
		warnings_add(options->sources.warnings, "stopped: the file has reached --max-size");
	else
		warnings_add(options->sources.warnings, "stopped: the disk of %s is nearly full",
			     options->path);
}

struct error *recorder_collect(struct recorder *recorder)
{
	struct record_filter *filter = &recorder->filter;
	uint64_t now = now_ns(), size_before = writer_size(filter->writer);
	bool was_full = filter->full;

	recorder->rounds_started |=
		recorder_is_described(recorder) || now > recorder->start_ns + ROUND_DELAY_NS;
	batches_drain(synthesizer_batches(recorder->synthesizer),
		      &(struct batch_sink){ add_names, recorder, .is_opening = !recorder->rounds_started });
	g_byte_array_set_size(recorder->drained, 0);
	quota_watch_drain(filter->quotas, recorder->drained);
	counters_drain(recorder->counters, recorder->drained);
	record_filter_add(filter, recorder->drained);
	bool caught_up = recorder_collect_from_guests(recorder) > recorder->round_ns &&
			 !target_filter_holds_round(filter->targets);
	if (filter->full && !was_full)
		tell_of_full_file(recorder);
	if (recorder->rounds_started && caught_up && writer_size(filter->writer) > size_before &&
	    now >= recorder->round_ns + (recorder->options->sampling.exit_stacks ? EXIT_STACK_DELAY_NS : 0)) {
		writer_end_round(filter->writer);
		recorder->round_ns = now_ns();
	}
	return now >= recorder->next_flush_ns || writer_pending(filter->writer) >= FLUSH_SIZE
		       ? recorder_flush(recorder)
		       : NULL;
}

void recorder_add_names(struct recorder *recorder, const GByteArray *records)
{
	update_size_limit(recorder);
	add_names(recorder, records);
}
