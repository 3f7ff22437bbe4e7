/*
 * Numbers the symbol tables of a recording, so that guests with the same kernel store it once. It keeps each
 * table's SHA-256 and not the table. Thread-safe.
 */
#pragma once

#include "host/perfdata/notes/note.h"

struct table_numbers;

/* Kernels' variables are stored only if they are asked for, since few recordings have data addresses. */
struct table_numbers *table_numbers_create(bool with_variables);
/* Knows no table, and gives no number that @earlier has given so far. */
struct table_numbers *table_numbers_create_after(struct table_numbers *earlier);
void table_numbers_destroy(struct table_numbers *numbers);

bool table_numbers_want_variables(const struct table_numbers *numbers);

/* The number of the table in @frame, from 1. If the table is new, its NOTE_SYMBOLS is appended to @notes. */
uint32_t table_numbers_add(struct table_numbers *numbers, GBytes *frame, GPtrArray *notes);
