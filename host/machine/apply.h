/* Brings the registry up to date with a record that is not a sample. */
#pragma once

#include "host/machine/machines.h"

/* Only a damaged note fails, and the registry stays usable. */
struct error *machines_apply(struct machines *machines, const struct record *record);
