/* Command lines as tables: parsing, --help and completion read the same rows. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct flag;

/* @field is the flag's place in its group's settings. @value is NULL for a flag that takes none. */
typedef struct error *flag_parser(const struct flag *flag, const char *value, void *field);

struct flag {
	char letter; /* Or 0. */
	const char *name;
	const char *argument; /* Its name in the help; NULL if it takes none. In brackets if it may be left
				 out, and then with "=" if it is never the next word. */
	flag_parser *parse;
	size_t offset;
	const char *help; /* NULL for another spelling of a flag, which the help leaves out. */
	const char *detail; /* For the parser. */
};

struct flag_group {
	const char *title; /* NULL to continue the group before. */
	const struct flag *flags; /* Ends with a flag whose name is NULL. */
	void *settings;
};

struct usage {
	const char *command; /* Its name, only where that is more than one word. */
	const char *synopsis, *description;
	void (*print_more)(void); /* Or NULL. */
	enum {
		NO_OPERANDS,
		OPERANDS_ANYWHERE,
		OPERANDS_LAST, /* A command, with flags of its own. */
	} operands;
};

enum {
	FLAGS_PARSED = -1
};

/*
 * @argv starts with the command's name. Returns FLAGS_PARSED, or else the exit status after help or a mistake
 * has been printed. @groups ends with one whose flags are NULL.
 */
int flags_parse(char **argv, const struct usage *usage, const struct flag_group *groups,
		char ***ret_operands);

/* Prints the mistake and where help is, destroys @err and returns the exit status. */
int flags_misuse(const char *command, struct error *err);

struct bound_flag {
	const struct flag *flag;
	void *field;
};

/* A struct bound_flag for each flag in @groups. */
GArray *flags_bind(const struct flag_group *groups);
/* Both may return NULL. A flag's letter is one of its codes. */
const struct bound_flag *flags_find_code(const GArray *bound, int code);
const struct bound_flag *flags_find_name(const GArray *bound, const char *name);

flag_parser flag_set_true; /* bool */
flag_parser flag_ignore;
flag_parser flag_set_text; /* const char * */
flag_parser flag_add_text; /* GPtrArray *, which borrows the text */
flag_parser flag_set_count; /* uint64_t, at least 1 */
flag_parser flag_set_size; /* uint64_t bytes, from a number with K, M or G */
flag_parser flag_set_seconds; /* uint64_t nanoseconds, from a number with ms, s, m or h */
flag_parser flag_set_microseconds; /* uint64_t nanoseconds, from a number with ns, us, ms or s */
flag_parser flag_set_percent; /* double */
flag_parser flag_add_numbers; /* GArray * of int32_t */

/* Sets the enum at @field to the place of @value among @words, which end with NULL. */
struct error *flag_choose(const char *value, const char *const *words, void *field);
