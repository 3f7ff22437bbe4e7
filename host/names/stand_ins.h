/*
 * A long recording has samples at many addresses in each function. For outputs that show only
 * functions, the first location that is asked for stands in for its neighbours, which are then never named.
 */
#pragma once

#include "host/names/names.h"

struct stand_ins;

/* Borrows both. */
struct stand_ins *stand_ins_create(const struct locations *locations, struct names *names);
void stand_ins_destroy(struct stand_ins *stand_ins);

/* A location whose frame differs from that of @location at most in its offset and line. */
uint32_t stand_ins_find(struct stand_ins *stand_ins, uint32_t location);
