/* What a recording says about itself and its host: perf's "features". It owns all that it points to. */
#pragma once

#include "host/base/build_id.h"
#include "host/base/error.h"
#include "host/perfdata/event.h"

/* One moment on two clocks. It turns a sample's time into a time of day. */
struct clock_reference {
	uint64_t wall_ns; /* Since 1970, or 0 where the recording does not say. */
	uint64_t sample_ns;
};

struct metadata {
	/* Printable, or NULL where the recording does not say. */
	char *hostname, *os_release, *arch, *tool_version, *command_line, *cpu_description, *cpu_id;
	uint32_t cpu_count, cpus_online;
	uint64_t memory_kib;
	struct clock_reference clock;
	uint32_t branch_capacity; /* How many branches the CPU keeps, or 0. */
	struct event_list events;
	GHashTable *build_ids;
	GBytes *tracing_data; /* The formats of the tracepoints, or NULL. */
};

void metadata_init(struct metadata *metadata);
void metadata_deinit(struct metadata *metadata);

bool metadata_wants_feature(uint64_t feature);
/* Returns false if a feature that we know is damaged. */
bool metadata_read_feature(struct metadata *metadata, uint64_t feature, struct cursor content);
/* One entry of the build id table, or the body of a RECORD_BUILD_ID. */
bool metadata_read_build_id(struct metadata *metadata, uint16_t misc, struct cursor body);

/* The build id of @path in the machine @pid, of size 0 if the table lacks it. */
struct build_id metadata_build_id(const struct metadata *metadata, int32_t pid, const char *path);

/* The content of a feature that holds one text, and of the features that hold more. */
void metadata_put_text(GByteArray *out, const char *text);
void metadata_put_command_line(GByteArray *out, char *const *arguments);
/* @clock_id is the samples' clock, such as CLOCK_MONOTONIC. */
void metadata_put_clock_data(GByteArray *out, uint32_t clock_id, struct clock_reference clock);
void metadata_put_event_names(GByteArray *out, const struct event_list *events);
void metadata_put_build_id(GByteArray *out, int32_t pid, const char *path, const struct build_id *id);
