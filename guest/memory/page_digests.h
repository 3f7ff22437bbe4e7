/* Hashes of the pages of a file that a guest has in memory. They stand in for a build id that it lacks. */
#pragma once

#include "host/symbols/elf_file.h"

GArray *page_digests_create(void);
void page_digests_add(GArray *digests, uint64_t file_off, const uint8_t *bytes, size_t size);

/* Whether @copy has every one of the pages, and code is among them. */
bool page_digests_match(const GArray *digests, const struct elf_file *copy);
