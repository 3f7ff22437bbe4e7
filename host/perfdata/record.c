#include "host/perfdata/record.h"

#include "host/base/bytes.h"

#include <sys/mman.h>

/* The fields that sample_id_all puts at the end of every record but a sample. */
#define TRAILER_FIELDS                                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

/* Newer than Debian 12's headers. */
#define BRANCH_HAS_COUNTERS (1U << 19)

enum {
	BRANCH_ENTRY_SIZE = 24
};

static inline void skip_words(struct cursor *cur, uint64_t fields)
{
	if (fields)
		cursor_take_array(cur, count_fields(fields), 8);
}

static uint64_t trailer_fields(const struct event *event)
{
	return event->attr.sample_id_all ? event->attr.sample_type & TRAILER_FIELDS : 0;
}

/* Moves the trailer out of @body. */
static struct cursor split_trailer(const struct event *event, struct cursor *body)
{
	struct cursor trailer = *body;
	size_t size = 8 * count_fields(trailer_fields(event));

	if (cursor_take(&trailer, cursor_left(&trailer) - size))
		body->size -= size;
	else
		body->overrun = true;
	return trailer;
}

uint64_t record_time(const struct event *event, uint32_t type, const struct cursor *bytes)
{
	struct cursor body = cursor_rest(bytes);
	uint64_t fields = event->attr.sample_type;

	if (type == PERF_RECORD_SAMPLE) {
		skip_words(&body, fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
	} else {
		fields = trailer_fields(event);
		body = split_trailer(event, &body);
		skip_words(&body, fields & PERF_SAMPLE_TID);
	}
	return fields & PERF_SAMPLE_TIME && !body.overrun ? cursor_u64(&body) : 0;
}

/* The run of fields that samples and trailers share. */
static inline void parse_context(struct cursor *cur, uint64_t fields, struct record *record)
{
	if (fields & PERF_SAMPLE_TID) {
		record->pid = (int32_t)cursor_u32(cur);
		record->tid = (int32_t)cursor_u32(cur);
	}
	if (fields & PERF_SAMPLE_TIME)
		record->time_ns = cursor_u64(cur);
	if (fields & PERF_SAMPLE_ADDR)
		record->sample.address = cursor_u64(cur);
	skip_words(cur, fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (fields & PERF_SAMPLE_CPU) {
		record->cpu = cursor_u32(cur);
		cursor_u32(cur);
	}
}

static void skip_counter_values(struct cursor *cur, uint64_t format)
{
	uint64_t counters = format & PERF_FORMAT_GROUP ? cursor_u64(cur) : 1;

	skip_words(cur, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	cursor_take_array(cur, counters,
			  8 * (1 + count_fields(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))));
}

static void skip_branches(struct cursor *cur, uint64_t branch_fields)
{
	uint64_t count = cursor_u64(cur);

	skip_words(cur, branch_fields & PERF_SAMPLE_BRANCH_HW_INDEX);
	cursor_take_array(cur, count, BRANCH_ENTRY_SIZE + (branch_fields & BRANCH_HAS_COUNTERS ? 8 : 0));
}

static void skip_registers(struct cursor *cur, uint64_t mask)
{
	if (cursor_u64(cur) != PERF_SAMPLE_REGS_ABI_NONE)
		skip_words(cur, mask);
}

static void skip_user_stack(struct cursor *cur)
{
	uint64_t size = cursor_u64(cur);

	if (size && cursor_take(cur, size))
		cursor_u64(cur);
}

static void skip_late_fields(struct cursor *cur, const struct perf_event_attr *attr)
{
	uint64_t fields = attr->sample_type;

	if (fields & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(cur, attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		skip_registers(cur, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER)
		skip_user_stack(cur);
	if (fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
		cursor_u64(cur);
	skip_words(cur, fields & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if (fields & PERF_SAMPLE_REGS_INTR)
		skip_registers(cur, attr->sample_regs_intr);
	skip_words(cur, fields & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
				  PERF_SAMPLE_CODE_PAGE_SIZE));
	if (fields & PERF_SAMPLE_AUX)
		cursor_take(cur, cursor_u64(cur));
}

static void parse_sample(struct cursor *cur, struct record *record)
{
	const struct perf_event_attr *attr = &record->event->attr;
	struct sample_record *sample = &record->sample;
	uint64_t fields = attr->sample_type;

	skip_words(cur, fields & PERF_SAMPLE_IDENTIFIER);
	sample->ip = fields & PERF_SAMPLE_IP ? cursor_u64(cur) : 0;
	sample->address = 0;
	parse_context(cur, fields, record);
	if (fields & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(cur);
	else
		sample->period = attr->freq ? 1 : attr->sample_period;
	if (fields & PERF_SAMPLE_READ)
		skip_counter_values(cur, attr->read_format);
	sample->chain_offset = RECORD_HEADER_SIZE + cur->pos;
	cursor_init_slice(&sample->callchain, cur, fields & PERF_SAMPLE_CALLCHAIN ? cursor_u64(cur) : 0, 8);
	cursor_init_slice(&sample->raw, cur, fields & PERF_SAMPLE_RAW ? cursor_u32(cur) : 0, 1);
	if (fields >= PERF_SAMPLE_BRANCH_STACK)
		skip_late_fields(cur, attr);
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
		uint32_t protection = cursor_u32(cur); /* Before Linux 3.16 it was always 0. */
		map->executable = protection ? protection & PROT_EXEC : map->executable;
		cursor_u32(cur);
	}
	map->path = cursor_string(cur);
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
	default:
		break;
	}
}

bool record_parse(const struct event *event, struct record_header header, const struct cursor *bytes,
		  struct record *ret)
{
	struct cursor body = cursor_rest(bytes);

	ret->type = header.type;
	ret->misc = header.misc;
	ret->event = event;
	ret->time_ns = 0;
	ret->pid = ret->tid = -1;
	ret->cpu = NO_CPU;
	if (header.type == PERF_RECORD_SAMPLE) {
		parse_sample(&body, ret);
		return !body.overrun;
	}
	/* Some tools leave the trailer off the records that they make up, so the fields may run into it. */
	struct cursor fields = body, trailer = split_trailer(event, &body);
	if (!trailer.overrun)
		parse_context(&trailer, trailer_fields(event), ret);
	parse_side_band(&fields, ret);
	return !fields.overrun;
}

static void encode_file_identity(const struct record *record, GByteArray *out)
{
	const struct map_record *map = &record->map;

	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		bytes_put(out, (uint8_t[4]){ map->build_id.size }, 4);
		bytes_put(out, map->build_id.bytes, BUILD_ID_MAX);
	} else {
		bytes_put_u32(out, map->major);
		bytes_put_u32(out, map->minor);
		bytes_put_u64(out, map->inode);
		bytes_put_u64(out, map->generation);
	}
}

static void encode_map(const struct record *record, GByteArray *out)
{
	const struct map_record *map = &record->map;

	bytes_put(out, (int32_t[]){ map->pid, map->tid }, 8);
	bytes_put(out, (uint64_t[]){ map->start, map->size, map->file_off }, 24);
	if (record->type == PERF_RECORD_MMAP2) {
		encode_file_identity(record, out);
		bytes_put_u32(out, PROT_READ | (map->executable ? PROT_EXEC : 0));
		bytes_put_u32(out, MAP_PRIVATE);
	}
	bytes_put_string(out, map->path);
}

static void encode_trailer(const struct record *record, GByteArray *out)
{
	uint64_t fields = trailer_fields(record->event);
	uint64_t id = record->event->ids->len ? g_array_index(record->event->ids, uint64_t, 0) : 0;

	if (fields & PERF_SAMPLE_TID)
		bytes_put(out, (int32_t[]){ record->pid, record->tid }, 8);
	if (fields & PERF_SAMPLE_TIME)
		bytes_put_u64(out, record->time_ns);
	for (size_t i = count_fields(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)); i; i--)
		bytes_put_u64(out, id);
	if (fields & PERF_SAMPLE_CPU)
		bytes_put(out, (uint32_t[]){ record->cpu, 0 }, 8);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		bytes_put_u64(out, id);
}

void record_encode(const struct record *record, GByteArray *out)
{
	const struct task_record *task = &record->task;
	struct perf_event_header header = { .type = record->type, .misc = record->misc };
	size_t start = out->len;

	bytes_put(out, &header, sizeof(header));
	if (record->type == PERF_RECORD_COMM) {
		bytes_put(out, (int32_t[]){ record->comm.pid, record->comm.tid }, 8);
		bytes_put_string(out, record->comm.comm);
	} else if (record->type == PERF_RECORD_FORK) {
		bytes_put(out, (int32_t[]){ task->pid, task->parent_pid, task->tid, task->parent_tid }, 16);
		bytes_put_u64(out, record->time_ns);
	} else if (record->type == PERF_RECORD_LOST_SAMPLES) {
		bytes_put_u64(out, record->lost);
	} else {
		encode_map(record, out);
	}
	bytes_align(out);
	encode_trailer(record, out);
	header.size = (uint16_t)(out->len - start);
	memcpy(out->data + start, &header, sizeof(header));
}

void record_encode_sample(const struct record *sample, const uint64_t *chain, size_t count, GByteArray *out)
{
	struct perf_event_header header = { PERF_RECORD_SAMPLE, sample->misc,
					    (uint16_t)(RECORD_HEADER_SIZE +
						       8 * (count_fields(MADE_SAMPLE_FIELDS) + count)) };

	bytes_put(out, &header, sizeof(header));
	bytes_put(out, (uint64_t[]){ g_array_index(sample->event->ids, uint64_t, 0), sample->sample.ip }, 16);
	bytes_put(out, (int32_t[]){ sample->pid, sample->tid }, 8);
	bytes_put(out, (uint64_t[]){ sample->time_ns, sample->sample.address }, 16);
	bytes_put(out, (uint32_t[]){ sample->cpu, 0 }, 8);
	bytes_put_u64(out, count);
	bytes_put(out, chain, count * sizeof(*chain));
}

void record_encode_with_chain(const struct record *sample, const uint8_t *bytes, const uint64_t *chain,
			      size_t count, GByteArray *out)
{
	const struct cursor *old = &sample->sample.callchain;
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	size_t before = sample->sample.chain_offset, after = before + sizeof(uint64_t) + old->size,
	       rest = header.size - after;
	header.misc = sample->misc;
	header.size = (uint16_t)(before + (count + 1) * sizeof(*chain) + rest);
	bytes_put(out, &header, sizeof(header));
	bytes_put(out, bytes + sizeof(header), before - sizeof(header));
	bytes_put_u64(out, count);
	bytes_put(out, chain, count * sizeof(*chain));
	bytes_put(out, bytes + after, rest);
}

const char *record_type_name(uint32_t type)
{
	static const char *const kernel_types[] = {
		NULL,		"MMAP",
		"LOST",		"COMM",
		"EXIT",		"THROTTLE",
		"UNTHROTTLE",	"FORK",
		"READ",		"SAMPLE",
		"MMAP2",	"AUX",
		"ITRACE_START", "LOST_SAMPLES",
		"SWITCH",	"SWITCH_CPU_WIDE",
		"NAMESPACES",	"KSYMBOL",
		"BPF_EVENT",	"CGROUP",
		"TEXT_POKE",	"AUX_OUTPUT_HW_ID",
	};
	return type < G_N_ELEMENTS(kernel_types) ? kernel_types[type] : NULL;
}
