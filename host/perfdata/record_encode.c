#include "host/perfdata/record_encode.h"

#include "host/base/bytes.h"

#include <sys/mman.h>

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
	uint64_t fields = record_trailer_fields(record->event);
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

static void encode_fields(const struct record *record, GByteArray *out)
{
	const struct task_record *task = &record->task;
	const struct cursor *links = &record->namespaces.links;

	switch (record->type) {
	case PERF_RECORD_COMM:
		bytes_put(out, (int32_t[]){ record->comm.pid, record->comm.tid }, 8);
		bytes_put_string(out, record->comm.comm);
		break;
	case PERF_RECORD_FORK:
		bytes_put(out, (int32_t[]){ task->pid, task->parent_pid, task->tid, task->parent_tid }, 16);
		bytes_put_u64(out, record->time_ns);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		bytes_put_u64(out, record->lost);
		break;
	case PERF_RECORD_KSYMBOL:
		bytes_put_u64(out, record->ksymbol.address);
		bytes_put_u32(out, record->ksymbol.size);
		bytes_put(out, (uint16_t[]){ record->ksymbol.kind, record->ksymbol.flags }, 4);
		bytes_put_string(out, record->ksymbol.name);
		break;
	case PERF_RECORD_NAMESPACES:
		bytes_put(out, (int32_t[]){ record->namespaces.pid, record->namespaces.tid }, 8);
		bytes_put_u64(out, links->size / sizeof(struct perf_ns_link_info));
		bytes_put(out, links->data, links->size);
		break;
	case PERF_RECORD_CGROUP:
		bytes_put_u64(out, record->cgroup.id);
		bytes_put_string(out, record->cgroup.path);
		break;
	default:
		encode_map(record, out);
		break;
	}
}

void record_encode(const struct record *record, GByteArray *out)
{
	struct perf_event_header header = { .type = record->type, .misc = record->misc };
	size_t start = out->len;

	bytes_put(out, &header, sizeof(header));
	encode_fields(record, out);
	bytes_align(out, start);
	encode_trailer(record, out);
	header.size = (uint16_t)(out->len - start);
	memcpy(out->data + start, &header, sizeof(header));
}

void record_encode_sample(const struct record *sample, const uint64_t *chain, size_t count, GByteArray *out)
{
	struct perf_event_header header = {
		PERF_RECORD_SAMPLE, sample->misc,
		(uint16_t)(RECORD_HEADER_SIZE + 8 * (count_fields(sample->event->attr.sample_type) + count))
	};

	bytes_put(out, &header, sizeof(header));
	bytes_put(out, (uint64_t[]){ g_array_index(sample->event->ids, uint64_t, 0), sample->sample.ip }, 16);
	bytes_put(out, (int32_t[]){ sample->pid, sample->tid }, 8);
	bytes_put(out, (uint64_t[]){ sample->time_ns, sample->sample.address }, 16);
	bytes_put(out, (uint32_t[]){ sample->cpu, 0 }, 8);
	if (sample->event->attr.sample_type & PERF_SAMPLE_PERIOD)
		bytes_put_u64(out, sample->sample.period);
	bytes_put_u64(out, count);
	bytes_put(out, chain, count * sizeof(*chain));
}

void record_encode_with_chain(const struct record *sample, const uint8_t *bytes, const uint64_t *chain,
			      size_t count, GByteArray *out)
{
	const struct sample_extras *extras = record_extras(sample);
	size_t start = out->len, before = sample->sample.chain_offset,
	       after = before + sizeof(uint64_t) + sample->sample.callchain.size;
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	bytes_put(out, bytes, before);
	bytes_put_u64(out, count);
	bytes_put(out, chain, count * sizeof(*chain));
	if (extras->stack_field_end) {
		bytes_put(out, bytes + after, RECORD_HEADER_SIZE + extras->stack_field_start - after);
		bytes_put_u64(out, 0);
		after = RECORD_HEADER_SIZE + extras->stack_field_end;
	}
	bytes_put(out, bytes + after, header.size - after);
	header.misc = sample->misc;
	header.size = (uint16_t)(out->len - start);
	memcpy(out->data + start, &header, sizeof(header));
}
