/* Each machine's threads, maps and files, as the last record left them. */
#pragma once

#include "host/machine/machines.h"

#include <jansson.h>
#include <stdio.h>

/* Adds "kernel_maps", "processes" and "files" to the machine's @object. */
void map_listing_add(struct machines *machines, struct machine *machine, json_t *object);

void map_listing_write_text(json_t *object, FILE *out);
