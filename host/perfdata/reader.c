#include "host/perfdata/reader.h"

#include "host/base/io.h"
#include "host/perfdata/header.h"
#include "host/perfdata/note.h"
#include "host/perfdata/order.h"
#include "host/perfdata/read_ahead.h"
#include "host/perfdata/unpack.h"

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
	struct recording recording;
	const struct record_visitor *visitor; /* Or NULL. */
	struct file_header header;
	struct stream file, unpacked;
	struct unpacker *unpacker;
	struct order *order;
	struct read_ahead *ahead; /* Or NULL. */

	GPtrArray *notes;
	struct note *partial_note;
	bool has_end_note;
	int32_t last_possible_vm;
	uint64_t lost_records, lost_samples;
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

static void add_possible_vm(struct reader *reader, int32_t pid)
{
	if (pid != reader->last_possible_vm)
		g_hash_table_add(reader->recording.possible_vms, GINT_TO_POINTER(pid));
	reader->last_possible_vm = pid;
}

/* Returns its time. Tracepoints' samples are in their CPU's order; guests' with stacks are written later. */
static uint64_t scan_sample(struct reader *reader, struct event *event, const struct stream_item *item)
{
	struct recording *recording = &reader->recording;
	struct record sample;

	record_peek_sample(event, &item->body, &sample);
	if (cpumode_is_guest(item->header.misc & PERF_RECORD_MISC_CPUMODE_MASK))
		add_possible_vm(reader, sample.pid);
	event->samples++;
	recording->first_sample_ns = MIN(recording->first_sample_ns, sample.time_ns);
	recording->last_sample_ns = MAX(recording->last_sample_ns, sample.time_ns);
	if (event->attr.type == PERF_TYPE_TRACEPOINT && sample.time_ns && !event->origins)
		losses_add(&recording->losses, sample.cpu, sample.time_ns, false);
	return sample.time_ns;
}

static uint64_t scan_side_band(struct reader *reader, const struct event *event,
			       const struct stream_item *item)
{
	uint32_t type = item->header.type;
	struct record record;

	if (!record_parse(event, item->header, &item->body, &record))
		return record.time_ns;
	if (type == PERF_RECORD_COMM && record.time_ns && !(record.misc & PERF_RECORD_MISC_COMM_EXEC))
		add_possible_vm(reader, record.comm.pid);
	else if (type != PERF_RECORD_COMM && cpumode_is_guest(record_cpumode(&record)))
		add_possible_vm(reader, type == PERF_RECORD_MMAP ? record.map.pid : record.pid);
	if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
		*(type == PERF_RECORD_LOST ? &reader->lost_records : &reader->lost_samples) += record.lost;
	if ((type == PERF_RECORD_LOST || type == PERF_RECORD_SWITCH_CPU_WIDE) && record.time_ns &&
	    !event->origins)
		losses_add(&reader->recording.losses, record.cpu, record.time_ns, type == PERF_RECORD_LOST);
	return record.time_ns;
}

static struct error *scan_kernel_record(struct reader *reader, const struct stream *stream,
					const struct stream_item *item)
{
	struct recording *recording = &reader->recording;
	uint32_t type = item->header.type;

	if (!recording->metadata.events.events->len)
		return error_new("damaged: a record comes before any event is described");
	struct event *event = event_list_match(&recording->metadata.events, type, &item->body);
	recording->record_counts[type]++;
	order_add(reader->order, stream, item,
		  type == PERF_RECORD_SAMPLE ? scan_sample(reader, event, item)
					     : scan_side_band(reader, event, item));
	return NULL;
}

static bool scan_attr(struct event_list *events, struct cursor body)
{
	struct cursor fields = body;

	cursor_u32(&fields);
	uint32_t size = cursor_u32(&fields);
	struct cursor attr_bytes = cursor_slice(&body, MAX(size, PERF_ATTR_SIZE_VER0), 1);
	if (body.overrun)
		return false;
	struct perf_event_attr attr = event_attr_parse(attr_bytes);
	event_list_add_ids(events, event_list_add(events, &attr), body);
	return true;
}

static bool scan_event_update(struct event_list *events, struct cursor body)
{
	uint64_t what = cursor_u64(&body);
	struct event *event = event_list_find(events, cursor_u64(&body));

	if (event && what == EVENT_UPDATE_NAME)
		event_rename(event, cursor_string(&body));
	return !body.overrun;
}

/* An id, an index, a CPU and a thread for each. From perf 6.0 on, a machine and a vCPU for each may follow.
 */
static bool scan_id_index(struct reader *reader, struct cursor body)
{
	struct cursor ids = cursor_slice(&body, cursor_u64(&body), 4 * sizeof(uint64_t));

	while (cursor_left(&ids) && cursor_left(&body) >= 2 * sizeof(uint64_t)) {
		uint64_t id = cursor_u64(&ids);
		struct event *event = event_list_find(&reader->recording.metadata.events, id);
		struct origin origin = { .machine_pid = (int32_t)cursor_u64(&body) };
		origin.vcpu = (int32_t)cursor_u64(&body);
		cursor_take_array(&ids, 3, sizeof(uint64_t));
		if (event && origin.machine_pid > 0) {
			event_set_origin(event, id, origin);
			add_possible_vm(reader, origin.machine_pid);
		}
	}
	return !body.overrun;
}

static bool scan_feature(struct metadata *metadata, struct cursor body)
{
	uint64_t feature = cursor_u64(&body);
	return !body.overrun && metadata_read_feature(metadata, feature, body);
}

static void scan_support(const struct event_list *events, struct cursor body)
{
	for (uint32_t i = cursor_u32(&body); !body.overrun && i < events->events->len; i++)
		event_list_at(events, i)->is_support = true;
}

static struct error *scan_note(struct reader *reader, struct cursor body)
{
	SCOPED(note_release) struct note *note = NULL;

	TRY(note_decode(body, &reader->partial_note, &note));
	if (!note)
		return NULL;
	reader->recording.format_version = NOTE_FORMAT_VERSION;
	add_possible_vm(reader, note->pid);
	if (note->kind == NOTE_END)
		reader->has_end_note = true;
	else if (note->kind == NOTE_SUPPORT)
		scan_support(&reader->recording.metadata.events, note_payload(note));
	else if (note->kind != NOTE_FEATURE)
		g_ptr_array_add(reader->notes, TAKE(note));
	else if (!scan_feature(&reader->recording.metadata, note_payload(note)))
		return error_new("a kvmprof note is damaged");
	return NULL;
}

static struct error *scan_compressed(struct reader *reader, const struct stream *stream, uint32_t type,
				     struct cursor body)
{
	if (stream->unpacked)
		return error_new("damaged: compressed data holds compressed data");
	if (!reader->unpacker)
		TRY(unpacker_create(&reader->unpacker));
	struct cursor data =
		cursor_slice(&body, type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body), 1);
	if (body.overrun)
		return error_new("damaged: a compressed record is shorter than its data");
	reader->recording.compressed = true;
	return unpacker_feed(reader->unpacker, data);
}

static struct error *scan_tool_record(struct reader *reader, const struct stream *stream,
				      const struct stream_item *item)
{
	struct metadata *metadata = &reader->recording.metadata;
	bool whole = true;

	switch (item->header.type) {
	case RECORD_ATTR:
		whole = scan_attr(&metadata->events, item->body);
		break;
	case RECORD_EVENT_UPDATE:
		whole = scan_event_update(&metadata->events, item->body);
		break;
	case RECORD_FEATURE:
		whole = scan_feature(metadata, item->body);
		break;
	case RECORD_BUILD_ID:
		whole = metadata_read_build_id(metadata, item->header.misc, item->body);
		break;
	case RECORD_TRACING_DATA:
		return header_read_feature(stream->fd, &reader->header, FEATURE_TRACING_DATA,
					   item->offset + item->header.size, item->payload_size, metadata);
	case RECORD_ID_INDEX:
		whole = scan_id_index(reader, item->body);
		break;
	case RECORD_AUXTRACE:
		reader->recording.trace_bytes += item->payload_size;
		break;
	case RECORD_FINISHED_ROUND:
		reader->recording.has_rounds = true;
		break;
	case RECORD_NOTE:
		return scan_note(reader, item->body);
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return scan_compressed(reader, stream, item->header.type, item->body);
	default:
		break;
	}
	return whole ? NULL
		     : error_new("damaged: a record of type %u is too short for its fields",
				 item->header.type);
}

static void visit(struct reader *reader, const struct stream_item *item)
{
	struct event_list *events = &reader->recording.metadata.events;
	struct record record;
	bool parsed = item->header.type < RECORD_FIRST_TOOL_TYPE && events->events->len &&
		      record_parse(event_list_match(events, item->header.type, &item->body), item->header,
				   &item->body, &record);

	reader->visitor->visit(reader->visitor->context, item, parsed ? &record : NULL);
}

static struct error *scan(struct reader *reader, struct stream *stream)
{
	for (;;) {
		struct stream_item item;
		bool found;
		TRY(stream_next(stream, &item, &found));
		if (!found)
			return NULL;
		if (reader->visitor)
			visit(reader, &item);
		struct error *err = item.header.type < RECORD_FIRST_TOOL_TYPE
					    ? scan_kernel_record(reader, stream, &item)
					    : scan_tool_record(reader, stream, &item);
		if (err)
			return stream_locate(stream, item.offset, err);
	}
}

/* Decides whether records that stop early mean a cut, a killed recorder or damage. */
static struct error *check_ending(struct reader *reader, const struct warnings *warnings)
{
	const struct file_header *header = &reader->header;
	uint64_t stop = reader->file.offset;
	bool open_ended = header->pipe || header->unfinished || header->data_end > header->file_size;

	if (!open_ended && stop < header->data_end)
		return stream_locate(&reader->file, stop,
				     error_new("damaged: a record runs past the end of the data"));
	if (header->unfinished ||
	    (reader->recording.format_version && !reader->has_end_note && stop == header->data_end))
		warnings_add(warnings,
			     "the recorder did not finish; read up to the last whole record, which ends at "
			     "offset %" PRIu64,
			     stop);
	else if (stop < header->data_end || reader->unpacked.offset < reader->unpacked.end)
		warnings_add(warnings,
			     "cut short; read up to the last whole record, which ends at offset %" PRIu64,
			     stop);
	else
		reader->recording.complete = true;
	return NULL;
}

static struct error *scan_records(struct reader *reader)
{
	const struct file_header *header = &reader->header;

	reader->file.swap = header->swap;
	reader->file.offset = header->data_offset;
	reader->file.end = MIN(header->data_end, header->file_size);
	TRY(scan(reader, &reader->file));
	if (!reader->unpacker)
		return NULL;
	reader->unpacked = (struct stream){ .swap = header->swap, .unpacked = true };
	TRY(unpacker_finish(reader->unpacker, &reader->unpacked.fd, &reader->unpacked.end));
	return scan(reader, &reader->unpacked);
}

static int compare_note_times(const void *left, const void *right, void *context)
{
	const struct note *a = *(struct note *const *)left, *b = *(struct note *const *)right;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void repeat_warnings(const struct reader *reader, const struct warnings *warnings)
{
	for (size_t i = 0; i < reader->notes->len; i++) {
		const struct note *note = reader->notes->pdata[i];
		struct cursor text = note_payload(note);
		if (note->kind == NOTE_WARNING)
			warnings_add(warnings, "%s", cursor_string(&text));
	}
}

static struct error *load(struct reader *reader, const char *path)
{
	struct recording *recording = &reader->recording;
	struct file_header *header = &reader->header;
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
	recording->lost = MAX(reader->lost_records, reader->lost_samples);
	if (reader->lost_samples > reader->lost_records)
		losses_add_untold(&recording->losses);
	g_ptr_array_sort_with_data(reader->notes, compare_note_times, NULL);
	return NULL;
}

static struct reader *reader_alloc(const char *name, const struct warnings *warnings)
{
	struct reader *reader = g_new0(struct reader, 1);

	reader->name = g_strdup(name);
	reader->warnings = warnings;
	reader->file.fd = -1;
	reader->recording.first_sample_ns = UINT64_MAX;
	reader->recording.possible_vms = g_hash_table_new(NULL, NULL);
	metadata_init(&reader->recording.metadata);
	losses_init(&reader->recording.losses);
	reader->order = order_create(&reader->recording.metadata.events);
	reader->notes = g_ptr_array_new_with_free_func((GDestroyNotify)note_destroy);
	return reader;
}

static struct error *open_and_load(const char *path, const struct warnings *warnings,
				   const struct record_visitor *visitor, struct reader **ret)
{
	SCOPED(reader_release)
	struct reader *reader = reader_alloc(g_str_equal(path, "-") ? "standard input" : path, warnings);

	reader->until_ns = UINT64_MAX;
	reader->visitor = visitor;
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
		      (off_t)MIN(order_first_needed(reader->order), reader->file.offset)))
		return error_from_errno(errno, "cannot follow the recording");
	reader->header.file_size = (uint64_t)status.st_size;
	stream_deinit(&reader->file);
	reader->file = stream_make(&reader->file, reader->file.offset,
				   MAX((uint64_t)status.st_size, reader->file.offset));
	TRY(scan(reader, &reader->file));
	if (reader->notes->len)
		g_qsort_with_data(reader->notes->pdata + reader->notes_given,
				  (int)(reader->notes->len - reader->notes_given), sizeof(void *),
				  compare_note_times, NULL);
	reader->recording.lost = reader->lost_records;
	reader->until_ns = until_ns;
	return NULL;
}

void reader_destroy(struct reader *reader)
{
	read_ahead_release(&reader->ahead);
	order_destroy(reader->order);
	stream_deinit(&reader->file);
	stream_deinit(&reader->unpacked);
	fd_release(&reader->file.fd);
	unpacker_release(&reader->unpacker);
	note_release(&reader->partial_note);
	g_ptr_array_unref(reader->notes);
	g_hash_table_unref(reader->recording.possible_vms);
	metadata_deinit(&reader->recording.metadata);
	losses_deinit(&reader->recording.losses);
	g_free(reader->name);
	g_free(reader);
}

const struct recording *reader_recording(const struct reader *reader)
{
	return &reader->recording;
}

void reader_read_ahead(struct reader *reader)
{
	if (!reader->ahead && reader->until_ns == UINT64_MAX &&
	    reader->file.offset + reader->unpacked.offset >= LEAST_READ_AHEAD)
		reader->ahead = read_ahead_create(reader->order);
}

static struct error *hold_next(struct reader *reader)
{
	const struct due_record *due;

	if (reader->ahead)
		return read_ahead_next(reader->ahead, &reader->held);
	TRY(order_next(reader->order, reader->until_ns, &due));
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
	const struct note *note =
		reader->notes_given < reader->notes->len ? reader->notes->pdata[reader->notes_given] : NULL;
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
