/*
 * Decodes the compressed symbol tables that a little-endian, 64-bit Linux kernel carries in its read-only
 * data. They have no header and no symbol points at them, so they are found by their shape.
 */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

/* @data lies at @address in the kernel. Appends the lines that /proc/kallsyms would show. */
struct error *kallsyms_tables_decode(const uint8_t *data, size_t size, uint64_t address, GString *out);

/* The address of the kernel's own symbol @name in such lines, or 0. */
uint64_t kallsyms_text_lookup(const char *text, const char *name);

/* Appends one such line. @module may be NULL. */
void kallsyms_text_append(GString *out, uint64_t address, char type, const char *name, const char *module);
