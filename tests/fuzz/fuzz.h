/* What each file in targets/ defines, and what driver.c offers it. They run in the repository's root. */
#pragma once

#include "host/base/bytes.h"
#include "host/base/error.h"

#include <stdbool.h>

/* Returns whether the input was taken as sound to its end, as every seed must be. */
bool fuzz_one(const uint8_t *data, size_t size);
/* Writes the seeds that are made by code. tests/fuzz/seeds makes the others. */
void fuzz_write_seeds(const char *directory);

void fuzz_add_seed(const char *directory, const char *name, const void *data, size_t size);

/* A file in memory, at its start. The caller closes it. */
int fuzz_file(const void *data, size_t size);

/* For a target whose input is a structure. What the input lacks is zeros. */
void fuzz_fill(void *structure, size_t structure_size, const uint8_t *data, size_t size);
