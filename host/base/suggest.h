/* What a user may have meant by a name that does not exist. */
#pragma once

#include "host/base/error.h"

/* The text among @known that is nearest to @typed, if it is near enough to be what was meant. Or NULL. */
const char *suggest_nearest(const char *typed, const GPtrArray *known);

/* ' (did you mean "NEAREST"?)', or "". The caller frees it. */
char *suggest_text(const char *typed, const GPtrArray *known);

/* Says that there is no such @thing, and suggests and lists the @known ones. */
struct error *error_unknown_name(const char *thing, const char *typed, const GPtrArray *known);
