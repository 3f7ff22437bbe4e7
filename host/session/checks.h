/* What recording needs of a host and of its user. Where it is cheap, a check tries the thing itself. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>

enum verdict {
	VERDICT_OK,
	VERDICT_MISSING,
	VERDICT_UNKNOWN, /* Another gap is in the way. */
};

struct finding {
	enum verdict verdict;
	char *seen;
	const char *remedy; /* NULL if the verdict is ok. */
};

void finding_deinit(struct finding *finding);

struct check {
	const char *name;
	struct finding (*run)(const char *libvirt_uri);
	const char *cost; /* Of a gap. */
	bool is_essential; /* No guest can be recorded without it. */
};

extern const struct check all_checks[]; /* Ends with one whose name is NULL. */
