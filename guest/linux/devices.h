/* Names the ports and MMIO ranges of a running Linux guest's devices, as its own drivers know them. */
#pragma once

#include "guest/linux/reader.h"
#include "host/perfdata/notes/note.h"

/* NULL if the kernel's types do not tell. It is freed with g_free(). */
struct device_layout *device_layout_create(const struct kernel_survey *survey);

/* Appends to a NOTE_DEVICES. The reader's kernel has a layout. */
void devices_read(struct linux_reader *reader, struct note *note);
