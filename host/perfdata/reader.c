#include "host/perfdata/reader.h"

#include "host/base/io.h"
#include "host/perfdata/first_pass.h"
#include "host/perfdata/read_ahead.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
	LEAST_READ_AHEAD = 4 << 20 /* In bytes of records. */
};

struct reader {
	char *name;
	const struct warnings *warnings;
	struct stream file, unpacked;
	struct first_pass pass;
	struct read_ahead *ahead; /* Or NULL. */
	uint64_t until_ns;

	size_t notes_given;
	struct record note_record, kernel_record;
	const struct record *held; /* Waits for the notes that come before it. */
};

static void warn_about_file(void *context, const char *message)
{
	const struct reader *reader = context;
	warnings_add(reader->warnings, "%s: %s", reader->name, message);
}

static struct error *open_input(const char *path, int *ret_fd, uint64_t *ret_size)
{
	SCOPED(fd_release)
	int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_from_errno(errno, "cannot open");
	if (S_ISDIR(status.st_mode))
		return error_new("not a recording: it is a directory, and those of perf record --threads are "
				 "not read");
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
	uint64_t stop = reader->file.offset;
	bool open_ended = header->pipe || header->unfinished || header->data_end > header->file_size;

	if (!open_ended && stop < header->data_end)
		return stream_locate(&reader->file, stop,
				     error_new("damaged: a record runs past the end of the data"));
	if (header->unfinished ||
	    (reader->pass.recording.format_version && !reader->pass.has_end_note && stop == header->data_end))
		warnings_add(warnings,
			     "the recorder did not finish; read up to the last whole record, which ends at "
			     "offset %" PRIu64,
			     stop);
	else if (stop < header->data_end || reader->unpacked.offset < reader->unpacked.end)
		warnings_add(warnings,
			     "cut short; read up to the last whole record, which ends at offset %" PRIu64,
			     stop);
	else
		reader->pass.recording.complete = true;
	return NULL;
}

static struct error *scan_records(struct reader *reader)
{
	const struct file_header *header = &reader->pass.header;

	reader->file.swap = header->swap;
	reader->file.offset = header->data_offset;
	reader->file.end = MIN(header->data_end, header->file_size);
	TRY(first_pass_scan(&reader->pass, &reader->file));
	if (!reader->pass.unpacker)
		return NULL;
	reader->unpacked = (struct stream){ .swap = header->swap, .unpacked = true };
	TRY(unpacker_finish(reader->pass.unpacker, &reader->unpacked.fd, &reader->unpacked.end));
	return first_pass_scan(&reader->pass, &reader->unpacked);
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
		struct cursor text = note_payload(note);
		if (note->kind == NOTE_WARNING)
			warnings_add(warnings, "%s", cursor_string(&text));
	}
}

static struct error *load(struct reader *reader, const char *path)
{
	struct recording *recording = &reader->pass.recording;
	struct file_header *header = &reader->pass.header;
	struct warnings warnings = { warn_about_file, reader };

	TRY(open_input(path, &reader->file.fd, &recording->size));
	TRY(header_read(reader->file.fd, recording->size, &recording->metadata, header));
	TRY(scan_records(reader));
	TRY(check_ending(reader, &warnings));
	repeat_warnings(reader, &warnings);
	if (recording->complete)
		header_read_trailer(reader->file.fd, header, &recording->metadata, &warnings);
	if (recording->trace_bytes)
		warnings_add(&warnings, "%" PRIu64 " bytes of hardware trace are skipped: perf decodes those",
			     recording->trace_bytes);
	recording->pipe = header->pipe;
	recording->big_endian = header->swap == (G_BYTE_ORDER == G_LITTLE_ENDIAN);
	recording->first_sample_ns = MIN(recording->first_sample_ns, recording->last_sample_ns);
	/* A recorder that ends by writing the kernel's totals counts again what LOST records have told. */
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
	reader->file.fd = -1;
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

	reader->file = (struct stream){ .fd = fd, .offset = PIPE_HEADER_SIZE };
	return reader;
}

struct error *reader_catch_up(struct reader *reader, uint64_t until_ns)
{
	struct stat status;

	if (fstat(reader->file.fd, &status) ||
	    fallocate(reader->file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
		      (off_t)MIN(order_first_needed(reader->pass.order), reader->file.offset)))
		return error_from_errno(errno, "cannot follow the recording");
	reader->pass.header.file_size = (uint64_t)status.st_size;
	stream_deinit(&reader->file);
	reader->file = stream_make(&reader->file, reader->file.offset,
				   MAX((uint64_t)status.st_size, reader->file.offset));
	TRY(first_pass_scan(&reader->pass, &reader->file));
	if (reader->pass.notes->len)
		g_qsort_with_data(reader->pass.notes->pdata + reader->notes_given,
				  (int)(reader->pass.notes->len - reader->notes_given), sizeof(void *),
				  compare_note_times, NULL);
	reader->pass.recording.lost = reader->pass.lost_records;
	reader->until_ns = until_ns;
	return NULL;
}

void reader_destroy(struct reader *reader)
{
	read_ahead_release(&reader->ahead);
	first_pass_deinit(&reader->pass);
	stream_deinit(&reader->file);
	stream_deinit(&reader->unpacked);
	fd_release(&reader->file.fd);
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
	    reader->file.offset + reader->unpacked.offset >= LEAST_READ_AHEAD)
		reader->ahead = read_ahead_create(reader->pass.order);
}

static struct error *hold_next(struct reader *reader)
{
	const struct due_record *due;

	if (reader->ahead)
		return read_ahead_next(reader->ahead, &reader->held);
	TRY(order_next(reader->pass.order, reader->until_ns, &due));
	reader->held = due ? &reader->kernel_record : NULL;
	return due ? due_record_parse(due, &due->item.body, &reader->kernel_record) : NULL;
}

struct error *reader_next(struct reader *reader, const struct record **ret)
{
	if (!reader->held) {
		struct error *err = hold_next(reader);
		if (err)
			return error_wrap(err, "%s", reader->name);
	}
	const struct note *note = reader->notes_given < reader->pass.notes->len
					  ? reader->pass.notes->pdata[reader->notes_given]
					  : NULL;
	if (note &&
	    (reader->held ? note->time_ns < reader->held->time_ns : note->time_ns <= reader->until_ns)) {
		reader->notes_given++;
		reader->note_record =
			(struct record){ .type = RECORD_NOTE, .time_ns = note->time_ns, .note = note };
		*ret = &reader->note_record;
	} else {
		*ret = TAKE(reader->held);
	}
	return NULL;
}
