#include "host/perfdata/reading/reader.h"

#include "host/base/io.h"
#include "host/base/text.h"
#include "host/perfdata/reading/directory.h"
#include "host/perfdata/reading/first_pass.h"
#include "host/perfdata/reading/off_cpu.h"
#include "host/perfdata/reading/read_ahead.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
	LEAST_READ_AHEAD = 4 << 20 /* In bytes of records. */
};

/* One file's records. */
struct part {
	struct stream file, unpacked;
};

struct reader {
	char *name;
	const struct warnings *warnings;
	struct part main; /* The file with the header. */
	GPtrArray *part_names; /* Of a directory's other files, or NULL. */
	struct part *parts; /* One for each name. */
	uint64_t unpacked_size; /* Of all parts. */
	struct first_pass pass;
	struct read_ahead *ahead; /* Or NULL. */
	uint64_t until_ns;

	size_t notes_given;
	struct record note_record;
	size_t given, parsed; /* Of the next. The others wait until earlier notes have been handed out. */
	struct record records[MOST_RECORDS_AT_ONCE];
};

static void part_deinit(struct part *part)
{
	stream_deinit(&part->file);
	stream_deinit(&part->unpacked);
	fd_release(&part->file.fd);
}

static void warn_about_file(void *context, const char *message)
{
	const struct reader *reader = context;

	g_ptr_array_add(reader->pass.recording.warnings, text_printable(message));
	warnings_add(reader->warnings, "%s: %s", reader->name, message);
}

static struct error *open_input(const char *path, int *ret_fd, uint64_t *ret_size)
{
	g_autofree char *file = directory_header_path(path);
	SCOPED(fd_release)
	int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(file, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 && errno == ENOENT && !g_str_equal(file, path))
		return error_new("not a recording: it is a directory, and has no file \"data\"");
	if (fd < 0 || fstat(fd, &status))
		return error_from_errno(errno, "cannot open");
	if (S_ISDIR(status.st_mode))
		return error_new("not a recording: it is a directory");
	if (isatty(fd))
		return error_new("not a recording: it is a terminal");
	if (!S_ISREG(status.st_mode))
		return unpack_pipe(fd, ret_fd, ret_size);
	*ret_size = (uint64_t)status.st_size;
	*ret_fd = fd_take(&fd);
	return NULL;
}

/* Decides whether records that stop early mean a cut, a killed recorder or damage. */
static struct error *check_ending(struct reader *reader, const struct warnings *warnings)
{
	const struct file_header *header = &reader->pass.header;
	const struct part *part = &reader->main;
	uint64_t stop = part->file.offset;
	bool open_ended = header->pipe || header->unfinished || header->data_end > header->file_size;

	if (!open_ended && stop < header->data_end)
		return stream_locate(&part->file, stop,
				     error_new("damaged: a record runs past the end of the data"));
	if (header->unfinished ||
	    (reader->pass.recording.format_version && !reader->pass.has_end_note && stop == header->data_end))
		warnings_add(warnings,
			     "the recorder did not finish; read up to the last whole record, which ends at "
			     "offset %" PRIu64,
			     stop);
	else if (stop < header->data_end || part->unpacked.offset < part->unpacked.end)
		warnings_add(warnings,
			     "cut short; read up to the last whole record, which ends at offset %" PRIu64,
			     stop);
	else
		reader->pass.recording.complete = true;
	return NULL;
}

static struct error *scan_part(struct reader *reader, struct part *part)
{
	TRY(first_pass_scan(&reader->pass, &part->file));
	stream_deinit(&part->file);
	if (!reader->pass.unpacker)
		return NULL;
	part->unpacked = stream_make(&part->file, reader->unpacked_size, 0);
	part->unpacked.unpacked = true;
	TRY(unpacker_finish(reader->pass.unpacker, &part->unpacked.fd, &part->unpacked.end));
	reader->unpacked_size = part->unpacked.end;
	TRY(first_pass_scan(&reader->pass, &part->unpacked));
	stream_deinit(&part->unpacked);
	return NULL;
}

static struct error *scan_main(struct reader *reader)
{
	const struct file_header *header = &reader->pass.header;

	reader->main.file.swap = header->swap;
	reader->main.file.offset = header->data_offset;
	reader->main.file.end = MIN(header->data_end, header->file_size);
	return scan_part(reader, &reader->main);
}

static struct error *scan_other(struct reader *reader, const char *directory, struct part *part,
				const struct warnings *warnings)
{
	g_autofree char *path = g_build_filename(directory, part->file.part, NULL);
	SCOPED(fd_release) int handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (handle < 0 || (part->file.fd = io_open_regular(handle)) < 0 || fstat(part->file.fd, &status))
		return error_from_errno(errno, "cannot open %s", part->file.part);
	part->file.end = (uint64_t)status.st_size;
	reader->pass.recording.size += part->file.end;
	TRY(scan_part(reader, part));
	if (part->file.offset == part->file.end && part->unpacked.offset == part->unpacked.end)
		return NULL;
	reader->pass.recording.complete = false;
	warnings_add(warnings,
		     "%s is cut short; read up to the last whole record, which ends at offset %" PRIu64,
		     part->file.part, part->file.offset);
	return NULL;
}

/* perf record --threads numbers its files from 0 and does not say how many it wrote. */
static struct error *scan_others(struct reader *reader, const char *path, const struct warnings *warnings)
{
	struct recording *recording = &reader->pass.recording;
	g_autofree char *directory = directory_of_recording(path);

	if (directory)
		TRY(directory_list_parts(directory, &reader->part_names));
	size_t count = directory ? reader->part_names->len : 0;
	if (!count && !recording->record_counts[PERF_RECORD_SAMPLE])
		return error_new(
			"it has no samples: perf record --threads wrote them beside it, to data.0 and "
			"so on. Give -i the whole directory");
	io_allow_many_files();
	reader->parts = g_new0(struct part, count);
	for (size_t i = 0; i < count; i++)
		reader->parts[i].file = (struct stream){ .fd = -1,
							 .part = reader->part_names->pdata[i],
							 .swap = reader->pass.header.swap };
	bool has_gap = false;
	for (size_t i = 0; i < count; i++) {
		g_autofree char *expected = g_strdup_printf("data.%zu", i);
		if (!has_gap && !g_str_equal(expected, reader->parts[i].file.part)) {
			warnings_add(warnings, "%s is missing, with the samples of its CPUs", expected);
			recording->complete = false;
			has_gap = true;
		}
		TRY(scan_other(reader, directory, &reader->parts[i], warnings));
	}
	return NULL;
}

/* An unknown sample_type bit may put a field anywhere in a sample, so no other field can be trusted. */
static struct error *check_fields(const struct event_list *events)
{
	for (uint32_t i = 0; i < events->events->len; i++) {
		const struct event *event = event_list_at(events, i);
		const struct perf_event_attr *attr = &event->attr;
		if (event->samples &&
		    (attr->sample_type >= (uint64_t)PERF_SAMPLE_WEIGHT_STRUCT << 1 ||
		     (attr->sample_type & PERF_SAMPLE_READ && attr->read_format >= PERF_FORMAT_LOST << 1)))
			return error_new(
				"the samples of %s have fields that are newer than this kvmprof: their "
				"sample type is %#" PRIx64 ", and their read format %#" PRIx64,
				event->name, (uint64_t)attr->sample_type, (uint64_t)attr->read_format);
	}
	return NULL;
}

static void warn_of_skipped(const struct first_pass *pass, const struct warnings *warnings)
{
	if (pass->recording.trace_bytes)
		warnings_add(warnings, "%" PRIu64 " bytes of hardware trace are skipped: perf decodes those",
			     pass->recording.trace_bytes);
	if (pass->unknown_records)
		warnings_add(warnings,
			     "skipped %" PRIu64
			     " record%s of a type that this kvmprof does not know, such as %u",
			     pass->unknown_records, text_plural(pass->unknown_records), pass->unknown_type);
}

static void warn_of_unrecorded(const struct first_pass *pass, const struct warnings *warnings)
{
	if (pass->throttles)
		warnings_add(warnings,
			     "the kernel throttled sampling %" PRIu64
			     " time%s, so busy CPUs have too few samples: lower -F, or raise -c",
			     pass->throttles, text_plural(pass->throttles));
	if (pass->cut_map_lists)
		warnings_add(warnings,
			     "perf gave up reading the maps of %" PRIu64
			     " process%s, so some code has no file: raise its --proc-map-timeout",
			     pass->cut_map_lists, pass->cut_map_lists == 1 ? "" : "es");
}

static int compare_note_times(const void *left, const void *right, void *context)
{
	const struct note *a = *(struct note *const *)left, *b = *(struct note *const *)right;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void repeat_warnings(const struct reader *reader, const struct warnings *warnings)
{
	for (size_t i = 0; i < reader->pass.notes->len; i++) {
		const struct note *note = reader->pass.notes->pdata[i];
		const char *text;
		if (note->kind == NOTE_WARNING && note_text_decode(note, &text))
			warnings_add(warnings, "%s", text);
	}
}

static struct error *load(struct reader *reader, const char *path)
{
	struct recording *recording = &reader->pass.recording;
	struct file_header *header = &reader->pass.header;
	struct warnings warnings = { warn_about_file, reader };

	TRY(open_input(path, &reader->main.file.fd, &recording->size));
	TRY(header_read(reader->main.file.fd, recording->size, &recording->metadata, header));
	TRY(scan_main(reader));
	TRY(check_ending(reader, &warnings));
	g_array_unref(recording->drops);
	recording->drops = drop_list_from_notes(reader->pass.notes);
	repeat_warnings(reader, &warnings);
	if (recording->complete)
		header_read_trailer(reader->main.file.fd, header, &recording->metadata, &warnings);
	if (header->features[0] >> FEATURE_DIR_FORMAT & 1)
		TRY(scan_others(reader, path, &warnings));
	TRY(check_fields(&recording->metadata.events));
	warn_of_skipped(&reader->pass, &warnings);
	warn_of_unrecorded(&reader->pass, &warnings);
	off_cpu_find_event(&recording->metadata.events, recording->last_sample_ns);
	recording->pipe = header->pipe;
	recording->big_endian = header->swap == (G_BYTE_ORDER == G_LITTLE_ENDIAN);
	recording->first_sample_ns = MIN(recording->first_sample_ns, recording->last_sample_ns);
	/*
	 * Closing LOST_SAMPLES totals count again what LOST records have reported, so the two are not added.
	 */
	recording->lost = MAX(reader->pass.lost_records, reader->pass.lost_samples);
	if (reader->pass.lost_samples > reader->pass.lost_records)
		losses_add_untold(&recording->losses);
	g_ptr_array_sort_with_data(reader->pass.notes, compare_note_times, NULL);
	return NULL;
}

static struct reader *reader_alloc(const char *name, const struct warnings *warnings)
{
	struct reader *reader = g_new0(struct reader, 1);

	reader->name = g_strdup(name);
	reader->warnings = warnings;
	reader->main.file.fd = -1;
	first_pass_init(&reader->pass);
	return reader;
}

static struct error *open_and_load(const char *path, const struct warnings *warnings,
				   const struct record_visitor *visitor, struct reader **ret)
{
	SCOPED(reader_release)
	struct reader *reader = reader_alloc(g_str_equal(path, "-") ? "standard input" : path, warnings);

	reader->until_ns = UINT64_MAX;
	reader->pass.visitor = visitor;
	TRY(error_wrap(load(reader, path), "%s", reader->name));
	*ret = TAKE(reader);
	return NULL;
}

struct error *reader_create(const char *path, const struct warnings *warnings, struct reader **ret)
{
	return open_and_load(path, warnings, NULL, ret);
}

struct error *reader_walk(const char *path, const struct warnings *warnings,
			  const struct record_visitor *visitor)
{
	SCOPED(reader_release) struct reader *reader = NULL;

	return open_and_load(path, warnings, visitor, &reader);
}

struct reader *reader_follow(int fd)
{
	struct reader *reader = reader_alloc("the recording", NULL);

	reader->main.file = (struct stream){ .fd = fd, .offset = PIPE_HEADER_SIZE };
	return reader;
}

struct error *reader_catch_up(struct reader *reader, uint64_t until_ns)
{
	struct stat status;

	if (fstat(reader->main.file.fd, &status) ||
	    fallocate(reader->main.file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
		      (off_t)MIN(order_first_needed(reader->pass.order), reader->main.file.offset)))
		return error_from_errno(errno, "cannot follow the recording");
	reader->pass.header.file_size = (uint64_t)status.st_size;
	stream_deinit(&reader->main.file);
	reader->main.file = stream_make(&reader->main.file, reader->main.file.offset,
					MAX((uint64_t)status.st_size, reader->main.file.offset));
	TRY(first_pass_scan(&reader->pass, &reader->main.file));
	g_array_unref(reader->pass.recording.drops);
	reader->pass.recording.drops = drop_list_from_notes(reader->pass.notes);
	/* Its successor needs GLib 2.82. */
	G_GNUC_BEGIN_IGNORE_DEPRECATIONS
	if (reader->pass.notes->len)
		g_qsort_with_data(reader->pass.notes->pdata + reader->notes_given,
				  (int)(reader->pass.notes->len - reader->notes_given), sizeof(void *),
				  compare_note_times, NULL);
	G_GNUC_END_IGNORE_DEPRECATIONS
	reader->pass.recording.lost = reader->pass.lost_records;
	reader->until_ns = until_ns;
	return NULL;
}

void reader_destroy(struct reader *reader)
{
	read_ahead_release(&reader->ahead);
	first_pass_deinit(&reader->pass);
	part_deinit(&reader->main);
	for (size_t i = 0; reader->parts && i < reader->part_names->len; i++)
		part_deinit(&reader->parts[i]);
	g_free(reader->parts);
	g_clear_pointer(&reader->part_names, g_ptr_array_unref);
	g_free(reader->name);
	g_free(reader);
}

const struct recording *reader_recording(const struct reader *reader)
{
	return &reader->pass.recording;
}

void reader_read_ahead(struct reader *reader)
{
	if (!reader->ahead && reader->until_ns == UINT64_MAX &&
	    reader->pass.recording.size + reader->unpacked_size >= LEAST_READ_AHEAD)
		reader->ahead = read_ahead_create(reader->pass.order);
}

G_GNUC_NO_INLINE static struct error *blame_size(const struct due_record *due)
{
	struct record_header header = record_split(due->bytes, due->file->swap, &(struct cursor){ 0 });

	return stream_locate(due->file, due->offset,
			     error_new("damaged: a %s record of %" PRIu64
				       " bytes is too short for its fields",
				       record_type_name(header.type), header.size));
}

/* In a loop of its own the CPU overlaps the parsing of several records. */
static inline struct error *parse_in_order(const struct due_records *due, bool swap, struct record *ret)
{
	for (const struct due_record *at = due->at, *end = at + due->count; at < end; at++) {
		struct cursor body;
		struct record_header header = record_split(at->bytes, swap, &body);
		if (G_UNLIKELY(!record_parse(at->event, header, &body, ret++)))
			return blame_size(at);
	}
	return NULL;
}

/* With a constant byte order, no field needs a test of it. */
__attribute__((flatten)) G_GNUC_NO_INLINE static struct error *parse(const struct due_records *due, bool swap,
								     struct record *ret)
{
	return swap ? parse_in_order(due, true, ret) : parse_in_order(due, false, ret);
}

static struct error *parse_more(struct reader *reader)
{
	struct due_records due;

	reader->given = reader->parsed = 0;
	TRY(reader->ahead ? read_ahead_next(reader->ahead, &due)
			  : order_next(reader->pass.order, reader->until_ns, &due));
	TRY(parse(&due, reader->main.file.swap, reader->records));
	reader->parsed = due.count;
	return NULL;
}

struct error *reader_next(struct reader *reader, const struct record **ret, size_t *ret_count)
{
	if (reader->given == reader->parsed)
		TRY(error_wrap(parse_more(reader), "%s", reader->name));
	const struct note *note = reader->notes_given < reader->pass.notes->len
					  ? reader->pass.notes->pdata[reader->notes_given]
					  : NULL;
	size_t end = note ? reader->given : reader->parsed;

	while (end < reader->parsed && reader->records[end].time_ns <= note->time_ns)
		end++;
	*ret = &reader->records[reader->given];
	*ret_count = end - reader->given;
	reader->given = end;
	if (note && !*ret_count && (reader->parsed || note->time_ns <= reader->until_ns)) {
		reader->notes_given++;
		reader->note_record =
			(struct record){ .type = RECORD_NOTE, .time_ns = note->time_ns, .note = note };
		*ret = &reader->note_record;
		*ret_count = 1;
	}
	return NULL;
}
