#include "host/perfdata/record.h"

#include "host/perfdata/reading/off_cpu.h"

#include <sys/mman.h>

#define TRAILER_FIELDS                                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

static inline void skip_words(struct cursor *cur, uint64_t fields)
{
	if (fields)
		cursor_take_array(cur, count_fields(fields), 8);
}

uint64_t record_trailer_fields(const struct event *event)
{
	return event->attr.sample_id_all ? event->attr.sample_type & TRAILER_FIELDS : 0;
}

/* Moves the trailer out of @body. */
static struct cursor split_trailer(const struct event *event, struct cursor *body)
{
	struct cursor trailer = *body;
	size_t size = 8 * count_fields(record_trailer_fields(event));

	cursor_take(&trailer, cursor_left(&trailer) - size);
	if (!trailer.overrun)
		body->size -= size;
	else
		body->overrun = true;
	return trailer;
}

static void parse_trailer(struct cursor *cur, uint64_t fields, struct record *record)
{
	if (fields & PERF_SAMPLE_TID) {
		record->pid = (int32_t)cursor_u32(cur);
		record->tid = (int32_t)cursor_u32(cur);
	}
	if (fields & PERF_SAMPLE_TIME)
		record->time_ns = cursor_u64(cur);
	skip_words(cur, fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (fields & PERF_SAMPLE_CPU) {
		record->cpu = cursor_u32(cur);
		cursor_u32(cur);
	}
}

static inline void skip_counter_values(struct cursor *cur, uint64_t format)
{
	uint64_t counters = format & PERF_FORMAT_GROUP ? cursor_u64(cur) : 1;

	skip_words(cur, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	cursor_take_array(cur, counters,
			  8 * (1 + count_fields(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))));
}

static inline bool parse_sample(const struct cursor *bytes, struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	struct sample_record *sample = &record->sample;
	const struct sample_layout *layout = &record->event->layout;
	uint64_t fields = attr->sample_type;
	struct cursor body = cursor_rest(bytes), *cur = &body;

	record->pid = (int32_t)cursor_peek_u32(cur, layout->pid, UINT32_MAX);
	record->tid = (int32_t)cursor_peek_u32(cur, layout->pid + sizeof(uint32_t), UINT32_MAX);
	record->time_ns = cursor_peek_u64(cur, layout->time, 0);
	record->cpu = cursor_peek_u32(cur, layout->cpu, NO_CPU);
	sample->ip = cursor_peek_u64(cur, layout->ip, 0);
	sample->address = cursor_peek_u64(cur, layout->address, 0);
	sample->period = cursor_peek_u64(cur, layout->period, attr->freq ? 1 : attr->sample_period);
	cursor_take(cur, layout->size);
	if (G_UNLIKELY(fields & PERF_SAMPLE_READ)) {
		size_t start = cur->pos;
		skip_counter_values(cur, attr->read_format);
		cursor_init(&sample->counters, cur->data + start, cur->pos - start, cur->swap);
	}
	sample->chain_offset = RECORD_HEADER_SIZE + cur->pos;
	cursor_init_slice(&sample->callchain, cur, fields & PERF_SAMPLE_CALLCHAIN ? cursor_u64(cur) : 0, 8);
	cursor_init_slice(&sample->raw, cur, fields & PERF_SAMPLE_RAW ? cursor_u32(cur) : 0, 1);
	if (cur->overrun || !(fields & EXTRA_FIELDS))
		return !cur->overrun;
	struct cursor rest = cursor_rest(bytes); /* A second cursor, so that @cur stays in registers. */
	rest.pos = cur->pos;
	sample_extras_parse(&rest, attr, &sample->extras);
	return !rest.overrun;
}

static void parse_file_identity(struct cursor *cur, uint16_t misc, struct map_record *map)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = cursor_u8(cur);
		cursor_take(cur, 3);
		map->build_id = build_id_make(cursor_take(cur, BUILD_ID_MAX), size);
	} else {
		map->major = cursor_u32(cur);
		map->minor = cursor_u32(cur);
		map->inode = cursor_u64(cur);
		map->generation = cursor_u64(cur);
	}
}

static void parse_map(struct cursor *cur, struct record *record)
{
	struct map_record *map = &record->map;

	*map = (struct map_record){ .executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA) };
	map->pid = (int32_t)cursor_u32(cur);
	map->tid = (int32_t)cursor_u32(cur);
	map->start = cursor_u64(cur);
	map->size = cursor_u64(cur);
	map->file_off = cursor_u64(cur);
	if (record->type == PERF_RECORD_MMAP2) {
		parse_file_identity(cur, record->misc, map);
		map->protection = cursor_u32(cur); /* Before Linux 3.16 it was always 0. */
		map->executable = map->protection ? map->protection & PROT_EXEC : map->executable;
		map->flags = cursor_u32(cur);
	}
	map->path = cursor_string(cur);
}

static void parse_ksymbol(struct cursor *cur, struct ksymbol_record *ksymbol)
{
	ksymbol->address = cursor_u64(cur);
	ksymbol->size = cursor_u32(cur);
	ksymbol->kind = cursor_u16(cur);
	ksymbol->flags = cursor_u16(cur);
	ksymbol->name = cursor_string(cur);
}

static void parse_poke(struct cursor *cur, struct poke_record *poke)
{
	poke->address = cursor_u64(cur);
	uint16_t old_size = cursor_u16(cur), new_size = cursor_u16(cur);
	poke->old_bytes = cursor_slice(cur, old_size, 1);
	poke->new_bytes = cursor_slice(cur, new_size, 1);
}

const char *const namespace_kinds[NR_NAMESPACES] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };

uint64_t namespaces_inode(const struct namespaces_record *namespaces, unsigned index)
{
	struct cursor links = namespaces->links;

	return cursor_take_array(&links, 2 * index + 1, 8) ? cursor_u64(&links) : 0;
}

static void parse_side_band(struct cursor *cur, struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		parse_map(cur, record);
		break;
	case PERF_RECORD_COMM:
		record->comm.pid = (int32_t)cursor_u32(cur);
		record->comm.tid = (int32_t)cursor_u32(cur);
		record->comm.comm = cursor_string(cur);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->task.pid = (int32_t)cursor_u32(cur);
		record->task.parent_pid = (int32_t)cursor_u32(cur);
		record->task.tid = (int32_t)cursor_u32(cur);
		record->task.parent_tid = (int32_t)cursor_u32(cur);
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		record->task.pid = (int32_t)cursor_u32(cur);
		record->task.tid = (int32_t)cursor_u32(cur);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(cur);
		record->lost = cursor_u64(cur);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		record->lost = cursor_u64(cur);
		break;
	case PERF_RECORD_KSYMBOL:
		parse_ksymbol(cur, &record->ksymbol);
		break;
	case PERF_RECORD_TEXT_POKE:
		parse_poke(cur, &record->poke);
		break;
	case PERF_RECORD_NAMESPACES:
		record->namespaces.pid = (int32_t)cursor_u32(cur);
		record->namespaces.tid = (int32_t)cursor_u32(cur);
		record->namespaces.links =
			cursor_slice(cur, cursor_u64(cur), sizeof(struct perf_ns_link_info));
		break;
	case PERF_RECORD_CGROUP:
		record->cgroup.id = cursor_u64(cur);
		record->cgroup.path = cursor_string(cur);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		record->deferred.cookie = cursor_u64(cur);
		record->deferred.addresses = cursor_slice(cur, cursor_u64(cur), 8);
		break;
	default:
		record->fields = *cur;
		break;
	}
}

/* Some tools leave sample_id off the records that they synthesize, so the fields may extend to the end. */
G_GNUC_NO_INLINE static bool parse_other(struct cursor body, struct record *record)
{
	struct cursor fields = body, trailer = split_trailer(record->event, &body);

	record->time_ns = 0;
	record->pid = record->tid = -1;
	record->cpu = NO_CPU;
	if (!trailer.overrun)
		parse_trailer(&trailer, record_trailer_fields(record->event), record);
	parse_side_band(&fields, record);
	return !fields.overrun;
}

bool record_parse(const struct event *event, struct record_header header, const struct cursor *bytes,
		  struct record *ret)
{
	ret->type = header.type;
	ret->misc = header.misc;
	ret->event = event;
	ret->origin = G_UNLIKELY(event->origins) ? event_origin(event, header.type, cursor_rest(bytes))
						 : (struct origin){ 0 };
	if (header.type != PERF_RECORD_SAMPLE)
		return parse_other(cursor_rest(bytes), ret);
	return parse_sample(bytes, ret) && (G_LIKELY(!event->off_cpu_end_ns) || off_cpu_restate(ret));
}

const char *record_type_name(uint32_t type)
{
	static const char *const kernel_types[] = {
		NULL,
		"MMAP",
		"LOST",
		"COMM",
		"EXIT",
		"THROTTLE",
		"UNTHROTTLE",
		"FORK",
		"READ",
		"SAMPLE",
		"MMAP2",
		"AUX",
		"ITRACE_START",
		"LOST_SAMPLES",
		"SWITCH",
		"SWITCH_CPU_WIDE",
		"NAMESPACES",
		"KSYMBOL",
		"BPF_EVENT",
		"CGROUP",
		"TEXT_POKE",
		"AUX_OUTPUT_HW_ID",
		"CALLCHAIN_DEFERRED",
	};
	static const char *const tool_types[] = {
		"ATTR",		  "NOTE",	   "TRACING_DATA",     "BUILD_ID",
		"FINISHED_ROUND", "ID_INDEX",	   "AUXTRACE_INFO",    "AUXTRACE",
		"AUXTRACE_ERROR", "THREAD_MAP",	   "CPU_MAP",	       "STAT_CONFIG",
		"STAT",		  "STAT_ROUND",	   "EVENT_UPDATE",     "TIME_CONV",
		"FEATURE",	  "COMPRESSED",	   "FINISHED_INIT",    "COMPRESSED2",
		"BPF_METADATA",	  "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN",
	};

	if (type - RECORD_FIRST_TOOL_TYPE < G_N_ELEMENTS(tool_types))
		return tool_types[type - RECORD_FIRST_TOOL_TYPE];
	return type < G_N_ELEMENTS(kernel_types) ? kernel_types[type] : NULL;
}
