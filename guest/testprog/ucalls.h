/* The calls by which a KVM selftest's guest talks to its host, for each layout from Linux 6.1 on. */
#pragma once

#include "host/base/cursor.h"
#include "host/symbols/binary.h"
#include "host/symbols/dwarf/types.h"

enum ucall_kind {
	UCALL_SYNC,
	UCALL_ABORT,
	UCALL_PRINTF,
	UCALL_DONE,
	UCALL_UNHANDLED,
	UCALL_NONE,
	UCALL_OTHER,
};

struct ucall_layout {
	const struct binary *binary; /* NULL if the program is no selftest. */
	struct type_member members[3]; /* The command, the arguments and the buffer. */
	uint64_t commands[UCALL_OTHER];
};

/* From the program's DWARF, or else by the version that its texts show. */
struct ucall_layout ucall_layout_find(struct binary *binary);

struct ucall {
	enum ucall_kind kind;
	char *text; /* All of it, in words. */
	bool is_exception; /* It tells of an exception that had no handler. */
	uint64_t vector; /* Of that, or UINT64_MAX. */
	/* Of an assertion. */
	uint64_t expression_address, line;
	char *expression, *message, *file;
};

/* @bytes are those at its @address. Returns false if there are too few. */
bool ucall_decode(const struct ucall_layout *layout, uint64_t address, struct cursor bytes,
		  struct ucall *ret);
void ucall_deinit(struct ucall *ucall);

/* Whether the function at @address is one of those that make every ucall. */
bool ucall_is_made_at(const struct ucall_layout *layout, uint64_t address);
/*
 * A function that ends in an assertion can jump to its ucall, and so be in no frame. This finds the code that
 * has the assertion's constants. Returns 0 if that is in the function at @caller, or cannot be told.
 */
uint64_t ucall_find_missing_frame(const struct ucall_layout *layout, const struct ucall *ucall,
				  uint64_t caller);
