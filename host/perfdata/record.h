/* One record of the kernel's, decoded. It borrows the bytes that it was decoded from. */
#pragma once

#include "host/base/build_id.h"
#include "host/base/error.h"
#include "host/perfdata/event.h"

struct note;

#define NO_CPU UINT32_MAX

/* The sample fields that later layers use. The others are checked and stepped over. */
struct sample_record {
	uint64_t ip, period, address;
	struct cursor callchain, raw;
	size_t chain_offset; /* Of its count, in the record. */
};

/* MMAP and MMAP2. */
struct map_record {
	int32_t pid, tid;
	uint64_t start, size, file_off;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id build_id;
	bool executable;
	const char *path;
};

struct comm_record {
	int32_t pid, tid;
	const char *comm;
};

/* FORK and EXIT. SWITCH_CPU_WIDE has only the ids of the thread that comes next, or came before. */
struct task_record {
	int32_t pid, parent_pid, tid, parent_tid;
};

struct record {
	uint32_t type;
	uint16_t misc;
	const struct event *event;
	uint64_t time_ns; /* 0 where there is none. */
	int32_t pid, tid; /* What was running; -1 where the event does not say. */
	uint32_t cpu;
	union {
		struct sample_record sample;
		struct map_record map;
		struct comm_record comm;
		struct task_record task;
		uint64_t lost; /* LOST and LOST_SAMPLES */
		const struct note *note; /* RECORD_NOTE */
	};
};

struct record_header {
	uint32_t type, misc;
	uint64_t size; /* The header's own 8 bytes included. */
};

static inline struct record_header record_header_parse(struct cursor *cur)
{
	struct record_header header;

	header.type = cursor_u32(cur);
	header.misc = cursor_u16(cur);
	header.size = cursor_u16(cur);
	if (header.type >= RECORD_FIRST_SIMPLEPERF_TYPE)
		header.size |= (uint32_t)header.misc << 16;
	return header;
}

static inline unsigned record_cpumode(const struct record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool cpumode_is_guest(unsigned cpumode)
{
	return cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER;
}

/* The time alone, which is all that ordering needs. */
uint64_t record_time(const struct event *event, uint32_t type, const struct cursor *bytes);

/* Returns false if @bytes is too short for the fields that it must have. */
bool record_parse(const struct event *event, struct record_header header, const struct cursor *bytes,
		  struct record *ret);

/* Appends a MMAP, MMAP2, COMM, FORK or LOST_SAMPLES record as the kernel would have written it. */
void record_encode(const struct record *record, GByteArray *out);

#define MADE_SAMPLE_FIELDS                                                                                 \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN)

/* Appends a sample of an event that has exactly those fields. */
void record_encode_sample(const struct record *sample, const uint64_t *chain, size_t count, GByteArray *out);

/* Appends @sample, which was parsed from the record at @bytes, with its present misc field and another call
 * chain. */
void record_encode_with_chain(const struct record *sample, const uint8_t *bytes, const uint64_t *chain,
			      size_t count, GByteArray *out);

/* "SAMPLE" and so on, or NULL. */
const char *record_type_name(uint32_t type);
