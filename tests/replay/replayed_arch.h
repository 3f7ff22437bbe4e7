/* Lets another host's transcript be played. Link with --wrap=arch_running. */
#pragma once

/* From now on arch_running() gives the architecture of that name. */
void replayed_arch_set(const char *name);
