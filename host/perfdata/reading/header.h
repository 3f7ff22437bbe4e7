/* The parts of a perf.data file around its records: the header, the attributes and the trailing features. */
#pragma once

#include "host/base/warnings.h"
#include "host/perfdata/metadata.h"

struct file_header {
	uint64_t file_size;
	bool swap, pipe;
	uint64_t data_offset, data_end; /* The end may lie beyond a file that was cut. */
	bool unfinished; /* The recorder never wrote the trailer: the records run to the end of the file. */
	uint64_t features[FEATURE_COUNT / 64];
};

/* Adds the events to @metadata too. */
struct error *header_read(int fd, uint64_t file_size, struct metadata *metadata, struct file_header *ret);

/* The samples do not depend on the trailer, so damage there is only a warning. */
void header_read_trailer(int fd, const struct file_header *header, struct metadata *metadata,
			 const struct warnings *warnings);

/* The content of a feature, wherever it is stored. */
struct error *header_read_feature(int fd, const struct file_header *header, uint64_t feature, uint64_t offset,
				  uint64_t size, struct metadata *metadata);
