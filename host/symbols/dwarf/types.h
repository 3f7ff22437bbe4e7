/* Looks up C types at the top level of a file's DWARF. Each walks the units anew, and accepts NULL. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

struct type_member {
	uint64_t offset, size; /* The size is 0 if there is no such member. */
};

/* Whether there is a definition of that structure. @names ends in NULL, and @ret gets one for each. */
bool types_find_members(Dwarf *dwarf, const char *structure, const char *const *names,
			struct type_member *ret);
/* Whether an enumeration has the first of @names. Those that it lacks get UINT64_MAX. */
bool types_find_constants(Dwarf *dwarf, const char *const *names, uint64_t *ret);
