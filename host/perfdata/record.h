/* One record of the kernel's, decoded. It borrows the bytes that it was decoded from. */
#pragma once

#include "host/base/build_id.h"
#include "host/base/error.h"
#include "host/perfdata/event.h"
#include "host/perfdata/extras.h"

struct note;

#define NO_CPU UINT32_MAX

/* The sample fields that later layers use. The others are checked and stepped over. */
struct sample_record {
	uint64_t ip, period, address;
	struct cursor callchain, raw;
	size_t chain_offset; /* Where the call chain's count lies in the record. */
	struct sample_extras extras; /* Set only if the event has any: use record_extras(). */
	struct cursor counters; /* Set only with PERF_SAMPLE_READ. */
};

/* MMAP and MMAP2. */
struct map_record {
	int32_t pid, tid;
	uint64_t start, size, file_off;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct build_id build_id;
	bool executable;
	uint32_t protection, flags; /* As mmap() takes them; 0 in an old-style record. */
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

/* KSYMBOL: code that the kernel has generated, or with @flags has removed. */
struct ksymbol_record {
	uint64_t address;
	uint32_t size;
	uint16_t kind, flags;
	const char *name;
};

struct poke_record {
	uint64_t address;
	struct cursor old_bytes, new_bytes;
};

struct namespaces_record {
	int32_t pid, tid;
	struct cursor links; /* A device and an inode for each, in the order of NET_NS_INDEX and so on. */
};

struct cgroup_record {
	uint64_t id;
	const char *path;
};

struct deferred_record {
	uint64_t cookie;
	struct cursor addresses;
};

struct record {
	uint32_t type;
	uint16_t misc;
	const struct event *event;
	uint64_t time_ns; /* 0 where there is none. */
	int32_t pid, tid; /* What was running; -1 where the event does not say. */
	uint32_t cpu;
	/* In a record that was made inside a guest, the pids and maps are the guest's. */
	struct origin origin;
	union {
		struct sample_record sample;
		struct map_record map;
		struct comm_record comm;
		struct task_record task;
		struct ksymbol_record ksymbol;
		struct poke_record poke;
		struct namespaces_record namespaces;
		struct cgroup_record cgroup;
		struct deferred_record deferred;
		struct cursor fields; /* Of every other type. */
		uint64_t lost; /* LOST and LOST_SAMPLES */
		const struct note *note; /* RECORD_NOTE */
	};
};

enum {
	/* Merged, parsed and handed out together. More would push the model out of the first-level cache. */
	MOST_RECORDS_AT_ONCE = 16
};

struct record_header {
	uint32_t type, misc;
	uint64_t size; /* The header's own 8 bytes included. */
};

/* Only for a record that is known to be the kernel's. */
static inline struct record_header record_kernel_header_parse(struct cursor *cur)
{
	struct record_header header;

	header.type = cursor_u32(cur);
	header.misc = cursor_u16(cur);
	header.size = cursor_u16(cur);
	return header;
}

static inline struct record_header record_header_parse(struct cursor *cur)
{
	struct record_header header = record_kernel_header_parse(cur);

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

#define EXTRA_FIELDS (~(PERF_SAMPLE_BRANCH_STACK - 1ULL) & ~(uint64_t)PERF_SAMPLE_IDENTIFIER)

static inline const struct sample_extras *record_extras(const struct record *sample)
{
	static const struct sample_extras none = { .branch_slot = NO_BRANCH_SLOT };

	return sample->event->attr.sample_type & EXTRA_FIELDS ? &sample->sample.extras : &none;
}

/* As /proc/PID/ns calls them. */
extern const char *const namespace_kinds[NR_NAMESPACES];
/* The inode of the namespace at @index, or 0. */
uint64_t namespaces_inode(const struct namespaces_record *namespaces, unsigned index);

/* The fields that sample_id_all puts at the end of every record but a sample. */
uint64_t record_trailer_fields(const struct event *event);

/* Returns false if @bytes is too short for the fields that it must have. */
bool record_parse(const struct event *event, struct record_header header, const struct cursor *bytes,
		  struct record *ret);

/* "SAMPLE" and so on, or NULL. */
const char *record_type_name(uint32_t type);
