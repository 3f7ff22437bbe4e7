/* One function's instructions and source lines, each with its samples and exits. Its texts are printable, and
 * in the pipeline's pool. */
#pragma once

#include "host/analysis/hot_functions.h"
#include "host/names/function_code.h"
#include "host/symbols/decoder.h"
#include "host/symbols/dwarf/source_files.h"

struct annotated_line {
	const char *path, *name; /* The file's full and short name. */
	int number;
	const char *text; /* Or NULL. */
	struct code_tally tally;
};

/* An instruction; bytes that could not be decoded; or, with a size of 0, a counted address at which no known
 * instruction starts. */
struct annotated_row {
	uint64_t offset;
	size_t size;
	struct instruction instruction; /* Its mnemonic is NULL unless it was decoded. */
	const char *target; /* The name of the instruction's target, or NULL. */
	const struct annotated_line *line; /* Or NULL. */
	const char *inlined; /* The innermost function that is inlined here, or NULL. */
	struct code_tally tally;
	const struct hot_spot *exits; /* One for each kind. */
	size_t exit_kinds;
};

struct annotation {
	const struct hot_function *function; /* Borrowed. */
	struct function_code code;
	GArray *rows; /* By offset. */
	GPtrArray *lines; /* The heaviest first. */
	GPtrArray *notes; /* What the reader should know about the code or the source. */
};

/* What the annotations of one run share. */
struct annotator {
	const struct pipeline *pipeline;
	struct source_files *sources; /* NULL to leave source lines out. */
	bool intel_syntax;
};

void annotation_init(struct annotation *annotation, const struct annotator *annotator,
		     const struct hot_function *function);
void annotation_deinit(struct annotation *annotation);

static inline struct annotated_row *annotation_row(const struct annotation *annotation, size_t index)
{
	return &g_array_index(annotation->rows, struct annotated_row, index);
}

/* Its bytes in hexadecimal, with blanks between. The caller frees the text. */
char *annotation_bytes(const struct annotation *annotation, const struct annotated_row *row);
/* The mnemonic and operands, or NULL. The caller frees the text. */
char *annotation_instruction(const struct annotated_row *row);
