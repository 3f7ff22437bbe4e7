#include "host/output/script/script.h"

#include "host/base/bytes.h"
#include "host/base/io.h"
#include "host/perfdata/notes/withheld.h"

#include <errno.h>

enum {
	FLUSH_SIZE = 1 << 20,
	OUTPUT_SIZE = 64 << 10,
};

/*
 * A sample in the spool file. A tracepoint's raw bytes follow, and then any extras and their branches. With
 * NO_LOCATION it is another record, and the raw bytes are its printed line.
 */
struct entry {
	uint64_t time_ns, period;
	struct attributed at;
	uint32_t raw_size : 31, value_is_withheld : 1;
	const char *ucall;
};

struct script {
	struct pipeline *pipeline;
	const struct script_options *shown;
	uint32_t extras; /* The SHOW_EXTRAS fields that any event shows. */
	FILE *spool;
	GByteArray *pending;
};

static struct error *flush_pending(struct script *script, size_t from_size)
{
	if (script->pending->len < from_size)
		return NULL;
	TRY(io_spool_write(fileno(script->spool), script->pending->data, script->pending->len));
	g_byte_array_set_size(script->pending, 0);
	return NULL;
}

static struct error *add_record(void *context, const struct pipeline *pipeline, const struct record *record)
{
	struct script *script = context;

	if (!(script->shown->records >> record->type & 1))
		return NULL;
	g_autoptr(GString) line = g_string_new(NULL);
	script_append_record(pipeline, script->shown, record, line);
	bytes_put(script->pending,
		  &(struct entry){ .at.location = NO_LOCATION, .raw_size = (uint32_t)line->len },
		  sizeof(struct entry));
	bytes_put(script->pending, line->str, line->len);
	return flush_pending(script, FLUSH_SIZE);
}

struct error *script_create(struct pipeline *pipeline, const struct script_options *shown,
			    struct pipeline_options *options, struct script **ret)
{
	SCOPED(fd_release) int fd = -1;
	struct script script = { pipeline, shown };

	TRY(io_spool_create(&fd));
	script.spool = fdopen(fd, "r");
	if (!script.spool)
		return error_from_errno(errno, "cannot read a temporary file");
	fd_take(&fd);
	script.pending = g_byte_array_new();
	for (uint32_t i = 0; i < pipeline->recording->metadata.events.events->len; i++)
		script.extras |=
			script_fields_of(&shown->fields, pipeline_event(pipeline, i), false) & SHOW_EXTRAS;
	options->addresses = true;
	options->whole_samples = script.extras;
	options->other_records = shown->records ? add_record : NULL;
	*ret = g_memdup2(&script, sizeof(script));
	return NULL;
}

void script_destroy(struct script *script)
{
	fclose(script->spool);
	g_byte_array_unref(script->pending);
	g_free(script);
}

static void add_extras(struct script *script, const struct record *sample, struct thread *thread)
{
	struct details *details = &script->pipeline->details;
	const struct sample_extras *all = record_extras(sample);
	struct cursor branches = all->branches;
	struct script_extras extras = {
		sample->sample.address,
		all->data_source,
		all->weight,
		all->physical_address,
		all->data_page_size,
		all->code_page_size,
		all->cgroup,
		.misc = sample->misc,
		.branch_count =
			script->extras & (SHOW(BRSTACK) | SHOW(BRSTACKSYM)) ? branches_count(&branches) : 0,
	};

	if (script->extras & SHOW(ADDR))
		extras.address_location =
			details_add_location(details, sample, thread, extras.address, LOCATION_DATA);
	bytes_put(script->pending, &extras, sizeof(extras));
	for (size_t i = 0; i < extras.branch_count; i++) {
		struct located_branch located = { branch_parse(&branches) };
		located.from_location =
			details_add_location(details, sample, thread, located.branch.from, LOCATION_EXACT);
		located.to_location =
			details_add_location(details, sample, thread, located.branch.to, LOCATION_EXACT);
		bytes_put(script->pending, &located, sizeof(located));
	}
}

static const char *ucall_of(const struct script *script, const struct record *sample)
{
	struct exits *exits = script->pipeline->exits;
	const struct traces *traces = exits ? &exits->context.traces : NULL;
	bool is_exit = traces && sample->event->index < traces->count &&
		       traces->layouts[sample->event->index].kind == TRACE_EXIT;
	const struct pairing *open = is_exit ? exits_open_on(exits, sample->tid) : NULL;

	return open ? open->exit.ucall : NULL;
}

struct error *script_add(void *context, const struct sample_batch *batch)
{
	struct script *script = context;
	size_t raw_size = batch->last ? batch->last->sample.raw.size : 0;

	for (size_t i = 0; i < batch->count; i++) {
		struct entry entry = { batch->times_ns[i], batch->periods[i], batch->samples[i],
				       i + 1 == batch->count ? (uint32_t)raw_size : 0 };
		entry.value_is_withheld = entry.raw_size && batch->last->misc & MISC_VALUE_WITHHELD;
		entry.ucall = entry.raw_size ? ucall_of(script, batch->last) : NULL;
		bytes_put(script->pending, &entry, sizeof(entry));
	}
	if (raw_size)
		bytes_put(script->pending, batch->last->sample.raw.data, raw_size);
	if (batch->last && script->extras)
		add_extras(script, batch->last, batch->last_thread);
	return flush_pending(script, FLUSH_SIZE);
}

static bool read_exactly(const struct script *script, void *buffer, size_t size)
{
	return !size || fread_unlocked(buffer, size, 1, script->spool);
}

/* The sample borrows @raw and @branches. */
static bool read_entry(const struct script *script, GByteArray *raw, GArray *branches,
		       struct script_sample *ret)
{
	struct entry entry;

	if (!read_exactly(script, &entry, sizeof(entry)))
		return false;
	if (entry.raw_size > raw->len)
		g_byte_array_set_size(raw, entry.raw_size);
	*ret = (struct script_sample){ entry.time_ns, entry.period, entry.at,
				       .value_is_withheld = entry.value_is_withheld, .ucall = entry.ucall };
	cursor_init(&ret->raw, raw->data, entry.raw_size, false);
	if (!read_exactly(script, raw->data, entry.raw_size))
		return false;
	if (!script->extras || entry.at.location == NO_LOCATION)
		return true;
	if (!read_exactly(script, &ret->extras, sizeof(ret->extras)))
		return false;
	ret->branches =
		(const struct located_branch *)g_array_set_size(branches, ret->extras.branch_count)->data;
	return read_exactly(script, branches->data, branches->len * sizeof(*ret->branches));
}

/* Only the last sample of a batch can borrow @raw and @branches. */
static size_t read_batch(const struct script *script, GByteArray *raw, GArray *branches,
			 struct script_sample *ret)
{
	size_t count = 0;

	while (count < BATCH_SAMPLES && read_entry(script, raw, branches, &ret[count])) {
		if (ret[count++].raw.size || script->extras)
			break;
	}
	return count;
}

static void count_unresolved(const struct pipeline *pipeline, const GArray *printed,
			     struct unresolved_counter *unresolved)
{
	for (uint32_t location = 0; location < printed->len; location++) {
		if (g_array_index(printed, uint64_t, location))
			unresolved_counter_add(unresolved,
					       names_frame(pipeline->names, location)->unresolved_reason,
					       g_array_index(printed, uint64_t, location));
	}
}

struct error *script_write(struct script *script, const struct filter *filter,
			   struct unresolved_counter *unresolved, struct progress progress, FILE *out)
{
	struct pipeline *pipeline = script->pipeline;
	SCOPED(script_printer_release)
	struct script_printer *printer = script_printer_create(pipeline, script->shown);
	g_autoptr(GArray) branches = g_array_sized_new(FALSE, FALSE, sizeof(struct located_branch), 1);
	g_autoptr(GByteArray) raw = g_byte_array_new();
	g_autoptr(GArray) printed = g_array_new(FALSE, TRUE, sizeof(uint64_t)); /* Samples, by location. */
	g_autoptr(GString) text = g_string_new(NULL);
	SCOPED(shaper_deinit) struct shaper shaper;
	struct script_sample batch[BATCH_SAMPLES];

	shaper_init(&shaper, &filter->shape, &pipeline->stacks, pipeline->names);
	TRY(flush_pending(script, 0));
	uint64_t size = (uint64_t)lseek(fileno(script->spool), 0, SEEK_END);
	rewind(script->spool);
	for (size_t count; !ferror(out) && (count = read_batch(script, raw, branches, batch));) {
		script_prefetch(printer, batch, count);
		for (struct script_sample *sample = batch; sample < batch + count; sample++) {
			if (sample->at.location == NO_LOCATION) {
				g_string_append_len(text, (const char *)sample->raw.data,
						    (gssize)sample->raw.size);
			} else if (shaper_apply(&shaper, &sample->at) &&
				   filter_accepts(filter, pipeline, &sample->at)) {
				script_append_sample(printer, sample, text);
				if (sample->at.location >= printed->len)
					g_array_set_size(printed, pipeline->locations.table.count);
				g_array_index(printed, uint64_t, sample->at.location)++;
			}
		}
		if (text->len >= OUTPUT_SIZE) {
			fwrite(text->str, 1, text->len, out);
			g_string_truncate(text, 0);
			progress_tell(progress, (uint64_t)ftello(script->spool), size);
		}
	}
	progress_tell(progress, size, size);
	fwrite(text->str, 1, text->len, out);
	count_unresolved(pipeline, printed, unresolved);
	return ferror(script->spool) ? error_from_errno(errno, "cannot read a temporary file") : NULL;
}
