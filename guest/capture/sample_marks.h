/*
 * Tells which of the samples that perf calls a guest's are really of that guest's own guest, or of the host.
 * The BPF program lists them in a ring of their own, which fills no sooner than perf's rings do. It belongs
 * to the recorder's thread.
 */
#pragma once

#include "host/stacks/guest_source.h"

struct sample_marks;

/* @map_fd is the ring of struct marked_sample. */
struct error *sample_marks_create(int map_fd, struct sample_marks **ret);
void sample_marks_destroy(struct sample_marks *marks);

/* Must be called for every guest sample, in each CPU's order. */
struct sample_mark sample_marks_take(struct sample_marks *marks, const struct record *sample);
