/* The devices behind a guest's ports and MMIO addresses, as its notes have named them. */
#pragma once

#include "host/perfdata/notes/device_notes.h"

/* Adds to *@ranges, which starts as NULL. False if the note is damaged. */
bool devices_apply(GArray **ranges, GStringChunk *strings, const struct note *note);
/* NULL if no device had that address, or if several had. @ranges may be NULL. */
const char *devices_find(const GArray *ranges, bool is_port, uint64_t address);
