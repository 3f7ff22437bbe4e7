/*
 * Prints tracepoints' samples by their print formats, with libtraceevent. That trusts both the format and the
 * sample, and can crash or loop on either, so it runs in a child process. Not thread-safe.
 */
#pragma once

#include "host/base/cursor.h"
#include "host/perfdata/tracing/trace_format.h"

struct kernel_function_name {
	const char *name, *module; /* The module is NULL for the kernel proper. */
	uint64_t start;
};

/* Names the kernel pointers that a format prints as functions. Returns false for one that has no name. */
struct pointer_namer {
	bool (*find)(void *context, uint64_t address, struct kernel_function_name *ret);
	void *context;
};

struct trace_printer;

/* For formats of a machine with this byte order and size of a long. The child starts when first needed. */
struct trace_printer *trace_printer_create(bool big_endian, int long_size);
void trace_printer_destroy(struct trace_printer *printer);

/*
 * Valid until the next call. A format that the library has failed on prints "" from then on. Each @format
 * must be older than the printer, and outlive it. @namer may be NULL.
 */
const char *trace_printer_print(struct trace_printer *printer, const struct trace_format *format,
				struct cursor raw, const struct pointer_namer *namer);
