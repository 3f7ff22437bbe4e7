#pragma once

#include <stdio.h>

/* Writes printable @text as RFC 4180 has it. What a spreadsheet would take for a formula gets a leading '. */
void csv_write_field(FILE *out, const char *text);
