/* The files of the host's processes that have a mount namespace or a root of their own. Thread-safe. */
#pragma once

#include "host/names/sources.h"
#include "host/record/synthesis/synthesizer.h"

struct process_roots;

struct process_roots *process_roots_create(void);
void process_roots_destroy(struct process_roots *roots); /* Accepts NULL. */

/* Finds those that run now, and those that were met while they ran. */
struct process_finder process_roots_finder(struct process_roots *roots);
/* Meeting a process keeps its mounts and its deleted programs alive, so that they can be read after it has
 * ended. */
struct process_hook process_roots_hook(struct process_roots *roots);
