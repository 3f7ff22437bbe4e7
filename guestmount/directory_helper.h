/*
 * A process that reads directories for guestmount/timed_directory.h, so that it is the one to hang if they
 * do. It keeps nothing between requests, and ends when its socket is closed.
 */
#pragma once

#include <limits.h>

/* The only argument of a kvmprof that is to be such a process. Its standard input is a SOCK_SEQPACKET socket.
 */
#define DIRECTORY_HELPER_FLAG "--directory-helper"

enum directory_operation {
	DIRECTORY_CHECK, /* Only whether the root can be opened. */
	DIRECTORY_READ,
	DIRECTORY_LIST, /* The data are names, each followed by a NUL. */
};

struct directory_request {
	enum directory_operation operation;
	char root[PATH_MAX], path[PATH_MAX];
};

enum {
	DIRECTORY_CHUNK_SIZE = 64 << 10,
	DIRECTORY_MAX_FILE_SIZE = 2000 << 20,
};

/* An answer is any number of REPLY_DATA, all but the last of them full, and then one of the other two. */
struct directory_reply {
	enum {
		REPLY_DATA,
		REPLY_END,
		REPLY_ERROR
	} kind;
	int code; /* An error's errno, or 0. Its message is in @bytes. */
	char bytes[DIRECTORY_CHUNK_SIZE]; /* As many as the packet has. */
};

_Noreturn void directory_helper_run(void);
