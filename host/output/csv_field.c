#include "host/output/csv_field.h"

#include <stdbool.h>
#include <string.h>

void csv_write_field(FILE *out, const char *text)
{
	const char *start = text + strspn(text, " ");
	bool formula = *start && start[1] && strchr("=+-@", *start);
	bool quoted = text[strcspn(text, ",;\"")];

	fputs(quoted ? "\"" : "", out);
	fputs(formula ? "'" : "", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputs(quoted ? "\"" : "", out);
}
