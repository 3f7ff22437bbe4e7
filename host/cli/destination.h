/* Where a command's results go: stdout, a pager, or the file of -o. */
#pragma once

#include "host/base/output_file.h"

#include <stdbool.h>
#include <stdio.h>

struct destination {
	const GPtrArray *recordings; /* Their paths. None of them is overwritten. */
	const char *path; /* NULL or "-" for stdout. */
	bool no_pager;

	struct output_file file;
	bool has_pager;
};

void destination_deinit(struct destination *destination);

/* To be called last, so that a failure leaves an earlier file alone. */
struct error *destination_open(struct destination *destination, FILE **ret);
struct error *destination_close(struct destination *destination, FILE *out);

/* Whether the results go to a terminal, if by way of a pager. */
bool destination_is_terminal(const struct destination *destination);
/* The width that text must fit, or 0. */
size_t destination_columns(const struct destination *destination);
