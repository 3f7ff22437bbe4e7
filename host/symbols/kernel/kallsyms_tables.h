/*
 * Decodes the compressed symbol tables that a little-endian, 64-bit Linux kernel carries in its read-only
 * data. They have no header and no symbol points at them, so they are found by their shape.
 */
#pragma once

#include "host/base/error.h"
#include "host/symbols/kernel/kallsyms_list.h"

/* @data lies at @address in the kernel. Appends the symbols to @out. */
struct error *kallsyms_tables_decode(const uint8_t *data, size_t size, uint64_t address,
				     struct kallsyms_list *out);
