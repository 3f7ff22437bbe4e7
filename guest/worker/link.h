/* A worker's only way to the world: the recorder's socket, or saved answers. */
#pragma once

#include "guest/worker/messages.h"
#include "host/base/error.h"

struct request {
	enum request_kind kind;
	uint64_t arguments[2];
	const void *payload;
	size_t size;
};

struct answer {
	struct answer_header header;
	GByteArray *payload;
	int fd; /* Or -1. */
};

struct link {
	/* Fills @answer, whose payload is empty. Returns false if the other end has gone. */
	bool (*exchange)(struct link *link, const struct request *request, struct answer *answer);
	struct answer last;
	uint64_t now_ns; /* When the last answer was given. */
};

/* *@ret, unless it is NULL, is valid until the next request. A link that has gone fails with EPIPE. */
struct error *link_ask(struct link *link, struct request request, struct cursor *ret);
/* The caller closes *@ret. */
struct error *link_ask_for_file(struct link *link, struct request request, int *ret);
void link_deinit(struct link *link);

/* Turns @err, if there is one, into the answer, and destroys it. */
void answer_fail(struct answer *answer, struct error *err);
