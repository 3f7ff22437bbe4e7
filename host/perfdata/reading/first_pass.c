#include "host/perfdata/reading/first_pass.h"

#include "host/perfdata/notes/header_notes.h"
#include "host/perfdata/reading/deferred.h"
#include "host/perfdata/reading/off_cpu.h"

/* perf's own mark on a LOST_SAMPLES record: these samples failed the user's --filter. */
#define LOST_TO_BPF_FILTER (1 << 15)

enum {
	SAMPLES_AT_ONCE = 64
};

void first_pass_init(struct first_pass *pass)
{
	*pass = (struct first_pass){
		.recording = { .first_sample_ns = UINT64_MAX,
			       .possible_vms = g_hash_table_new(NULL, NULL),
			       .deferred = deferred_chains_create(),
			       .drops = drop_list_create(),
			       .warnings = g_ptr_array_new_with_free_func(g_free) },
		.notes = note_list_create(),
	};
	metadata_init(&pass->recording.metadata);
	losses_init(&pass->recording.losses);
	sampled_groups_init(&pass->groups);
	pass->order = order_create(&pass->recording.metadata.events);
}

void first_pass_deinit(struct first_pass *pass)
{
	order_destroy(pass->order);
	unpacker_release(&pass->unpacker);
	note_release(&pass->partial_note);
	g_ptr_array_unref(pass->notes);
	g_hash_table_unref(pass->recording.possible_vms);
	deferred_chains_destroy(pass->recording.deferred);
	g_array_unref(pass->recording.drops);
	g_ptr_array_unref(pass->recording.warnings);
	sampled_groups_deinit(&pass->groups);
	metadata_deinit(&pass->recording.metadata);
	losses_deinit(&pass->recording.losses);
}

static void add_possible_vm(struct first_pass *pass, int32_t pid)
{
	if (pid != pass->last_possible_vm)
		g_hash_table_add(pass->recording.possible_vms, GINT_TO_POINTER(pid));
	pass->last_possible_vm = pid;
}

/* Counts one sample for each other member of the group whose counter the sample reads. */
G_GNUC_NO_INLINE static void scan_members(struct first_pass *pass, const struct event *event,
					  const uint8_t *bytes, bool swap)
{
	struct record sample;
	struct cursor body;
	struct record_header header = record_split(bytes, swap, &body);

	if (!record_parse(event, header, &body, &sample))
		return;
	const GArray *members =
		sampled_groups_split(&pass->groups, &pass->recording.metadata.events, &sample);
	for (size_t i = 0; i < members->len; i++) {
		struct event *member = g_array_index(members, struct group_member, i).event;
		member->samples += member != event;
		member->guest_samples += member != event && cpumode_is_guest(record_cpumode(&sample));
	}
}

/*
 * Only tracepoints' samples bound a loss: they are in their CPU's order, while guests' samples with stacks
 * are written later.
 */
static inline __attribute__((always_inline)) void scan_sample(struct first_pass *pass,
							      const struct stream *stream,
							      const struct timed_record *sample, bool swap)
{
	struct recording *recording = &pass->recording;
	struct event *event = sample->event;
	uint64_t time_ns = sample->time_ns, offset = stream_offset_of(stream, sample);
	struct cursor body;
	struct record_header header = record_split(sample->bytes, swap, &body);

	if (cpumode_is_guest(header.misc & PERF_RECORD_MISC_CPUMODE_MASK)) {
		add_possible_vm(pass, (int32_t)cursor_peek_u32(&body, event->layout.pid, UINT32_MAX));
		event->guest_samples++;
	}
	event->samples++;
	recording->record_counts[PERF_RECORD_SAMPLE]++;
	if (G_UNLIKELY(event_reads_counters(event)))
		scan_members(pass, event, sample->bytes, swap);
	recording->first_sample_ns = MIN(recording->first_sample_ns, time_ns);
	if (G_LIKELY(time_ns < OFF_CPU_TOTALS_NS))
		recording->last_sample_ns = MAX(recording->last_sample_ns, time_ns);
	if (event->attr.type == PERF_TYPE_TRACEPOINT && time_ns && !event->origins)
		losses_see_record(&recording->losses, cursor_peek_u32(&body, event->layout.cpu, NO_CPU),
				  time_ns);
	order_add(pass->order, stream, offset, offset + header.size, time_ns);
}

G_GNUC_NO_INLINE static void scan_buffered_samples(struct first_pass *pass, struct stream *stream)
{
	struct timed_record samples[SAMPLES_AT_ONCE];
	size_t count;

	do {
		count = stream_take_samples(stream, &pass->recording.metadata.events, samples,
					    SAMPLES_AT_ONCE);
		for (size_t i = 0; i < count; i++)
			scan_sample(pass, stream, &samples[i], false);
	} while (count == SAMPLES_AT_ONCE);
}

static void count_unknown(struct first_pass *pass, uint32_t type)
{
	pass->unknown_records++;
	pass->unknown_type = type;
}

static bool is_map(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
}

static void count_losses(struct first_pass *pass, const struct record *record)
{
	if (record->type == PERF_RECORD_LOST)
		pass->lost_records += record->lost;
	else if (record->type == PERF_RECORD_LOST_SAMPLES && !(record->misc & LOST_TO_BPF_FILTER))
		pass->lost_samples += record->lost;
	else if (record->type == PERF_RECORD_THROTTLE)
		pass->throttles++;
	else if (is_map(record->type) && record->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT)
		pass->cut_map_lists++;
}

static uint64_t scan_side_band(struct first_pass *pass, const struct event *event,
			       const struct stream_item *item)
{
	uint32_t type = item->header.type;
	struct record record;

	if (!record_parse(event, item->header, &item->body, &record))
		return record.time_ns;
	if (!record_type_name(type))
		count_unknown(pass, type);
	deferred_chains_observe(pass->recording.deferred, &record);
	if (type == PERF_RECORD_COMM && record.time_ns && !(record.misc & PERF_RECORD_MISC_COMM_EXEC))
		add_possible_vm(pass, record.comm.pid);
	else if (type != PERF_RECORD_COMM && cpumode_is_guest(record_cpumode(&record)))
		add_possible_vm(pass, is_map(type) ? record.map.pid : record.pid);
	count_losses(pass, &record);
	if ((type == PERF_RECORD_LOST || type == PERF_RECORD_SWITCH_CPU_WIDE) && record.time_ns &&
	    !event->origins)
		(type == PERF_RECORD_LOST ? losses_add : losses_see_record)(&pass->recording.losses,
									    record.cpu, record.time_ns);
	return record.time_ns;
}

static struct error *scan_kernel_record(struct first_pass *pass, const struct stream *stream,
					const struct stream_item *item)
{
	struct recording *recording = &pass->recording;
	uint32_t type = item->header.type;

	if (!recording->metadata.events.events->len)
		return error_new("damaged: a record comes before any event is described");
	if (type == PERF_RECORD_SAMPLE) {
		struct timed_record sample = stream_item_time(item, &recording->metadata.events);
		scan_sample(pass, stream, &sample, stream->swap);
		return NULL;
	}
	recording->record_counts[type]++;
	order_add(
		pass->order, stream, item->offset, stream->offset,
		scan_side_band(pass, event_list_match(&recording->metadata.events, type, &item->body), item));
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
static bool scan_id_index(struct first_pass *pass, struct cursor body)
{
	struct cursor ids = cursor_slice(&body, cursor_u64(&body), 4 * sizeof(uint64_t));

	while (cursor_left(&ids) && cursor_left(&body) >= 2 * sizeof(uint64_t)) {
		uint64_t id = cursor_u64(&ids);
		struct event *event = event_list_find(&pass->recording.metadata.events, id);
		struct origin origin = { .machine_pid = (int32_t)cursor_u64(&body) };
		origin.vcpu = (int32_t)cursor_u64(&body);
		cursor_take_array(&ids, 3, sizeof(uint64_t));
		if (event && origin.machine_pid > 0) {
			event_set_origin(event, id, origin);
			add_possible_vm(pass, origin.machine_pid);
		}
	}
	return !body.overrun;
}

static bool scan_feature(struct metadata *metadata, struct cursor body)
{
	uint64_t feature = cursor_u64(&body);
	return !body.overrun && metadata_read_feature(metadata, feature, body);
}

static bool scan_feature_note(struct metadata *metadata, const struct note *note)
{
	struct feature_note noted;

	return feature_note_decode(note, &noted) &&
	       metadata_read_feature(metadata, noted.feature, noted.content);
}

static void scan_auxiliary_note(const struct event_list *events, const struct note *note)
{
	uint32_t first;

	if (!auxiliary_note_decode(note, &first))
		return;
	for (uint32_t i = first; i < events->events->len; i++)
		event_list_at(events, i)->is_auxiliary = true;
}

static struct error *scan_note(struct first_pass *pass, struct cursor body)
{
	SCOPED(note_release) struct note *note = NULL;

	TRY(note_decode(body, &pass->partial_note, &note));
	if (!note)
		return NULL;
	pass->recording.format_version = NOTE_FORMAT_VERSION;
	add_possible_vm(pass, note->pid);
	pass->recording.has_guest_tasks |= note->kind == NOTE_TASK;
	pass->recording.marks_nested |= note->kind == NOTE_MARKS_NESTED;
	if (note->kind == NOTE_END)
		pass->has_end_note = true;
	else if (note->kind == NOTE_AUXILIARY)
		scan_auxiliary_note(&pass->recording.metadata.events, note);
	else if (note->kind != NOTE_FEATURE)
		g_ptr_array_add(pass->notes, TAKE(note));
	else if (!scan_feature_note(&pass->recording.metadata, note))
		return error_new("a kvmprof note is damaged");
	return NULL;
}

static struct error *scan_compressed(struct first_pass *pass, const struct stream *stream, uint32_t type,
				     struct cursor body)
{
	if (stream->unpacked)
		return error_new("damaged: compressed data holds compressed data");
	if (!pass->unpacker)
		TRY(unpacker_create(&pass->unpacker));
	struct cursor data =
		cursor_slice(&body, type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body), 1);
	if (body.overrun)
		return error_new("damaged: a compressed record is shorter than its data");
	pass->recording.compressed = true;
	return unpacker_feed(pass->unpacker, data);
}

static struct error *scan_tool_record(struct first_pass *pass, const struct stream *stream,
				      const struct stream_item *item)
{
	struct metadata *metadata = &pass->recording.metadata;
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
		return header_read_feature(stream->fd, &pass->header, FEATURE_TRACING_DATA,
					   item->offset + item->header.size, item->payload_size, metadata);
	case RECORD_ID_INDEX:
		whole = scan_id_index(pass, item->body);
		break;
	case RECORD_AUXTRACE:
		pass->recording.trace_bytes += item->payload_size;
		break;
	case RECORD_FINISHED_ROUND:
		pass->recording.has_rounds = true;
		break;
	case RECORD_NOTE:
		return scan_note(pass, item->body);
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return scan_compressed(pass, stream, item->header.type, item->body);
	default:
		if (!record_type_name(item->header.type) && item->header.type < RECORD_FIRST_SIMPLEPERF_TYPE)
			count_unknown(pass, item->header.type);
		break;
	}
	return whole ? NULL
		     : error_new("damaged: a record of type %u is too short for its fields",
				 item->header.type);
}

static void visit(struct first_pass *pass, const struct stream_item *item)
{
	struct event_list *events = &pass->recording.metadata.events;
	struct record record;
	bool parsed = item->header.type < RECORD_FIRST_TOOL_TYPE && events->events->len &&
		      record_parse(event_list_match(events, item->header.type, &item->body), item->header,
				   &item->body, &record);

	pass->visitor->visit(pass->visitor->context, item, parsed ? &record : NULL);
}

struct error *first_pass_scan(struct first_pass *pass, struct stream *stream)
{
	for (;;) {
		struct stream_item item;
		bool found;
		if (!pass->visitor)
			scan_buffered_samples(pass, stream);
		TRY(stream_next(stream, &item, &found));
		if (!found)
			return NULL;
		if (pass->visitor)
			visit(pass, &item);
		struct error *err = item.header.type < RECORD_FIRST_TOOL_TYPE
					    ? scan_kernel_record(pass, stream, &item)
					    : scan_tool_record(pass, stream, &item);
		if (err)
			return stream_locate(stream, item.offset, err);
	}
}
