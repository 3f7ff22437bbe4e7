/*
 * Tells which samples are of a guest's own guest. perf's samples do not say, so the BPF program lists them in
 * a ring of their own, which fills no sooner than perf's rings do. It belongs to the recorder's thread.
 */
#pragma once

#include "host/perfdata/record.h"

struct nesting;

/* @map_fd is the ring of struct nested_sample. */
struct error *nesting_create(int map_fd, struct nesting **ret);
void nesting_destroy(struct nesting *nesting);

/* Must be called for every guest sample, in each CPU's order. */
bool nesting_has(struct nesting *nesting, const struct record *sample);
