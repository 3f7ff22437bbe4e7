/* Guests whose own records perf inject has merged into the host's: which thread runs on each vCPU. */
#pragma once

#include "host/machine/machines.h"

/* Takes a switch record that was made inside @guest. */
void injected_note_switch(struct machine *guest, const struct record *record);

/* For a sample that was made inside a guest: the host's thread that ran it. */
struct thread *injected_host_thread(struct machines *machines, const struct record *sample);

/* The guest's thread in a guest sample that the host's @thread ran, or NULL if it is not known. */
const struct guest_task *injected_task(struct machines *machines, const struct record *sample,
				       const struct thread *thread);
