/* A file that is written under no name and linked in when it is whole, so a failure leaves nothing behind. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>

struct draft {
	int fd;
	int dir_fd; /* Borrowed. */
	const char *path; /* For messages. Borrowed. */
	char *hidden_name;
	bool is_linked; /* Under @hidden_name, as on a file system without O_TMPFILE. */
};

/* The hidden name is .PREFIXPID.RANDOM.draft. Call draft_deinit() even after a failure. */
struct error *draft_init(struct draft *draft, int dir_fd, const char *prefix, const char *path);
void draft_deinit(struct draft *draft); /* It may be called twice. */

#define DRAFT_PATTERN "[0-9]+\\.[0-9a-f]{8}\\.draft" /* What follows the prefix. */

/* Puts the draft on disk under @name, in place of any file there. */
struct error *draft_commit(struct draft *draft, const char *name);
